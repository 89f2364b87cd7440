//! Outages, stalls and hooks in the way of a push.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::{project, pushed, with_ci};
use crate::sandbox::{Ran, Sandbox, assert_has, wait_until};

/// Has the remote run `first` on each push, and then take it.
fn receive_after(sandbox: &Sandbox, first: &str) {
    sandbox.script(
        "../bin/receive",
        &format!("{first}\nexec git receive-pack \"$@\""),
    );
    sandbox.git(&["config", "remote.origin.receivepack", "receive"]);
}

/// The address of a remote that gives every request this answer.
fn answering(answer: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/app.git", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]);
            let _ = stream.write_all(answer.as_bytes());
        }
    });
    url
}

fn agent_that_moves_the_remote(sandbox: &Sandbox, url: &str) {
    sandbox.agent(&format!(
        "touch code; git remote set-url origin {url}; claim"
    ));
}

#[test]
fn an_outage_over_http_is_waited_out() {
    let server_error = "HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n";
    for url in [answering(server_error), answering("")] {
        let sandbox = project();
        let real = sandbox.git(&["remote", "get-url", "origin"]);
        agent_that_moves_the_remote(&sandbox, &url);
        let run = sandbox.start_loop(&with_ci(&[]));
        sandbox.wait_for_phase("to push again");
        sandbox.git(&["remote", "set-url", "origin", &real]);
        Ran::finish(run).ok();
        assert_eq!(pushed(&sandbox), "Fix the parser");
        assert_eq!(sandbox.calls(), 1);
    }
}

#[test]
fn the_work_goes_on_during_an_outage() {
    for outage in ["No route to host", "Connection refused"] {
        let sandbox = project();
        receive_after(
            &sandbox,
            &format!(
                "[ -e ../back ] || {{ echo 'ssh: connect to host: {outage}' >&2; exit 255; }}"
            ),
        );
        sandbox.agent("touch code-$N; claim");
        let run = sandbox.start_loop(&with_ci(&["--tasks=tasks.md"]));
        sandbox.wait_for_phase("to push again");
        assert_eq!(sandbox.calls(), 2);
        sandbox.write("../back", "");
        Ran::finish(run)
            .ok()
            .says("The push is put off")
            .says(outage);
        assert_eq!(pushed(&sandbox), "Alpha\nBeta");
        assert_eq!(sandbox.calls(), 2);
    }
}

#[test]
fn an_outage_that_outlasts_the_timeout_ends_the_loop() {
    let sandbox = project();
    sandbox.write("ralph.toml", "[ci]\ntimeout = '1s'");
    receive_after(&sandbox, "echo 'Connection closed' >&2; exit 255");
    sandbox.agent("touch code; claim");
    let ran = sandbox.run_loop(&with_ci(&[])).exits(2);
    ran.says("the work is safe").says("Connection closed");
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_denied_push_stops_the_loop_at_once() {
    let sandbox = project();
    let url = answering("HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
    agent_that_moves_the_remote(&sandbox, &url);
    let ran = sandbox.run_loop(&with_ci(&["--tasks=tasks.md"]));
    ran.exits(2).says("push to origin failed").says("403");
    assert_eq!(sandbox.calls(), 1);

    let sandbox = project();
    sandbox.script("../remote/hooks/pre-receive", "echo 'signed only'; exit 1");
    sandbox.agent("touch code; claim");
    let ran = sandbox.run_loop(&with_ci(&["--tasks=tasks.md"]));
    ran.exits(2)
        .says("push to origin failed")
        .says("signed only");
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_failing_pre_push_hook_is_feedback_whatever_it_prints() {
    for options in [&[][..], &["--tasks=tasks.md"]] {
        let sandbox = project();
        sandbox.script(
            ".git/hooks/pre-push",
            "[ -e fix ] || { echo 'test_db: Connection refused'; exit 128; }",
        );
        sandbox.agent("touch code; [ $N = 2 ] && touch fix; claim");
        sandbox.run_loop(&with_ci(options)).ok();
        assert_has(&sandbox.prompt(2), "pre-push hook");
        assert_has(&sandbox.prompt(2), "test_db: Connection refused");
        assert_eq!(sandbox.calls(), 2);
    }
}

#[test]
fn the_time_limit_ends_whatever_hangs() {
    const HANG: &str = "echo $$ > $HOME/pid; exec sleep 600";
    let hangs: [fn(&Sandbox); 4] = [
        |sandbox| receive_after(sandbox, HANG),
        |sandbox| sandbox.script(".git/hooks/pre-commit", HANG),
        |sandbox| sandbox.script("../bin/check", HANG),
        |sandbox| sandbox.script("../bin/check", &format!("[ $CI ] || exit 0; {HANG}")),
    ];
    std::thread::scope(|scope| {
        for hang in hangs {
            scope.spawn(move || {
                let sandbox = project();
                sandbox.script("../bin/check", "true");
                hang(&sandbox);
                sandbox.agent("touch code; claim");
                let options = ["--ci-provider=local", "--check=check", "--max-time=10s"];
                sandbox
                    .run_loop(&options)
                    .exits(1)
                    .says("time limit of 10s");
                // On a slow machine, the time may run out before the hang is reached.
                wait_until("the hang is reached", || {
                    let has_hung = sandbox.has("../home/pid");
                    if !has_hung {
                        sandbox.ralph(&["resume"]).exits(1).says("time limit");
                    }
                    has_hung
                });
                sandbox.wait_for_exit("../home/pid");
                assert_eq!(sandbox.calls(), 1);
            });
        }
    });
}
