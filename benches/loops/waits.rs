//! How many requests one wait for CI costs, against a stand-in for GitHub on loopback.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::measure::{Place, RALPH};

const PIPELINE: Duration = Duration::from_secs(60);

pub fn report() -> Result<()> {
    let place = Place::new()?;
    let setup = "git init -qb main --bare ../remote && git remote add origin ../remote && git push -q origin main \
                 && git config user.name Bench && git config user.email bench@example.com";
    ensure!(
        place.command("sh").args(["-c", setup]).status()?.success(),
        "git failed"
    );
    std::fs::write(
        place.root().join("project/ralph.toml"),
        "[ci]\nprovider = 'github'\nproject = 'acme/app'",
    )?;

    let server = Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?;
    let url = format!("http://{}", server.server_addr());
    let statuses = Arc::new(Mutex::new(Vec::new()));
    let (log, agent_ran) = (Arc::clone(&statuses), place.root().join("project/work"));
    std::thread::spawn(move || {
        let mut pushed = None;
        for request in server.incoming_requests() {
            let age = agent_ran
                .exists()
                .then(|| pushed.get_or_insert_with(Instant::now).elapsed());
            let body = answer(request.url(), age).to_string();
            let tag = format!(
                "\"{}\"",
                BuildHasherDefault::<DefaultHasher>::new().hash_one(&body)
            );
            let is_known = request
                .headers()
                .iter()
                .any(|header| header.field.equiv("If-None-Match") && header.value == tag);
            let status = if is_known { 304 } else { 200 };
            if let (Some(_), Ok(mut log)) = (age, log.lock()) {
                log.push(status);
            }
            let mut response = Response::from_string(body).with_status_code(status);
            Header::from_bytes("ETag", tag)
                .into_iter()
                .for_each(|header| response.add_header(header));
            let _ = request.respond(response);
        }
    });

    let mut run = place.command(RALPH);
    run.args([
        "run",
        "Fix it",
        "--no-pr",
        "--agent-cmd",
        "touch work; echo '<promise>DONE</promise>'",
    ]);
    ensure!(
        run.env("RALPH_CI_URL", url)
            .env("GH_TOKEN", "bench")
            .status()?
            .success(),
        "the loop did not finish"
    );
    let statuses = statuses.lock().map_err(|_| anyhow!("the server failed"))?;
    let free = statuses.iter().filter(|&&status| status == 304).count();
    println!(
        "a pipeline of {PIPELINE:?}: {} requests, of which {free} got a 304, which costs no quota",
        statuses.len()
    );
    Ok(())
}

/// `age` is that of the pushed commit's pipeline.
fn answer(url: &str, age: Option<Duration>) -> Value {
    let sha = url
        .split_once("head_sha=")
        .and_then(|(_, rest)| rest.get(..40))
        .or(url.split('/').find(|part| part.len() == 40));
    let state = |age| {
        if age < PIPELINE {
            ("in_progress", None)
        } else {
            ("completed", Some("success"))
        }
    };
    let runs = age.map(state).map(|(status, conclusion)| {
        json!({"id": 1, "workflow_id": 1, "name": "test", "event": "push", "head_sha": sha, "head_branch": "ralph/fix-it",
               "status": status, "conclusion": conclusion})
    });
    let runs = Vec::from_iter(runs);
    json!({"id": 1, "full_name": "acme/app", "sha": sha, "workflow_runs": runs, "jobs": runs, "check_runs": [], "statuses": []})
}
