//! The hooks of a `.pre-commit-config.yaml`.

use super::detected::{Candidate, CheckPurpose, ProjectFiles};
use super::tools::{self, Duty};
use crate::forge::read_ci_file;

const CONFIG: &str = ".pre-commit-config.yaml";
/// This hook judges the branch, and not the files.
const BRANCH_HOOK: &str = "no-commit-to-branch";

/// The check that runs the hooks. `launch` is the command that starts pre-commit.
pub fn candidate(launch: &str, project: &ProjectFiles) -> Option<Candidate> {
    let hooks = hooks(project);
    let skip = match hooks.iter().any(|hook| hook == BRANCH_HOOK) {
        false => String::new(),
        true if cfg!(windows) => format!("set SKIP={BRANCH_HOOK}&& "),
        true => format!("export SKIP={BRANCH_HOOK}; "),
    };
    // `--all-files` would miss new files. A hook that rewrites one fails, so the second run gives the verdict.
    let once = format!("{launch} run --files {{files}}");
    (!hooks.is_empty()).then(|| Candidate::new(format!("{skip}{once} || {once}"), CONFIG))
}

/// What the hooks check well enough. They see only changed files, which does not do for tests or types.
pub fn duties(project: &ProjectFiles) -> Vec<Duty> {
    let own = Duty {
        language: None,
        purpose: CheckPurpose::Other,
        tool: "pre-commit".into(),
    };
    let of_hook = |id: &String| {
        let words: Vec<_> = id.split(['-', '_']).map(String::from).collect();
        tools::duty(id, &[]).or_else(|| tools::duty(&words[0], &words[1..]))
    };
    let known = hooks(project);
    let is_by_file =
        |duty: &Duty| matches!(duty.purpose, CheckPurpose::Format | CheckPurpose::Lint);
    known
        .iter()
        .filter_map(of_hook)
        .filter(is_by_file)
        .chain([own])
        .collect()
}

/// The ids of the hooks that run at a commit.
fn hooks(project: &ProjectFiles) -> Vec<String> {
    let config = read_ci_file(&project.root.join(CONFIG)).unwrap_or_default();
    let repositories = config["repos"].as_array().into_iter().flatten();
    repositories
        .filter_map(|repository| repository["hooks"].as_array())
        .flatten()
        .filter(|hook| {
            let stages = hook["stages"]
                .as_array()
                .or(config["default_stages"].as_array());
            stages.is_none_or(|stages| stages.iter().any(|it| it == "commit" || it == "pre-commit"))
        })
        .filter_map(|hook| hook["id"].as_str().map(String::from))
        .collect()
}
