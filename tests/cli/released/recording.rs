//! Saves a sandbox as one text file, and brings it back in another place on another day.
//!
//! Whatever belongs to one machine or moment is a placeholder in that file:
//!
//! | Placeholder | Stands for |
//! |---|---|
//! | `@ROOT@` | The sandbox's folder |
//! | `@KEY(path)@` | The hash of a path in it, by which ralph names a project's files |
//! | `@ID@`, `@RUN@` | A loop's or run's id. Tests must not share one: a resume ends the processes that carry it. |
//! | `@DAY@` | The day of the recording, which comes back as yesterday |
//! | `@CI@` | The fake service's address |
//! | `@CLI@` | The process of the CLI that a live loop runs in, which the test plays |

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use jiff::{Timestamp, ToSpan};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sysinfo::{Pid, ProcessesToUpdate, System};

use super::stage::Stage;
use super::views::Views;
use super::{RELEASES, fixtures};
use crate::ci::fake::Pull;
use crate::sandbox::Ran;

/// The parts of a sandbox that are recorded. `acme` holds the fake service's repository.
const FOLDERS: [&str; 4] = ["state", "home", "project", "acme"];
const REPOSITORIES: [&str; 2] = ["project/.git", "acme/app.git"];
/// What git does not need, or keeps in binary form.
const GIT_INTERNALS: &str = r"\.git/(worktrees/[^/]+/)?(objects/.*|(hooks|logs|info|branches)(/.*)?|index|description|COMMIT_EDITMSG)$";

/// The id of a run that has worktrees. Each of its loops adds two digits.
pub const RUN_ID_LENGTH: usize = 6;

/// Files by their path from the sandbox's root. A folder has no content.
pub type Files = BTreeMap<String, Option<Vec<u8>>>;

#[derive(Default, Serialize, Deserialize)]
struct Recording {
    /// What the release showed. `None` where looking would have changed the state.
    views: Option<Views>,
    empty_folders: Vec<String>,
    files: BTreeMap<String, String>,
    /// When the files of the state folder were written, which `ralph status` shows for an agent's output.
    modified: BTreeMap<String, Timestamp>,
    /// Each repository's objects. A loop also names trees that no commit holds.
    objects: BTreeMap<String, Vec<GitObject>>,
    /// Each work tree's index.
    indexes: BTreeMap<String, String>,
    /// `None` without a fake service.
    pull_requests: Option<Vec<PullRequest>>,
}

#[derive(Serialize, Deserialize)]
struct GitObject {
    id: String,
    kind: String,
    text: String,
}

#[derive(Serialize, Deserialize)]
struct PullRequest {
    branch: String,
    base: String,
    title: String,
    body: String,
    draft: bool,
}

/// What a scenario has left in the sandbox.
pub enum Left {
    /// A loop or run, with its id, that the release shows without changing it.
    Loop(String),
    /// A run that any command of the release would first clean up after.
    UnsweptRun(String),
    NoLoop,
}

fn path_of(release: &str, name: &str) -> PathBuf {
    fixtures(release)
        .join("stored")
        .join(format!("{name}.json"))
}

/// Plays a scenario with a release's binary, and saves what that leaves.
pub fn record(name: &str, scenario: fn(&mut Stage) -> Left) {
    let (mut stage, release) = Stage::for_recording();
    let path = path_of(&release, name);
    assert!(!path.exists(), "{} is recorded already", path.display());
    let day = today();
    let left = scenario(&mut stage);
    let mut recording = Recording::capture(&stage);
    if let Left::Loop(id) = &left {
        recording.views = Some(Views::read(&stage, id));
    }
    assert_eq!(day, today(), "the day has changed; record again");

    let root = &stage.sandbox.root;
    let mut text = serde_json::to_string_pretty(&recording).unwrap() + "\n";
    // The failure memory is named by a path that ends in a slash.
    for path in files(&stage)
        .keys()
        .map(String::as_str)
        .chain(["project/.git/"])
    {
        text = text.replace(&key(&root.join(path)), &format!("@KEY({path})@"));
    }
    text = text
        .replace(root.to_str().unwrap(), "@ROOT@")
        .replace(&day.to_string(), "@DAY@");
    if let Some(ci) = &stage.ci {
        text = text.replace(&ci.api.url, "@CI@");
    }
    let this_process = Regex::new(&format!(
        r#"\\"pid\\": ?{},(\\n)? *\\"started\\": ?[0-9]+"#,
        std::process::id()
    ));
    text = this_process
        .unwrap()
        .replace_all(&text, "@CLI@")
        .into_owned();
    if let Left::Loop(id) | Left::UnsweptRun(id) = &left {
        let placeholder = if id.len() == RUN_ID_LENGTH {
            "@RUN@"
        } else {
            "@ID@"
        };
        // A git object must stay as it is, to keep its own id.
        let line = |line: &str| {
            if line.starts_with(r#"        "text": "tree "#) {
                line.into()
            } else {
                line.replace(id, placeholder)
            }
        };
        text = text.split_inclusive('\n').map(line).collect::<String>();
    }
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Restores each release's recording, compares what this build shows of it, and then lets the scenario go on.
pub fn replay(name: &str, check: fn(&Stage)) {
    for release in RELEASES {
        println!("as stored by {release}");
        let text = fs::read_to_string(path_of(release, name)).unwrap();
        let mut stage = Stage::new();
        if !text.contains(r#""pull_requests": null"#) {
            stage.use_github();
        }
        let mut id = format!("{:08x}", fastrand::u32(..));
        if text.contains("@RUN@") {
            id.truncate(RUN_ID_LENGTH);
        }
        let recording: Recording =
            serde_json::from_str(&fill_placeholders(&text, &stage, &id)).unwrap();
        recording.restore(&stage);
        if let Some(views) = &recording.views {
            let before = files(&stage);
            views.assert_shown_by(&stage, &id);
            assert_same_files(&before, &files(&stage));
        }
        check(&stage);
    }
}

fn fill_placeholders(text: &str, stage: &Stage, id: &str) -> String {
    let root = &stage.sandbox.root;
    let text = text
        .replace("@ID@", id)
        .replace("@RUN@", id)
        .replace("@ROOT@", root.to_str().unwrap())
        .replace("@DAY@", &(today() - 1.day()).to_string())
        .replace("@CI@", stage.ci.as_ref().map_or("", |ci| &ci.api.url))
        .replace("@CLI@", &this_process());
    let keys = Regex::new(r"@KEY\((.*?)\)@").unwrap();
    keys.replace_all(&text, |found: &Captures| key(&root.join(&found[1])))
        .into_owned()
}

fn today() -> jiff::civil::Date {
    jiff::tz::TimeZone::UTC.to_datetime(Timestamp::now()).date()
}

fn key(path: &Path) -> String {
    Sha256::digest(path.to_str().unwrap())
        .iter()
        .take(16)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// This process as release 0.1.0 stored one, escaped for a JSON string.
fn this_process() -> String {
    let pid = Pid::from_u32(std::process::id());
    let mut system = System::new().unwrap();
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    let boot = if cfg!(target_os = "linux") {
        System::boot_time().unwrap()
    } else {
        0
    };
    format!(
        r#"\"pid\": {pid}, \"started\": {}"#,
        system.process(pid).unwrap().start_time() - boot
    )
}

/// Everything in the recorded parts of the sandbox.
pub fn files(stage: &Stage) -> Files {
    let root = &stage.sandbox.root;
    let mut files = Files::new();
    let mut unread: Vec<_> = FOLDERS
        .iter()
        .map(|folder| root.join(folder))
        .filter(|path| path.exists())
        .collect();
    while let Some(path) = unread.pop() {
        let name = path
            .strip_prefix(root)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        if path.is_dir() {
            unread.extend(
                fs::read_dir(&path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
            files.insert(name, None);
        } else {
            files.insert(name, Some(fs::read(&path).unwrap()));
        }
    }
    files
}

#[track_caller]
pub fn assert_same_files(expected: &Files, actual: &Files) {
    for path in expected.keys().chain(actual.keys()) {
        let text = |files: &Files| {
            let content = files.get(path)?;
            Some(String::from_utf8_lossy(content.as_deref().unwrap_or(b"a folder")).into_owned())
        };
        assert!(
            expected.get(path) == actual.get(path),
            "{path}: {:?} is now {:?}",
            text(expected),
            text(actual)
        );
    }
}

fn git(stage: &Stage, folder: &str, args: &[&str], input: &str) -> String {
    Ran::of(
        stage
            .sandbox
            .command("git")
            .current_dir(stage.sandbox.root.join(folder))
            .args(args),
        input,
    )
    .ok()
    .stdout
}

impl Recording {
    fn capture(stage: &Stage) -> Self {
        let root = &stage.sandbox.root;
        let git_internals = Regex::new(GIT_INTERNALS).unwrap();
        let mut kept = files(stage);
        kept.retain(|path, _| !git_internals.is_match(path));
        let mut recording = Self::default();
        for (path, content) in &kept {
            if let Some(work_tree) = path.strip_suffix("/.git") {
                recording.indexes.insert(
                    work_tree.into(),
                    git(stage, work_tree, &["ls-files", "--stage"], ""),
                );
            }
            if REPOSITORIES.contains(&path.as_str()) {
                recording
                    .objects
                    .insert(path.clone(), objects_in(stage, path));
            }
            if let Some(content) = content {
                recording.files.insert(
                    path.clone(),
                    String::from_utf8(content.clone()).expect(path),
                );
                if path.starts_with("state/") {
                    let modified = fs::metadata(root.join(path)).unwrap().modified().unwrap();
                    recording
                        .modified
                        .insert(path.clone(), modified.try_into().unwrap());
                }
            } else if !kept
                .keys()
                .any(|other| other.starts_with(&format!("{path}/")))
            {
                recording.empty_folders.push(path.clone());
            }
        }
        let saved = |Pull {
                         branch,
                         base,
                         title,
                         body,
                         draft,
                         ..
                     }| PullRequest {
            branch,
            base,
            title,
            body,
            draft,
        };
        recording.pull_requests = stage
            .ci
            .as_ref()
            .map(|ci| ci.pulls().into_iter().map(saved).collect());
        recording
    }

    fn restore(&self, stage: &Stage) {
        let root = &stage.sandbox.root;
        for folder in FOLDERS
            .iter()
            .map(|folder| root.join(folder))
            .filter(|path| path.exists())
        {
            fs::remove_dir_all(folder).unwrap();
        }
        for folder in &self.empty_folders {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        for (path, text) in &self.files {
            stage.sandbox.write(root.join(path), text);
        }
        for (path, &modified) in &self.modified {
            let modified = UNIX_EPOCH + modified.as_duration().unsigned_abs();
            fs::File::open(root.join(path))
                .unwrap()
                .set_modified(modified)
                .unwrap();
        }
        for (repository, objects) in &self.objects {
            for GitObject { id, kind, text } in objects {
                let args: &[&str] = if kind == "tree" {
                    &["mktree", "--missing"]
                } else {
                    &["hash-object", "-w", "--stdin", "-t", kind]
                };
                assert_eq!(git(stage, repository, args, text).trim(), id);
            }
        }
        for (work_tree, index) in &self.indexes {
            git(stage, work_tree, &["update-index", "--index-info"], index);
            git(stage, work_tree, &["update-index", "-q", "--refresh"], "");
        }
        for PullRequest {
            branch,
            base,
            title,
            body,
            draft,
        } in self.pull_requests.iter().flatten()
        {
            let [branch, base, title, body] = [branch, base, title, body].map(String::clone);
            stage.github().open_pull(Pull {
                branch,
                base,
                title,
                body,
                draft: *draft,
                ..Pull::default()
            });
        }
    }
}

fn objects_in(stage: &Stage, repository: &str) -> Vec<GitObject> {
    let list = git(
        stage,
        repository,
        &[
            "cat-file",
            "--batch-all-objects",
            "--batch-check=%(objectname) %(objecttype)",
        ],
        "",
    );
    let object = |line: &str| {
        let (id, kind) = line.split_once(' ').unwrap();
        GitObject {
            id: id.into(),
            kind: kind.into(),
            text: git(stage, repository, &["cat-file", "-p", id], ""),
        }
    };
    list.lines().map(object).collect()
}
