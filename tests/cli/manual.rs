//! The completion scripts and the man page.

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

#[test]
fn bash_completes_commands_options_and_values() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ralph.bash",
        sandbox.ralph(&["completions", "bash"]).ok().stdout,
    );
    let complete = |line: &str| {
        let script = r#". ./ralph.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                        _ralph ralph "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
        Ran::of(
            sandbox
                .command("bash")
                .args(["-c", script, "bash"])
                .args(line.split(' ')),
            "",
        )
        .ok()
        .stdout
    };
    assert_eq!(complete("ralph unin"), "uninstall\n");
    assert_eq!(complete("ralph run --max-it"), "--max-iterations\n");
    assert_eq!(complete("ralph install gem"), "gemini\n");
    assert_eq!(complete("ralph narr"), "\n");
}

#[test]
fn the_other_shells_get_a_script_and_an_unknown_one_gets_their_names() {
    let sandbox = Sandbox::new();
    for shell in ["elvish", "fish", "PowerShell", "zsh"] {
        sandbox
            .ralph(&["completions", shell])
            .ok()
            .says("max-iterations");
    }
    sandbox.ralph(&["completions", "csh"]).exits(2).says("zsh");
}

#[test]
fn the_man_page_has_a_section_for_each_command_with_its_options() {
    let page = Sandbox::new().ralph(&["man"]).ok().stdout;
    assert_has(&page, ".TH ralph 1");
    let section = |name: &str| {
        page.split(".SH ")
            .find(|it| it.starts_with(&format!("\"{name}\"")))
            .unwrap()
    };
    assert_has(section("RALPH RUN"), r"\-\-max\-iterations");
    assert_has(section("RALPH INSTALL"), r"\-\-dry\-run");
    assert_has(section("RALPH CI DIGEST"), "FILE");
    assert_lacks(&page, "NARRATE");
}

#[test]
fn the_help_of_run_fits_one_screen_and_the_long_help_has_the_rest() {
    let sandbox = Sandbox::new();
    let short = sandbox.ralph(&["run", "--help"]).ok().stdout;
    let is_narrow = short.lines().all(|line| line.len() <= 80);
    assert!(short.lines().count() <= 24 && is_narrow, "{short}");
    assert_eq!(sandbox.ralph(&["run", "-h"]).ok().stdout, short);

    let long = sandbox.ralph(&["help", "run"]).ok().stdout;
    for flag in short.split([' ', '\n']).filter(|it| it.starts_with("--")) {
        assert!(long.split([' ', '\n']).any(|word| word == flag), "{flag}");
    }
    for rare in ["--branch-strategy", "--hidden-check"] {
        assert_has(&long, rare);
        assert_lacks(&short, rare);
    }
    assert_has(&short, "Examples:\n  ralph run");
    for example in short.lines().filter(|line| line.starts_with("  ralph run")) {
        <ralph::cli::Cli as clap::Parser>::try_parse_from(shlex::split(example).unwrap()).unwrap();
    }
}
