//! Loops whose agent is a shell script.

use std::process::Child;

use serde_json::Value;

use crate::sandbox::{RALPH, Ran, Sandbox, wait_until};

pub const TAG: &str = "<promise>DONE</promise>";

impl Sandbox {
    /// Writes the agent. It has `$N`, the number of this call; `claim`; `is_doctor`; and `until_file PATH`.
    pub fn agent(&self, body: &str) {
        let prelude = format!(
            "echo call >> ../calls; N=$(($(wc -l < ../calls))); cat > ../prompt-$N\n\
             claim() {{ echo '{TAG}'; }}\n\
             is_doctor() {{ grep -q 'You are the CI Doctor' ../prompt-$N; }}\n\
             until_file() {{ until [ -e \"$1\" ]; do sleep 0.05; done; }}"
        );
        self.script("../agent", &format!("{prelude}\n{body}"));
    }

    pub fn run_loop(&self, options: &[&str]) -> Ran {
        Ran::finish(self.start_loop(options))
    }

    pub fn start_loop(&self, options: &[&str]) -> Child {
        let mut command = self.command(RALPH);
        // Ralph respects an ignored SIGHUP, which it would inherit if the tests ran under `nohup`.
        #[cfg(unix)]
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            });
        }
        command
            .args(["run", "Fix the parser", "--agent-cmd", "../agent"])
            .args(options)
            .spawn()
            .unwrap()
    }

    pub fn calls(&self) -> usize {
        if self.has("../calls") {
            self.read("../calls").lines().count()
        } else {
            0
        }
    }

    pub fn prompt(&self, call: usize) -> String {
        self.read(format!("../prompt-{call}"))
    }

    /// The newest loop's entry in `ralph status --json`.
    pub fn status(&self) -> Value {
        self.ralph(&["status", "--json"]).ok().json()[0].clone()
    }

    pub fn wait_for_file(&self, path: &str) {
        wait_until(&format!("{path} exists"), || self.has(path));
    }

    pub fn wait_for_phase(&self, phase: &str) {
        wait_until(phase, || {
            self.status()["phase"]
                .as_str()
                .is_some_and(|now| now.contains(phase))
        });
    }

    pub fn commit_all(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", message, "--allow-empty"]);
    }

    /// Commits everything, and pushes it to a new bare `origin` in `../remote`.
    pub fn publish(&self) {
        self.commit_all("Set up");
        self.git(&["init", "-qb", "main", "--bare", "../remote"]);
        self.git(&[
            "remote",
            "add",
            "origin",
            self.root.join("remote").to_str().unwrap(),
        ]);
        self.git(&["push", "-qu", "origin", "main"]);
    }

    pub fn remote(&self, args: &[&str]) -> String {
        self.git(&[&["-C", "../remote"], args].concat())
    }

    pub fn signal(&self, child: &Child, name: &str) {
        Ran::of(
            self.command("sh")
                .args(["-c", &format!("kill -s {name} {}", child.id())]),
            "",
        )
        .ok();
    }

    /// Waits until the process whose id is in the file is gone.
    pub fn wait_for_exit(&self, pid_file: &str) {
        let pid = sysinfo::Pid::from_u32(self.read(pid_file).trim().parse().unwrap());
        wait_until(&format!("the process in {pid_file} is gone"), || {
            let mut system = sysinfo::System::new().unwrap();
            system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
            system
                .process(pid)
                .is_none_or(|process| process.status() == sysinfo::ProcessStatus::Zombie)
        });
    }
}
