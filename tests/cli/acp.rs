//! Agents that speak the Agent Client Protocol, played by scripts. tests/hosts runs the real ones.

use serde_json::{Value, json};

use crate::agents::print;
use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};
use crate::scripted::TAG;

/// Waits for ralph's next message, and keeps it.
const HEAR: &str = "read -r line; printf '%s\\n' \"$line\" >> \"$HOME/heard\"\n";

impl Sandbox {
    /// Installs `program`, which gives this name and opens a session. Its calls then run these scripts in turn.
    pub fn acp_agent(&self, program: &str, name: &str, turns: &[String]) {
        let greeting = json!({"protocolVersion": 1, "agentInfo": {"name": name},
                              "authMethods": [{"id": "login", "description": "Run `agent login`"}]});
        let opening = [
            HEAR,
            &result(1, greeting),
            HEAR,
            &result(2, json!({"sessionId": "s"})),
            HEAR,
        ]
        .concat();
        let cases: String = turns
            .iter()
            .zip(1..)
            .map(|(turn, call)| format!("{call}) {turn}\n;;\n"))
            .collect();
        let script = format!(
            "echo {program} \"$@\" >> \"$HOME/../calls\"\n{opening}\
             case $(($(grep -c '^{program}' \"$HOME/../calls\"))) in\n{cases}esac"
        );
        self.script(&format!("../bin/{program}"), &script);
    }

    fn run_acp(&self, turns: &[String], options: &[&str]) -> Ran {
        self.acp_agent("agent", "Scripted", turns);
        self.run_cli(&[&["--agent-acp", "agent --acp"], options].concat())
    }

    /// All that ralph has sent.
    fn heard(&self) -> Vec<Value> {
        let lines = self.read("../home/heard");
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

fn result(id: u32, result: Value) -> String {
    print(&[json!({"jsonrpc": "2.0", "id": id, "result": result})])
}

fn error(error: Value) -> String {
    print(&[json!({"jsonrpc": "2.0", "id": 3, "error": error})])
}

fn update(update: Value) -> String {
    print(&[
        json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}}),
    ])
}

fn words(text: &str) -> String {
    update(
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}),
    )
}

/// Announces a tool call before its input is known, and asks for permission with no more than that input.
fn ask(kind: &str, command: &str) -> String {
    let options = ["allow_always", "allow_once", "reject_always", "reject_once"]
        .map(|it| json!({"optionId": it, "kind": it}));
    let params = json!({"sessionId": "s", "toolCall": {"toolCallId": command, "rawInput": {"command": command}}, "options": options});
    // The agent counts its own requests, so an id may be the same as ralph's.
    update(
        json!({"sessionUpdate": "tool_call", "toolCallId": command, "title": "Tool", "kind": kind, "status": "pending"}),
    ) + &print(&[
        json!({"jsonrpc": "2.0", "id": 3, "method": "session/request_permission", "params": params}),
    ]) + HEAR
}

fn end(reason: &str) -> String {
    let usage =
        json!({"inputTokens": 60, "cachedReadTokens": 40, "outputTokens": 10, "totalTokens": 110});
    result(3, json!({"stopReason": reason, "usage": usage}))
}

pub fn reply(text: &str) -> String {
    words(text) + &end("end_turn")
}

#[test]
fn each_turn_is_a_new_session_whose_tools_tokens_and_cost_are_read() {
    let sandbox = Sandbox::new();
    let cost = |amount| {
        update(
            json!({"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": "USD"}}),
        )
    };
    let first = [
        words(TAG),
        ask("execute", "make"),
        cost(0.1),
        cost(0.4),
        reply("Not yet."),
    ]
    .concat();
    let (start, rest) = TAG.split_at(5);
    sandbox
        .run_acp(&[first, words(start) + &reply(rest)], &[])
        .ok()
        .says("done after 2 iterations")
        .says("→ execute: make\n")
        .says("100 tokens in, 10 out, $0.40");
    let heard = sandbox.heard();
    let methods: Vec<_> = heard
        .iter()
        .filter_map(|message| message["method"].as_str())
        .collect();
    assert_eq!(
        methods,
        ["initialize", "session/new", "session/prompt"].repeat(2)
    );
    assert_eq!(heard[1]["params"]["cwd"], json!(sandbox.project));
    assert_has(
        heard[2]["params"]["prompt"][0]["text"].as_str().unwrap(),
        "Fix the parser",
    );
    assert_eq!(
        heard[3]["result"]["outcome"],
        json!({"outcome": "selected", "optionId": "allow_once"})
    );
}

#[test]
fn a_promise_counts_only_in_the_agents_own_final_message() {
    let content = json!({"type": "text", "text": TAG});
    let chunk = |kind: &str, more: Value| {
        update(json!({"sessionUpdate": kind, "content": content, "_meta": more}))
    };
    let message = |id, text| {
        update(
            json!({"sessionUpdate": "agent_message_chunk", "messageId": id, "content": {"text": text}}),
        )
    };
    let turns = [
        words("No.\n") + &chunk("agent_thought_chunk", json!({})) + &end("end_turn"),
        words("No.\n") + &chunk("user_message_chunk", json!({})) + &end("end_turn"),
        words("No.\n")
            + &chunk("agent_message_chunk", json!({"parentToolCallId": "t"}))
            + &end("end_turn"),
        words("No.\n") + &words(TAG).replace("\"s\"", "\"other\"") + &end("end_turn"),
        message("a", TAG) + &message("b", "\nNo.") + &end("end_turn"),
        reply("No.\n") + &words(TAG),
        // A tool that ends late does not take the final message away.
        ask("execute", "serve")
            + &words(TAG)
            + &update(
                json!({"sessionUpdate": "tool_call_update", "toolCallId": "serve", "status": "completed"}),
            )
            + &end("end_turn"),
    ];
    Sandbox::new()
        .run_acp(&turns, &[])
        .ok()
        .says("done after 7 iterations");
}

#[test]
fn the_promise_of_a_copilot_subagent_does_not_count() {
    let start = |mode| {
        update(
            json!({"sessionUpdate": "tool_call", "toolCallId": "t", "rawInput": {"agent_type": "explore", "mode": mode}}),
        )
    };
    let done = update(
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "completed"}),
    );
    let promise = words(&format!("{TAG}\n\n"));
    let turns = [
        start("sync") + &promise + &done + &end("end_turn"),
        start("background") + &done + &promise + &reply("There is more to do."),
        start("sync") + &words("Found it.") + &done + &reply(TAG),
    ];
    let sandbox = Sandbox::new();
    sandbox.acp_agent("copilot", "Copilot", &turns);
    sandbox.run_cli(&[]).ok().says("done after 3 iterations");
}

#[test]
fn a_reply_that_was_cut_off_is_no_claim_and_no_lasting_permission_is_given() {
    let sandbox = Sandbox::new();
    let lasting = ask("execute", "make").replace("allow_once", "allow_always");
    let turns = [words(TAG) + &end("max_tokens"), lasting + &reply(TAG)];
    sandbox
        .run_acp(&turns, &[])
        .ok()
        .says("cut off: max_tokens")
        .says("done after 2 iterations");
    assert_eq!(
        sandbox.heard()[6]["result"]["outcome"],
        json!({"outcome": "cancelled"})
    );
}

#[test]
fn a_turn_that_never_ended_well_is_no_claim() {
    let turns = [
        words(TAG),
        words(TAG) + &end("cancelled"),
        words(TAG) + &error(json!({"code": -32603, "message": "broke at line 429"})),
    ];
    Sandbox::new()
        .run_acp(&turns, &[])
        .exits(1)
        .says("gave no reply")
        .says("stopped as \"cancelled\"")
        .says("broke at line 429")
        .says("failed in its first iteration");
}

#[test]
fn a_planner_may_only_read_and_is_told_to_go_on() {
    let sandbox = Sandbox::new();
    let list =
        words("<tasks>\n- [ ] Write it\n</tasks>") + &result(4, json!({"stopReason": "end_turn"}));
    let turn = [
        ask("read", "notes"),
        ask("execute", "make"),
        end("end_turn"),
        HEAR.into(),
        list,
    ]
    .concat();
    sandbox.acp_agent("agent", "Scripted", &[turn]);
    sandbox
        .ralph(&["plan", "Export", "--agent-acp", "agent"])
        .ok();
    let heard = sandbox.heard();
    assert_eq!(heard[3]["result"]["outcome"]["optionId"], "allow_once");
    assert_eq!(heard[4]["result"]["outcome"]["optionId"], "reject_once");
    assert_has(&heard[5].to_string(), "not permitted");
    assert_eq!(sandbox.read("tasks.md"), "- [ ] Write it\n");
}

#[test]
fn what_no_retry_can_cure_ends_the_loop_at_once() {
    let internal = |message: &str, data: Value| {
        error(json!({"code": -32603, "message": message, "data": data}))
    };
    for (name, turn, said) in [
        (
            "Scripted",
            error(json!({"code": -32000, "message": "Authentication required"})),
            "Run `agent login`",
        ),
        (
            "Copilot",
            error(json!({"code": -32000, "message": "Authentication required"})),
            "COPILOT_GITHUB_TOKEN",
        ),
        (
            "Copilot",
            reply("Error: Failed with provider (HTTP 401)."),
            "HTTP 401",
        ),
        (
            "qwen-code",
            internal("Internal error", json!({"details": "401 no such key"})),
            "no such key",
        ),
        (
            "OpenCode",
            internal("Internal error: invalid x-api-key", json!({})),
            "x-api-key",
        ),
        (
            "Copilot",
            reply("Error: 403 <html>Blocked</html>"),
            "Blocked",
        ),
        ("Scripted", end("refusal"), "refused to go on"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.acp_agent("agent", name, &[turn]);
        sandbox
            .run_cli(&["--agent-acp", "agent"])
            .exits(1)
            .says(said);
        assert_eq!(sandbox.calls(), 1, "{said}");
    }
}

#[test]
fn a_usage_limit_hands_over_to_the_fallback() {
    for (program, name, turn) in [
        (
            "qwen",
            "qwen-code",
            error(json!({"code": 429, "message": "Later."})),
        ),
        (
            "copilot",
            "Copilot",
            reply("Error: Failed; retried 5 times (5.00 seconds) Last error: 429 later"),
        ),
        (
            "copilot",
            "Copilot",
            reply("Error: You've run out of your included AI credits for the month."),
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.acp_agent(program, name, &[turn]);
        sandbox.cli("codex", &[crate::agents::turn("codex", TAG)]);
        sandbox
            .run_cli(&["--agent", program, "--fallback-agent=codex"])
            .ok()
            .says("Codex takes over");
        assert_has(&sandbox.read("../calls"), &format!("{program} --acp"));
    }
}

#[test]
fn the_models_own_words_about_an_error_are_no_failure() {
    let text = "Error: 401 is what the test expects.";
    Sandbox::new()
        .run_acp(&[reply(text), reply(TAG)], &[])
        .ok()
        .says("done after 2 iterations");
    let sandbox = Sandbox::new();
    let turns = [
        words("Info: Retrying...") + &words(text) + &reply(" More to do."),
        reply(&format!("{text}\n{TAG}")),
    ];
    sandbox.acp_agent("copilot", "Copilot", &turns);
    sandbox.run_cli(&[]).ok().says("done after 2 iterations");
}

#[test]
fn a_cancel_and_a_timeout_reach_the_agent_and_its_late_promise_does_not_count() {
    let sandbox = Sandbox::new();
    let late = ["touch ../working\n", HEAR, &reply(TAG)].concat();
    sandbox.acp_agent("agent", "Scripted", &[late.clone(), late, reply(TAG)]);
    let child = sandbox.spawn(&["run", "Fix it", "--agent-acp", "agent"]);
    sandbox.wait_for_file("../working");
    sandbox.ralph(&["cancel"]).ok();
    Ran::finish(child).exits(130);
    assert_eq!(
        sandbox.heard()[3],
        json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": "s"}})
    );
    sandbox
        .ralph(&["resume", "--timeout=3s"])
        .ok()
        .says("timed out after 3s")
        .says("100 tokens in");
    assert_eq!(sandbox.calls(), 3);
}

#[test]
fn odd_messages_and_an_agent_that_stays_do_no_harm() {
    let sandbox = Sandbox::new();
    let request =
        print(&[json!({"jsonrpc": "2.0", "id": "x", "method": "fs/read_text_file", "params": {}})]);
    let halved = ask("edit", "HALF").replace("HALF", "\\ud83d");
    let turn = [
        "echo Welcome; echo '{broken'\n",
        &request,
        HEAR,
        &halved,
        &reply(TAG),
        "echo $$ > ../pid; sleep 600",
    ]
    .concat();
    sandbox.acp_agent("agent", "Scripted", &[turn]);
    sandbox
        .ralph(&["run", "/api returns 500", "--agent-acp", "agent"])
        .ok();
    sandbox.wait_for_exit("../pid");
    let heard = sandbox.heard();
    assert_has(&heard[2].to_string(), "\"Task: /api returns 500");
    assert_eq!(
        (&heard[3]["id"], &heard[3]["error"]["code"]),
        (&json!("x"), &json!(-32601))
    );
}

#[test]
fn a_program_that_speaks_something_else_is_named_as_such() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "../bin/agent",
        &(HEAR.to_owned() + &result(1, json!({"protocolVersion": 2}))),
    );
    sandbox
        .run_cli(&["--agent-acp", "agent"])
        .exits(1)
        .says("speaks version 2");
    sandbox.script(
        "../bin/agent",
        &(HEAR.to_owned() + &result(1, json!({"protocolVersion": 1}))),
    );
    sandbox
        .run_cli(&["--agent-acp", "agent"])
        .exits(1)
        .says("never opened a session");
    sandbox
        .run_cli(&["--agent-acp", &format!("echo '{TAG}'")])
        .exits(1)
        .says("never answered by the Agent Client Protocol");
}

#[test]
fn tokens_that_would_be_too_few_are_not_counted() {
    let sandbox = Sandbox::new();
    sandbox.acp_agent(
        "agent",
        "OpenCode",
        &[ask("execute", "make") + &reply("Not yet.")],
    );
    sandbox
        .run_cli(&["--agent-acp=agent", "--max-tokens=1M"])
        .exits(1)
        .says("reported no tokens");
}

#[test]
fn a_copilot_on_path_does_not_unsettle_the_choice_of_agent() {
    let sandbox = Sandbox::new();
    sandbox.acp_agent("copilot", "Copilot", &[]);
    sandbox.cli("codex", &[crate::agents::turn("codex", TAG)]);
    sandbox.run_cli(&[]).ok();
    assert_lacks(&sandbox.read("../calls"), "copilot");
    sandbox
        .run_cli(&["--agent=copilot", "--max-cost=5"])
        .exits(2)
        .says("Copilot CLI reports no cost");
}
