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
