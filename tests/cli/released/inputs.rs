//! The settings, templates, hook commands and environment variables in each release's `inputs.txt`.

use std::fs;

use super::conversation::Cli;
use super::stage::{CHECK, Stage, TASK};
use super::{RELEASES, fixtures, listed};
use crate::ci::fake::{FakeCi, Service, TOKEN};
use crate::sandbox::{RALPH, Ran, Sandbox, assert_has};

/// The rest of each line that starts with this word.
fn inputs(kind: &str) -> Vec<String> {
    let prefix = format!("{kind} ");
    let found: Vec<_> = listed("inputs.txt")
        .iter()
        .filter_map(|line| line.strip_prefix(&prefix))
        .map(String::from)
        .collect();
    assert!(!found.is_empty(), "no release lists a {kind}");
    found
}

#[test]
fn every_setting_is_accepted() {
    let stage = Stage::new();
    stage.sandbox.write("tasks.md", "- [ ] Lex\n");
    let try_setting = |file: &str, setting: &str| {
        stage.sandbox.write(file, setting);
        let ran = stage.ralph(&["check", "--check=true"]);
        stage.sandbox.write(file, "");
        ran
    };
    try_setting("ralph.toml", "no_such_setting = 1").exits(2);
    for setting in inputs("setting") {
        let is_only_the_users = setting.starts_with("on_event") || setting.starts_with("ci.url");
        let file = if is_only_the_users {
            "../home/.config/ralph/config.toml"
        } else {
            "ralph.toml"
        };
        let ran = try_setting(file, &setting);
        assert_eq!(ran.code, Some(0), "{setting}: {}", ran.stderr);
    }
}

/// A template that prints `has NAME;` for each of these variables that is defined. `a.b` is looked for if `a` is set.
fn probe(variables: &[String]) -> String {
    let mut template = String::new();
    for name in variables {
        let parents: String = name
            .match_indices('.')
            .map(|(dot, _)| format!("{} and ", &name[..dot]))
            .collect();
        template += &format!("{{% if {parents}{name} is defined %}}has {name};{{% endif %}}\n");
    }
    template
}

#[track_caller]
fn assert_defined(variables: &[String], prompts: &str) {
    let missing: Vec<_> = variables
        .iter()
        .filter(|name| !prompts.contains(&format!("has {name};")))
        .collect();
    assert!(missing.is_empty(), "no prompt had {missing:?}:\n{prompts}");
}

/// Users change a prompt by copying its template, so a project may hold any release's.
#[test]
fn a_release_s_templates_still_render_with_every_variable() {
    for release in RELEASES {
        let mut stage = Stage::new();
        for name in inputs("template") {
            let Ok(mut template) =
                fs::read_to_string(fixtures(release).join("prompts").join(&name))
            else {
                continue;
            };
            template += &format!("\nfrom {name};\n");
            match name.as_str() {
                "turn.md" => template += &probe(&inputs("variable")),
                "plan.md" => template += &probe(&inputs("plan-variable")),
                "overflow.md" => template += &probe(&inputs("overflow-variable")),
                _ => {}
            }
            stage
                .sandbox
                .write(format!(".ralph/prompts/{name}"), template);
        }
        let prompts = prompts_of_every_kind(&mut stage);
        for kind in ["variable", "plan-variable", "overflow-variable"] {
            assert_defined(&inputs(kind), &prompts);
        }
        for name in inputs("template") {
            assert_has(&prompts, &format!("from {name};"));
        }
        for words in [
            "does not pass its checks",
            "Protected files were changed",
            "can no longer be read",
            "You are the CI Doctor",
        ] {
            assert_has(&prompts, words);
        }
    }
}

fn prompts_of_every_kind(stage: &mut Stage) -> String {
    stage.agent("printf '<tasks>\\n# Parser\\n- [ ] Lex\\n</tasks>\\n'");
    stage.ralph(&["plan", TASK, "--agent-cmd", "agent"]).ok();
    let long_line = format!("/ralph {}", "a long task, ".repeat(1000));
    Cli::Claude.submit(stage, &long_line);
    let mut prompts = Cli::Claude
        .end_turn(stage, &long_line, &["working"])
        .next_prompt
        .unwrap();
    stage.ralph(&["cancel"]).ok();

    stage.sandbox.write(
        "list.json",
        r#"[{"title": "Lex", "description": "With tests.", "passes": false}]"#,
    );
    stage.sandbox.write("spec", "fixed\n");
    stage
        .sandbox
        .write("../home/.config/ralph/config.toml", "protect = ['spec']\n");
    stage.use_github().red_while("slip");
    stage.agent(
        "case $N in
            2) touch bug; echo '<note>the lexer is done</note>';;
            3) rm bug; echo loose > spec;;
            4) echo fixed > spec; echo '[' > list.json;;
            5) git checkout -q list.json; touch slip;;
            *) rm -f slip;;
        esac; claim",
    );
    let options = ["--tasks=list.json", "--check", CHECK, "--max-iterations=9"];
    stage
        .ralph(&[&["run", "--agent-cmd", "agent"], &options[..]].concat())
        .ok();
    prompts.extend((1..=stage.sandbox.calls()).map(|call| stage.sandbox.prompt(call)));
    prompts
}

#[test]
fn every_installed_hook_command_starts_a_loop() {
    for line in inputs("hook") {
        let stage = Stage::new();
        let (host, command) = line.split_once(' ').unwrap();
        let cli = [Cli::Claude, Cli::Codex, Cli::Gemini, Cli::OpenCode]
            .into_iter()
            .find(|cli| cli.host() == host);
        let event = cli
            .unwrap()
            .prompt_event(&stage, "/ralph Fix the parser", 1);
        let command = command.replace("@RALPH@", stage.binary().to_str().unwrap());
        Ran::of(
            stage.sandbox.command("sh").args(["-c", &command]),
            event.to_string(),
        )
        .ok();
        let started = stage.newest();
        assert!(
            started["host"] == host && started["state"] == "running",
            "{line}: {started}"
        );
    }
}

#[test]
fn every_folder_variable_is_followed() {
    let mut stage = Stage::new();
    let lines = inputs("folder");
    let pairs: Vec<_> = lines
        .iter()
        .map(|line| line.split_once(' ').unwrap())
        .collect();
    for (variable, _) in &pairs {
        let folder = stage.sandbox.root.join(variable);
        fs::create_dir(&folder).unwrap();
        stage.sandbox.set_env(variable, folder.to_str().unwrap());
    }
    stage
        .ralph(&["install", "gemini", "claude", "codex", "opencode"])
        .ok();
    stage
        .sandbox
        .write("ralph.toml", "[[check]]\nrun = 'true'\n");
    stage.ralph(&["trust"]).ok();
    for (variable, written) in pairs {
        assert!(
            stage.sandbox.has(format!("../{variable}/{written}")),
            "{variable}"
        );
    }
}

#[test]
fn every_token_variable_signs_in() {
    let lines = inputs("token");
    for service in Service::ALL {
        let mut sandbox = Sandbox::new();
        let _ci = FakeCi::start(&mut sandbox, service);
        for variable in lines
            .iter()
            .filter_map(|line| line.strip_prefix(&format!("{} ", service.name())))
        {
            let mut status = sandbox.command(RALPH);
            status
                .args(["ci", "status"])
                .env_remove(service.token_variable())
                .env(variable, TOKEN);
            let ran = Ran::of(&mut status, "");
            assert_eq!(ran.code, Some(0), "{variable}: {ran:?}");
        }
    }
}

#[test]
fn every_other_environment_variable_is_still_named() {
    let binary = fs::read(RALPH).unwrap();
    for name in inputs("environment") {
        assert!(
            memchr::memmem::find(&binary, name.as_bytes()).is_some(),
            "{name}"
        );
    }
}
