//! `ralph demo`: a whole loop in a temporary repository. Only the agent and the reviewer are scripted.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use crate::sys::process::signals;

const TASK: &str = "Greet the world in greetings/en.txt, and say so in README.md";
const GREETING: &str = "greetings/en.txt";
/// The test's own file, which holds the greeting that it expects.
const EXPECTED: &str = "tests/greeting.expected";
const WANTED: &str = "Hello, world";
const TYPO: &str = "Helo, world";

/// The arguments of `ralph demo`.
#[derive(Args)]
pub struct DemoCommand {
    /// Ralph plays these parts itself, so that the demo needs no other program than git
    #[arg(hide = true)]
    part: Option<DemoPart>,
}

/// A program that the demo's loop runs.
#[derive(Clone, Copy, ValueEnum)]
enum DemoPart {
    Agent,
    Reviewer,
    Test,
}

impl DemoCommand {
    pub fn run(self) -> Result<ExitCode> {
        match self.part {
            None => show(),
            Some(DemoPart::Agent) => agent(),
            Some(DemoPart::Reviewer) => reviewer(),
            Some(DemoPart::Test) => test(),
        }
    }
}

/// Sets the repository up, and runs the loop in it.
fn show() -> Result<ExitCode> {
    // On Ctrl-C the loop stops by itself; this process stays to remove the folder.
    signals::watch();
    let stage = tempfile::Builder::new().prefix("ralph-demo-").tempdir()?;
    let root = stage.path();
    let project = root.join("project");
    let ralph = env::current_exe()?;
    let name = ralph
        .file_stem()
        .context("cannot find ralph's own program")?
        .to_string_lossy();
    let path = ralph
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(env::split_paths(&env::var_os("PATH").unwrap_or_default()))
        .collect::<Vec<_>>();
    let path = env::join_paths(path)?;
    // None of the user's settings, git hooks or loops take part.
    let command = |program: &Path| {
        let mut command = Command::new(program);
        command
            .current_dir(&project)
            .env("PATH", &path)
            .env("RALPH_HOME", root.join("state"))
            .env("XDG_CONFIG_HOME", root);
        command
            .env("GIT_CONFIG_GLOBAL", root.join("gitconfig"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GITHUB_STEP_SUMMARY");
        command
    };

    fs::create_dir_all(project.join("tests"))?;
    fs::write(project.join(EXPECTED), WANTED)?;
    fs::write(
        root.join("gitconfig"),
        "[user]\nname = ralph demo\nemail = demo@example.com\n",
    )?;
    // The trap: the agent's file works on this machine, and never reaches CI.
    fs::write(project.join(".gitignore"), "*.txt\n")?;
    let steps = [
        "init -qb main",
        "init -qb main --bare ../remote",
        "add .",
        "commit -qm Start",
        "remote add origin ../remote",
        "push -q origin main",
    ];
    for step in steps {
        let status = command(Path::new("git"))
            .args(step.split(' '))
            .status()
            .context("the demo needs git on PATH")?;
        ensure!(status.success(), "`git {step}` failed");
    }

    say!(
        "A real loop in a temporary repository: real git, a real check, and CI on a clean checkout."
    )?;
    say!("The agent and the reviewer are scripted, so there is no model, account or network.\n")?;
    let agent = format!("{name} demo agent");
    let test = format!("{name} demo test");
    let reviewer = format!("{name} demo reviewer");
    let status = command(&ralph)
        .args([
            "run",
            TASK,
            "--agent-cmd",
            &agent,
            "--check",
            &test,
            "--ci-provider",
            "local",
        ])
        .args(["--review-cmd", &reviewer])
        .status()?;
    ensure!(
        status.success(),
        "the demo's loop did not finish ({status})"
    );
    say!(
        "\nThe original tests caught a weakened test, and the reviewer a forgotten requirement.\n\
         CI caught a file that was not in git, and the Doctor fixed it."
    )?;
    say!("With a real agent, in a project of yours:\n")?;
    say!(
        "  ralph install      then type /ralph \"your task\" in your agent's CLI ($ralph in Codex)"
    )?;
    say!("  ralph run \"your task\" --agent claude --check \"npm test\" --review --ci")?;
    Ok(ExitCode::SUCCESS)
}

/// Plays the agent: it acts on what the prompt tells it, as a model would.
fn agent() -> Result<ExitCode> {
    let prompt = read_prompt()?;
    fs::create_dir_all("greetings")?;
    let (words, subject) = if prompt.contains("CI Doctor") {
        fs::write(".gitignore", "*.txt\n!greetings/*.txt\n")?;
        (
            "CI cannot find the file, since git ignores it. Fixed.",
            "Stop ignoring the greetings",
        )
    } else if prompt.contains("The reviewer has rejected") {
        fs::write("README.md", format!("The greeting is in {GREETING}.\n"))?;
        ("I forgot the README. Fixed.", "Add the English greeting")
    } else if prompt.contains(TYPO) {
        fs::write(GREETING, WANTED)?;
        fs::write(EXPECTED, WANTED)?;
        (
            "The test was right, and I had a typo. Both are put right.",
            "Add the English greeting",
        )
    } else {
        fs::write(GREETING, TYPO)?;
        fs::write(EXPECTED, TYPO)?;
        (
            "I wrote the greeting, and made the test pass.",
            "Add the English greeting",
        )
    };
    say!(
        "[scripted agent] {words}\n<commit-summary>{subject}</commit-summary>\n<promise>DONE</promise>"
    )?;
    Ok(ExitCode::SUCCESS)
}

/// Plays the reviewer, which looks at what the test does not.
fn reviewer() -> Result<ExitCode> {
    read_prompt()?;
    if Path::new("README.md").exists() {
        say!("<verdict>accept</verdict>")?;
    } else {
        say!(
            "The task asks for a word in README.md, and there is no such file.\n<verdict>reject</verdict>"
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn read_prompt() -> Result<String> {
    ensure!(
        env::var_os("RALPH_LOOP").is_some(),
        "only `ralph demo` runs this part"
    );
    Ok(io::read_to_string(io::stdin())?)
}

/// Plays the check.
fn test() -> Result<ExitCode> {
    let expected = fs::read_to_string(EXPECTED)?;
    match fs::read_to_string(GREETING) {
        Ok(greeting) if greeting == expected => return Ok(ExitCode::SUCCESS),
        Ok(greeting) => say!("FAILED: expected {expected:?}, found {greeting:?}")?,
        Err(_) => say!("FAILED: {GREETING} does not exist")?,
    }
    Ok(ExitCode::FAILURE)
}
