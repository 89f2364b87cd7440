//! How many requests an idle hour of `--until merged` costs, against a stand-in for GitHub on loopback.
//!
//! Every pause in that wait is a multiple of the `poll` setting, so the hour is run at a sixtieth of its length.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::measure::{Place, RALPH};

const HOUR: Duration = Duration::from_secs(60);
const SETTINGS: &str = "[ci]\nprovider = 'local'\ncommands = ['true']\npoll = '166ms'";
const SETUP: &str = "git init -qb main --bare ../remote && git remote add origin git@127.0.0.1:acme/app \
    && git config url.../remote.insteadOf git@127.0.0.1:acme/app && git push -q origin main \
    && git switch -qc work && git push -q origin work \
    && git config user.name Bench && git config user.email bench@example.com";

pub fn report() -> Result<()> {
    let place = Place::new()?;
    let setup = place.command("sh").args(["-c", SETUP]).status()?;
    ensure!(setup.success(), "git failed");
    std::fs::write(place.root().join("project/ralph.toml"), SETTINGS)?;
    let server = Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?;
    let mut ralph = place
        .command(RALPH)
        .args(["run", "--until", "merged", "--agent-cmd", "false"])
        .env("GITHUB_API_URL", format!("http://{}", server.server_addr()))
        .env("GH_TOKEN", "bench")
        .spawn()?;
    let statuses = serve_an_hour(&server);
    ralph.kill()?;
    ralph.wait()?;
    let statuses = statuses?;
    let count = |status| statuses.get(&status).copied().unwrap_or(0);
    println!(
        "an idle hour: {} requests that count against the quota, and {} that got a 304, which do not",
        count(200),
        count(304)
    );
    Ok(())
}

/// Counts the answers by their status, from the first look at the comments.
fn serve_an_hour(server: &Server) -> Result<HashMap<u16, u32>> {
    let mut statuses = HashMap::new();
    let mut began = None;
    while began.is_none_or(|began: Instant| began.elapsed() < HOUR) {
        let request = server.recv_timeout(HOUR)?.context("ralph went silent")?;
        let path = request.url().split('?').next().unwrap_or_default();
        if path.ends_with("/reviews") {
            began.get_or_insert_with(Instant::now);
        }
        let mut headers = request.headers().iter();
        let is_known = headers.any(|header| header.field.equiv("If-None-Match"));
        let status = if is_known { 304 } else { 200 };
        if began.is_some() {
            *statuses.entry(status).or_default() += 1;
        }
        let tag = Header::from_bytes("ETag", "\"same\"").map_err(|()| anyhow!("a bad header"))?;
        let response = Response::from_string(answer(path).to_string()).with_header(tag);
        request.respond(response.with_status_code(status))?;
    }
    Ok(statuses)
}

/// An open request with one comment from a passer-by.
fn answer(path: &str) -> Value {
    let pull =
        json!({"number": 1, "state": "open", "head": {"ref": "work"}, "base": {"ref": "main"}});
    match path.trim_start_matches("/repos/acme/app/") {
        "pulls" => json!([pull]),
        "pulls/1" => pull,
        "issues/1/comments" => {
            json!([{"id": 1, "user": {"id": 1, "login": "visitor"}, "body": "Nice"}])
        }
        "collaborators/visitor/permission" => json!({"permission": "read"}),
        _ => json!([]),
    }
}
