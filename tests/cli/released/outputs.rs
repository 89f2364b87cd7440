//! The JSON fields, events, exit codes and children's environment variables in each release's `outputs.txt`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::stage::{CHECK, Stage};
use super::{listed, save_list};
use crate::ci::fake::Reply;
use crate::sandbox::{Ran, wait_until};

#[test]
fn every_field_event_exit_code_and_variable_is_still_given() {
    let given = observe(Stage::new);
    let mut lost = listed("outputs.txt");
    lost.retain(|line| !given.contains(line));
    assert!(lost.is_empty(), "no longer given: {lost:#?}");
}

#[test]
#[ignore = "records the binary that RALPH_RELEASE names"]
fn record() {
    let (_, release) = Stage::for_recording();
    save_list(
        &release,
        "outputs.txt",
        observe(|| Stage::for_recording().0),
    );
}

/// Plays loops that between them give every event, and notes what a script could read from them.
fn observe(new_stage: fn() -> Stage) -> BTreeSet<String> {
    let mut seen = Seen::default();
    seen.a_delivery(new_stage());
    seen.a_refused_pull_request(new_stage());
    seen.a_race(new_stage());
    seen.the_endings(new_stage());
    seen.the_other_commands(new_stage());
    seen.0
}

#[derive(Default)]
struct Seen(BTreeSet<String>);

impl Seen {
    fn a_delivery(&mut self, mut stage: Stage) {
        stage.sandbox.write("tasks.md", "- [ ] Lex\n- [ ] Parse\n");
        stage.sandbox.write("spec", "fixed\n");
        stage
            .sandbox
            .write("../home/.config/ralph/config.toml", "protect = ['spec']\n");
        stage.use_github().red_while("slip");
        let flaky = "env > $HOME/check; test -e $HOME/tried || { touch $HOME/tried; echo error: once; false; }";
        let settings = format!(
            "[[check]]\nrun = '{flaky}'\nreruns = 1\n[[check]]\nrun = 'true'\npaths = ['*.js']\n[[check]]\nrun = \"{CHECK}\""
        );
        stage.github().configure(&stage.sandbox, &settings);
        let agent = "env > $HOME/agent; case $N in
            1) exit 1;;
            2) touch lexer; priced working; exit;;
            3) echo loose > spec;;
            4) echo fixed > spec; touch bug;;
            *) if is_doctor; then rm slip; elif [ -e bug ]; then rm bug; touch slip; else touch part$N; fi;;
        esac; priced $(claim)";
        let options = [
            "--tasks=tasks.md",
            "--agent-format=claude",
            "--max-attempts=3",
        ];
        let on_event = "--on-event=env > $HOME/on_event.new; mv $HOME/on_event.new $HOME/on_event";
        let limits = ["--max-iterations=9", on_event];
        stage.run(agent, &[&options[..], &limits].concat()).exits(2);
        self.loops(&stage);
        stage.ralph(&["steer", "mind the tabs"]).ok();
        stage.ralph(&["resume"]).ok();
        self.loops(&stage);
        self.command(&stage, &["ci", "status", "--json"]);
        self.command(&stage, &["memory", "--json"]);
        self.command(&stage, &["tasks", "--json"]);
        self.variables(&stage, &["agent", "check", "on_event"]);
    }

    fn a_refused_pull_request(&mut self, mut stage: Stage) {
        stage.use_github().intercept(|asked| {
            let is_opening = asked.method == "POST" && asked.path.ends_with("/pulls");
            is_opening.then(|| Reply::message(422, "Validation Failed"))
        });
        stage.run("touch feature; claim", &[]);
        self.loops(&stage);
    }

    fn a_race(&mut self, stage: Stage) {
        stage
            .sandbox
            .write("ralph.toml", "setup = 'env > $HOME/setup'\n");
        stage
            .sandbox
            .write("tests/old_test.py", "def test_old(): pass\n");
        stage.sandbox.commit_all("Set up");
        let agent = "env > $HOME/variant; rm -r tests; claim";
        stage
            .run(agent, &["--variants=2", "--jobs=1", "--check", CHECK])
            .ok();
        self.loops(&stage);
        self.variables(&stage, &["setup", "variant"]);
    }

    fn the_endings(&mut self, stage: Stage) {
        self.exit("limit", stage.run("echo working", &["--max-iterations=1"]));
        self.exit(
            "blocked",
            stage.run("echo '<promise>needs-human</promise>'", &[]),
        );
        self.exit("failed", stage.run("exit 1", &[]));
        for ending in ["cancel", "INT", "TERM"] {
            let child = stage.start(&format!("touch $ROOT/{ending}; hang"), &[]);
            stage.sandbox.wait_for_file(&format!("../{ending}"));
            self.loops(&stage);
            if ending == "cancel" {
                stage.ralph(&["cancel"]).ok();
            } else {
                stage.sandbox.signal(&child, ending);
            }
            self.exit(ending, Ran::finish(child));
        }
        stage.sandbox.write("ralph.toml", "approval = true\n");
        let child = stage.start("claim", &["--json"]);
        wait_until("it can be approved", || {
            stage.ralph(&["approve"]).code == Some(0)
        });
        let ran = Ran::finish(child);
        self.events("run", &ran.stdout);
        self.exit("done", ran);
        self.loops(&stage);
    }

    fn the_other_commands(&mut self, stage: Stage) {
        self.exit("wrong usage", stage.ralph(&["run", "--nothing"]));
        self.exit("no such loop", stage.ralph(&["log", "ffff"]));
        self.exit("passed check", stage.ralph(&["check", "--check=true"]));
        self.exit("failed check", stage.ralph(&["check", "--check=false"]));
        stage.sandbox.write(
            "ralph.toml",
            "[ci]\nprovider = 'local'\ncommands = ['false']\n",
        );
        self.exit("red CI", stage.ralph(&["ci", "status"]));
        stage.sandbox.script("../bin/gemini", "echo 0.72.0");
        self.command(&stage, &["doctor", "--json"]);
    }

    fn exit(&mut self, case: &str, ran: Ran) {
        self.0
            .insert(format!("exit {} for {case}", ran.code.unwrap()));
    }

    fn loops(&mut self, stage: &Stage) {
        self.command(stage, &["status", "--json"]);
        self.events("log", &stage.ralph(&["log", "--json"]).ok().stdout);
    }

    fn command(&mut self, stage: &Stage, args: &[&str]) {
        self.fields(
            &format!("json {} $", args.join(" ")),
            &stage.ralph(args).json(),
        );
    }

    fn events(&mut self, command: &str, lines: &str) {
        for line in lines.lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            self.fields(
                &format!("event {command} {}", event["event"].as_str().unwrap()),
                &event,
            );
        }
    }

    /// Notes each field, with the type of its value where it has one.
    fn fields(&mut self, path: &str, value: &Value) {
        let kind = match value {
            Value::Null => None,
            Value::Bool(_) => Some("boolean"),
            Value::Number(_) => Some("number"),
            Value::String(_) => Some("string"),
            Value::Array(items) => {
                items
                    .iter()
                    .for_each(|item| self.fields(&format!("{path}[]"), item));
                Some("array")
            }
            Value::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(name, field)| self.fields(&format!("{path}.{name}"), field));
                return;
            }
        };
        self.0.insert(format!("{path}: {}", kind.unwrap_or("null")));
    }

    /// Notes ralph's variables among those that each kind of child has written to a file of its name.
    fn variables(&mut self, stage: &Stage, children: &[&str]) {
        for child in children {
            let file = format!("../home/{child}");
            stage.sandbox.wait_for_file(&file);
            for (name, _) in stage
                .sandbox
                .read(file)
                .lines()
                .filter_map(|line| line.split_once('='))
            {
                let is_inherited_or_private = name == "RALPH_HOME"
                    || name == "RALPH_CI_URL"
                    || name.starts_with("RALPH_JOB_");
                if name.contains("RALPH") && !is_inherited_or_private {
                    self.0.insert(format!("environment {child} {name}"));
                }
            }
        }
    }
}
