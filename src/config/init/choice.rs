//! Chooses a project's checks from the evidence, the best first: its CI, its pre-commit hooks, its own scripts, and
//! last the usual commands of its languages.

use std::path::{Path, PathBuf};

use super::ci::{CiJob, CiLine};
use super::detected::{Candidate, CheckPurpose, DetectedCheck, Language, ProjectFiles};
use super::meaning::Meaning;
use super::tools::Duty;
use super::{languages, node, pre_commit, python, recipes, shell};
use crate::sys::paths;

/// How often one job's further runs of the same tool are taken. Some go through dozens of feature flags.
const MAX_RUNS_OF_A_TOOL: usize = 3;

/// The checks for a project, in the order that they run.
pub fn checks(project: &ProjectFiles, jobs: &[CiJob]) -> Vec<DetectedCheck> {
    let mut choice = Choice {
        project,
        checks: Vec::new(),
        covered: Vec::new(),
        seen_in_ci: Vec::new(),
    };
    choice.take_pre_commit(jobs);
    for job in jobs {
        choice.take_job(job);
    }
    let others = [
        recipes::candidates,
        node::candidates,
        python::candidates,
        languages::candidates,
    ];
    for candidate in others.iter().flat_map(|find| find(project)) {
        choice.fill_gap(candidate);
    }
    let mut checks = choice.checks;
    checks.sort_by_key(|check| (!check.fix, check.purpose));
    name_apart(&mut checks);
    checks
}

struct Choice<'a> {
    project: &'a ProjectFiles<'a>,
    checks: Vec<DetectedCheck>,
    /// What the checks so far do, each in its folder.
    covered: Vec<(PathBuf, Duty)>,
    /// What CI does, also with commands that cannot be copied.
    seen_in_ci: Vec<(PathBuf, Duty)>,
}

impl Choice<'_> {
    fn take_pre_commit(&mut self, jobs: &[CiJob]) {
        let lines = jobs.iter().flat_map(|job| &job.lines);
        let in_ci = lines
            .filter(|line| line.text.starts_with("uv") && shell::is_portable(&line.text))
            .find_map(|line| Some(line.text.split_once(" pre-commit run")?.0));
        let launch = in_ci.map_or_else(
            || python::pre_commit(self.project),
            |launcher| format!("{launcher} pre-commit"),
        );
        let Some(Candidate { run, source }) = pre_commit::candidate(&launch, self.project) else {
            return;
        };
        self.cover(self.project.root, &pre_commit::duties(self.project));
        self.checks.push(DetectedCheck {
            purpose: CheckPurpose::Format,
            language: None,
            name: "pre-commit".into(),
            run,
            fix: true,
            source,
        });
    }

    /// The first job to run a tool says how. Later ones run it on other platforms or versions.
    fn take_job(&mut self, job: &CiJob) {
        let earlier_jobs = self.seen_in_ci.len();
        let mut taken: Vec<(&CiLine, Vec<Duty>)> = Vec::new();
        let mut build = None;
        for line in &job.lines {
            let root = self.project.root;
            let folder = line.folder.as_deref().unwrap_or(self.project.top);
            if !folder.starts_with(root) {
                continue;
            }
            let files = ProjectFiles {
                root: folder,
                ..*self.project
            };
            let text = node::run_once(&without_earlier_steps(&line.text), &files);
            let meaning = Meaning::of(&text, &files);
            let is_usable = meaning.is_check() && can_copy(line, &meaning);
            let duties = &meaning.duties;
            if duties.iter().all(|it| it.purpose == CheckPurpose::Build) {
                // Tests in JavaScript often import what the build has made.
                if is_usable && duties[0].language == Some(Language::Js) {
                    build = Some((text, meaning, files));
                }
                continue;
            }
            let has = |list: &[(PathBuf, Duty)], duty: &Duty| {
                list.iter().any(|(at, it)| at == folder && it == duty)
            };
            let is_new = duties.iter().any(|duty| {
                !has(&self.seen_in_ci[..earlier_jobs], duty) && !has(&self.covered, duty)
            });
            let runs: Vec<_> = taken.iter().filter(|(_, it)| it == duties).collect();
            let is_other_part = (1..MAX_RUNS_OF_A_TOOL).contains(&runs.len())
                && runs.iter().all(|(run, _)| !overlap(&run.text, &line.text));
            let seen = duties.iter().map(|duty| (folder.to_owned(), duty.clone()));
            self.seen_in_ci.extend(seen);
            if is_usable && (is_new || is_other_part) {
                if let Some((text, meaning, files)) = build.take()
                    && !has(&self.covered, &meaning.duties[0])
                {
                    self.take(Candidate::new(text, &job.file), &meaning, &files);
                }
                self.take(Candidate::new(text, &job.file), &meaning, &files);
                taken.push((line, meaning.duties));
            }
        }
    }

    /// Takes a command that does what no check does yet. Where CI runs the tests, it has to do so too: a tool
    /// that CI does not run may fail on the code as it is, or rewrite all of it.
    fn fill_gap(&mut self, candidate: Candidate) {
        let meaning = Meaning::of(&candidate.run, self.project);
        let in_ci = || self.seen_in_ci.iter().map(|(_, duty)| duty);
        let is_ci_known = in_ci().any(|duty| duty.purpose == CheckPurpose::Test);
        let has_tests = || {
            self.checks
                .iter()
                .any(|it| it.purpose == CheckPurpose::Test)
        };
        let is_needed = |duty: &Duty| {
            let is_covered = self.covered.iter().any(|(_, it)| it.is_like(duty));
            let is_wanted = match duty.purpose {
                CheckPurpose::Build => false,
                CheckPurpose::Other => !has_tests() && duty.tool != "pre-commit",
                // Gradle's `check` and `build` run each plugin that the project has.
                _ if duty.tool == "gradle" && in_ci().any(|it| it.tool == "gradle") => true,
                _ => !is_ci_known || in_ci().any(|it| it.is_like(duty)),
            };
            is_wanted && !is_covered
        };
        if meaning.is_check() && meaning.duties.iter().any(is_needed) {
            self.take(candidate, &meaning, self.project);
        }
    }

    fn take(&mut self, candidate: Candidate, meaning: &Meaning, files: &ProjectFiles) {
        let is_test = |duty: &&Duty| duty.purpose == CheckPurpose::Test;
        let duties = meaning.duties.iter();
        let main = duties.max_by_key(|duty| (is_test(duty), duty.purpose == CheckPurpose::Lint));
        let Some(main) = main else { return };
        let mut run = python::in_environment(&candidate.run, meaning, files);
        if let Ok(folder) = files.root.strip_prefix(self.project.root)
            && files.root != self.project.root
        {
            run = format!("cd {} && {run}", paths::slashed(folder));
        }
        self.cover(files.root, &meaning.duties);
        self.checks.push(DetectedCheck {
            purpose: main.purpose,
            language: main.language,
            name: main.purpose.name().into(),
            run,
            // Tests must stay among the judges, which are also run against the original tests.
            fix: meaning.rewrites && !is_test(&main),
            source: candidate.source,
        });
    }

    fn cover(&mut self, folder: &Path, duties: &[Duty]) {
        let duties = duties.iter().map(|duty| (folder.to_owned(), duty.clone()));
        self.covered.extend(duties);
    }
}

/// Whether a line of CI works by itself, on another machine.
fn can_copy(line: &CiLine, meaning: &Meaning) -> bool {
    // CTest needs the build that earlier steps have made, and `gofmt -l` passes whatever it finds.
    let needs_its_job = |duty: &Duty| duty.tool == "ctest" || duty.tool == "gofmt";
    line.folder.is_some()
        && !line.is_nested
        && shell::is_portable(&line.text)
        && !meaning.duties.iter().any(needs_its_job)
}

/// The line without the flags by which .NET relies on a job's earlier steps.
fn without_earlier_steps(line: &str) -> String {
    line.replace(" --no-build ", " ")
        .replace(" --no-restore", "")
        .trim_end_matches(" --no-build")
        .into()
}

/// Whether one line is the other with more words.
fn overlap(one: &str, other: &str) -> bool {
    let holds = |a: &str, b: &str| b.split(' ').all(|word| a.split(' ').any(|it| it == word));
    holds(one, other) || holds(other, one)
}

/// Puts the language before each name in a mixed project, and numbers the names that are still shared.
fn name_apart(checks: &mut [DetectedCheck]) {
    let languages: Vec<_> = checks.iter().filter_map(|check| check.language).collect();
    let is_mixed = languages.iter().any(|it| *it != languages[0]);
    let mut names = Vec::new();
    for check in checks {
        if let Some(language) = check.language.filter(|_| is_mixed) {
            check.name = format!("{language:?} {}", check.name).to_lowercase();
        }
        names.push(check.name.clone());
        let number = names.iter().filter(|name| **name == check.name).count();
        if number > 1 {
            check.name += &format!(" {number}");
        }
    }
}
