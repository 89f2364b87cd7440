//! Works out a project's checks and its install step from its files, and writes them as settings.
//!
//! The sources give command lines, `meaning.rs` says what each does, and `choice.rs` picks among them. Nothing is run.

mod choice;
mod ci;
mod detected;
mod languages;
mod meaning;
mod node;
mod pre_commit;
mod python;
mod recipes;
mod shell;
mod template;
mod tools;

use std::path::Path;

use detected::ProjectFiles;
pub use detected::{Candidate, DetectedCheck};

use crate::workspace::git::Git;

/// The files that make a folder a package of its own.
const MANIFESTS: &[&str] = &[
    "package.json",
    "pyproject.toml",
    "setup.py",
    "Cargo.toml",
    "go.mod",
    "Gemfile",
    "composer.json",
    "mix.exs",
];

/// All that was found in a project.
pub struct Detection {
    /// The command that a clean checkout needs before the checks can run.
    pub install: Option<Candidate>,
    /// In the order that they run.
    pub checks: Vec<DetectedCheck>,
    /// The review needs git.
    pub can_review: bool,
}

pub fn detect(root: &Path) -> Detection {
    let git = Git::around(root);
    let top = git.map_or(root, |git| git.top);
    let project = ProjectFiles { root, top };
    let jobs = ci::jobs(top);
    let checks = choice::checks(&project, &jobs);
    Detection {
        install: install(&project, &jobs, &checks),
        checks,
        can_review: git.is_some(),
    }
}

/// The nearest package that holds `folder`, or else the whole project.
pub fn package<'a>(folder: &'a Path, project: &'a Path) -> &'a Path {
    let files = ProjectFiles {
        root: folder,
        top: project,
    };
    let package = files.upwards().find(|folder| folder.has(MANIFESTS));
    package.map_or(project, |package| package.root)
}

/// One command for each folder that a check runs in, and each language there that needs one.
fn install(
    project: &ProjectFiles,
    jobs: &[ci::CiJob],
    checks: &[DetectedCheck],
) -> Option<Candidate> {
    let mut folders = vec![""];
    for check in checks {
        let folder = check.run.strip_prefix("cd ");
        let folder = folder.and_then(|rest| rest.split(" && ").next());
        folders.extend(folder.filter(|folder| !folders.contains(folder)));
    }
    let mut steps: Vec<Candidate> = Vec::new();
    for folder in folders {
        let root = project.root.join(folder);
        let files = ProjectFiles {
            root: &root,
            ..*project
        };
        let ci_lines: Vec<_> = jobs
            .iter()
            .flat_map(|job| job.lines.iter().map(move |line| (job, line)))
            .filter(|(_, line)| line.folder.as_ref() == Some(&root))
            .filter(|(_, line)| shell::is_portable(&line.text) && !line.text.contains("&&"))
            .map(|(job, line)| Candidate::new(&line.text, &job.file))
            .collect();
        let found = [node::install(&files), python::install(&files, &ci_lines)];
        for mut step in found
            .into_iter()
            .flatten()
            .chain(languages::installs(&files))
        {
            if !folder.is_empty() {
                // A package of a workspace is installed with the rest.
                if step.run.starts_with("cd ") {
                    continue;
                }
                step.run = format!("cd {folder} && {}", step.run);
            }
            steps.push(step);
        }
    }
    let is_alone = steps.len() == 1;
    let line = |step: &Candidate| match step.run.starts_with("cd ") && !is_alone {
        true => format!("({})", step.run),
        false => step.run.clone(),
    };
    let lines: Vec<_> = steps.iter().map(line).collect();
    let mut sources: Vec<_> = steps.iter().map(|step| step.source.as_str()).collect();
    sources.dedup();
    (!steps.is_empty()).then(|| Candidate::new(lines.join(" && "), sources.join(", ")))
}
