//! The hosted CI providers and the forges, against fakes of the services.

mod access;
mod circleci;
mod contract;
pub mod fake;
mod flakes;
mod forks;
mod github;
mod gitlab;
mod green;
mod issues;
mod loops;
mod network;
mod outside;
mod requests;
mod until_merged;
mod verdicts;

use std::process::Child;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};
use fake::{FakeCi, Service};

/// A repository whose `main` is pushed to a fake service.
struct Project {
    sandbox: Sandbox,
    ci: FakeCi,
}

impl Project {
    fn on(service: Service) -> Self {
        // Shown with a failure, to tell the services apart.
        println!("on {service:?}");
        let mut sandbox = Sandbox::new();
        let ci = FakeCi::start(&mut sandbox, service);
        Self { sandbox, ci }
    }

    fn on_each() -> impl Iterator<Item = Self> {
        Service::ALL.into_iter().map(Self::on)
    }

    fn head(&self) -> String {
        self.sandbox.git(&["rev-parse", "HEAD"])
    }

    fn status(&self) -> Ran {
        self.sandbox.ralph(&["ci", "status"])
    }

    fn report(&self) -> Value {
        self.sandbox.ralph(&["ci", "status", "--json"]).json()
    }

    fn verdict(&self) -> String {
        self.report()["verdict"].as_str().unwrap().into()
    }

    /// Each job as `name: verdict`.
    fn jobs(&self) -> Vec<String> {
        let line = |job: &Value| {
            format!(
                "{}: {}",
                job["name"].as_str().unwrap(),
                job["verdict"].as_str().unwrap()
            )
        };
        self.report()["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }
}

/// Builds a feature with a bug. As the Doctor it removes the bug. Each prompt is kept.
const AGENT: &str = r#"
mkdir -p ../prompts; prompt=../prompts/$(ls ../prompts | wc -l | tr -d ' '); cat > "$prompt"
if grep -q '^You are the CI Doctor' "$prompt"; then rm -f bug; echo x >> repairs; else touch feature bug; fi
[ ! -f ../after-turn ] || . ../after-turn
echo '<promise>DONE</promise>'
"#;

impl Project {
    fn run(&self) -> Ran {
        Ran::finish(self.start(&[]))
    }

    fn start(&self, options: &[&str]) -> Child {
        self.sandbox.write("../agent", AGENT);
        let args = [
            "run",
            "Add the sums",
            "--agent-cmd",
            "sh ../agent",
            "--max-iterations=6",
        ];
        self.sandbox.spawn(&[&args, options].concat())
    }

    fn prompts(&self) -> Vec<String> {
        let paths = (0..).map(|turn| format!("../prompts/{turn}"));
        paths
            .take_while(|path| self.sandbox.has(path))
            .map(|path| self.sandbox.read(path))
            .collect()
    }

    /// Where a branch is on the remote.
    fn tip(&self, branch: &str) -> String {
        self.sandbox
            .git(&["--git-dir=../acme/app.git", "rev-parse", branch])
    }
}

/// The object with these fields set.
fn with(mut object: Value, fields: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    object
}
