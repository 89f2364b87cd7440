//! A throwaway home and git repository, and commands that see nothing else of the machine's environment.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const RALPH: &str = env!("CARGO_BIN_EXE_ralph");

pub struct Sandbox {
    _folder: TempDir,
    /// Holds `home`, `project` and `bin`. Tests keep their own scratch files here, as `../NAME`.
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// First on `PATH`, before the system's own tools.
    pub bin: PathBuf,
    env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        let [home, project, bin] = ["home", "project", "bin"].map(|name| root.join(name));
        let sandbox = Self {
            _folder: folder,
            root,
            home,
            project,
            bin,
            env: Vec::new(),
        };
        for folder in [&sandbox.project, &sandbox.bin] {
            fs::create_dir(folder).unwrap();
        }
        sandbox.write(
            "../home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n",
        );
        #[cfg(unix)]
        sandbox.link_system_tools();
        sandbox.git(&["init", "-qb", "main"]);
        sandbox.git(&["commit", "-qm", "Start", "--allow-empty"]);
        sandbox
    }

    /// `PATH` holds only these, so that no test can reach an agent CLI, `gh` or `glab` of the contributor's.
    #[cfg(unix)]
    fn link_system_tools(&self) {
        let tools = "git sh bash cat cp mv rm mkdir touch chmod sleep env grep sed head tail tr wc yes seq ls dirname \
                     basename uname nohup true false test printf echo";
        fs::create_dir(self.root.join("tools")).unwrap();
        for tool in tools.split_whitespace() {
            std::os::unix::fs::symlink(
                which::which(tool).unwrap(),
                self.root.join("tools").join(tool),
            )
            .unwrap();
        }
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.project)
            .env_clear()
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.env(
            "PATH",
            std::env::join_paths([&self.bin, &self.root.join("tools")]).unwrap(),
        );
        command
            .env("RALPH_HOME", self.state())
            .env("TMPDIR", &self.root)
            .envs(self.env.iter().cloned());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    pub fn ralph(&self, args: &[&str]) -> Ran {
        self.ralph_with_input(args, "")
    }

    pub fn ralph_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Ran::of(self.command(RALPH).args(args), input)
    }

    /// Starts ralph and does not wait; [`Ran::finish`] does.
    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(RALPH).args(args).spawn().unwrap()
    }

    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.command("git").args(args), "")
            .ok()
            .stdout
            .trim_end()
            .to_owned()
    }

    /// Writes a file, by its path from the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes an executable shell script, by its path from the project.
    pub fn script(&self, path: &str, body: &str) {
        // A child writes it: a file that this process had open while another test forked would be "busy".
        let write = "mkdir -p \"$(dirname \"$0\")\" && cat > \"$0\" && chmod +x \"$0\"";
        Ran::of(
            self.command("sh").args(["-c", write, path]),
            format!("#!/bin/sh\n{body}\n"),
        )
        .ok();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).exists()
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        Self::finish(child)
    }

    pub fn finish(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert_has(&format!("{}\n{}", self.stdout, self.stderr), text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "expected {wanted:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(
        !text.contains(unwanted),
        "did not expect {unwanted:?} in:\n{text}"
    );
}

/// Waits for something that another process does. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}
