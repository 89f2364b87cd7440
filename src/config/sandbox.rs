//! The `[sandbox]` table. Each key that lets more through is a power.

use std::path::{Path, PathBuf};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::power::{Demands, PowerKind};
use crate::store::model::SandboxSettings;
use crate::sys::paths;

/// The `[sandbox]` table. To have one turns the sandbox on, and its lists add to those below it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxLayer {
    enabled: Option<bool>,
    network: Option<bool>,
    writable: Vec<PathBuf>,
    readable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    #[serde(deserialize_with = "words")]
    wrapper: Option<Vec<String>>,
}

impl SandboxLayer {
    /// Lays the keys over the settings, and records what they loosen. Paths are taken from `project`.
    pub fn apply(&self, sandbox: &mut SandboxSettings, project: &Path, demands: &mut Demands) {
        let mut loosened = Vec::new();
        sandbox.enabled = self.enabled.unwrap_or(true);
        if !sandbox.enabled {
            loosened.push("run checks with no sandbox".to_owned());
        }
        if let Some(network) = self.network {
            sandbox.network = network;
            if network {
                loosened.push("let checks use the network".into());
            }
        }
        for (verb, given, list) in [
            ("write to", &self.writable, &mut sandbox.writable),
            ("read", &self.readable, &mut sandbox.readable),
        ] {
            for path in given {
                let path = resolved(path, project);
                let name = path.to_string_lossy();
                loosened.push(format!("let checks {verb} {}", name.escape_debug()));
                list.push(path);
            }
        }
        let hidden = self.hidden.iter().map(|path| resolved(path, project));
        sandbox.hidden.extend(hidden);
        if let Some(wrapper) = &self.wrapper {
            sandbox.wrapper.clone_from(wrapper);
            let line = wrapper.join(" ");
            loosened.push(format!("use `{}` as the sandbox", line.escape_debug()));
        }
        if !loosened.is_empty() {
            demands.add(PowerKind::Sandbox, loosened, None);
        }
    }
}

/// A path that may start at `~`, or else at the project. Its links are followed, so that the user is told where it leads.
fn resolved(path: &Path, project: &Path) -> PathBuf {
    let path = match (path.strip_prefix("~"), paths::home()) {
        (Ok(rest), Ok(home)) => home.join(rest),
        _ => project.join(path),
    };
    dunce::canonicalize(&path).unwrap_or(path)
}

/// Splits a command line into its words, as a shell would.
fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    match shlex::split(&String::deserialize(from)?) {
        Some(words) if !words.is_empty() => Ok(Some(words)),
        _ => Err(D::Error::custom(
            "give a program and its arguments, with every quote closed",
        )),
    }
}
