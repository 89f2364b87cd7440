//! What a fake service knows, whichever API it is served through: pushed commits, their runs, and pull requests.

use std::path::PathBuf;
use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::care::{Care, Standing};
use super::requirements::Required;
use super::server::{Asked, Reply};

/// So small that nearly every list has a second page.
const PAGE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Passed,
    Failed,
    Running,
    Held,
    Cancelled,
    Skipped,
    /// It failed before any job, with the run's `error`.
    Invalid,
    /// A job whose runner died. Its run has `Failed`.
    Lost,
    /// A state that no service has yet.
    Novel,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub state: State,
    pub log: String,
    pub may_fail: bool,
}

/// A workflow. On GitLab the first name is the pipeline, and each other name a pipeline that it triggers.
/// A later run of the same name is a rerun.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: u64,
    pub name: String,
    pub state: State,
    pub jobs: Vec<Job>,
    pub error: String,
}

impl Job {
    pub fn new(name: &str, state: State) -> Self {
        Self {
            id: 0,
            name: name.into(),
            state,
            log: format!("log of {name}\n"),
            may_fail: false,
        }
    }
}

impl Run {
    /// A run of one job, `test`.
    pub fn new(name: &str, state: State) -> Self {
        Self::of(name, state, vec![Job::new("test", state)])
    }

    pub fn of(name: &str, state: State, jobs: Vec<Job>) -> Self {
        Self {
            id: 0,
            name: name.into(),
            state,
            jobs,
            error: String::new(),
        }
    }

    pub fn failed(name: &str, log: &str) -> Self {
        Self::of(
            name,
            State::Failed,
            vec![Job {
                log: log.into(),
                ..Job::new("test", State::Failed)
            }],
        )
    }

    /// The same run with every job passing.
    pub fn mended(&self) -> Self {
        let jobs = self
            .jobs
            .iter()
            .map(|job| Job::new(&job.name, State::Passed));
        Self::of(&self.name, State::Passed, jobs.collect())
    }

    pub fn invalid(error: &str) -> Self {
        Self {
            error: error.into(),
            ..Self::of("build", State::Invalid, Vec::new())
        }
    }
}

/// A commit that was the tip of a branch on the remote.
#[derive(Clone, Debug)]
pub struct Pushed {
    pub id: u64,
    pub sha: String,
    pub branch: String,
    /// How often a client has asked about it, this time included.
    pub looks: u32,
    /// Whether its branch has a pull request that is no draft.
    pub is_ready: bool,
    pub runs: Vec<Run>,
    /// How many reruns have started.
    pub reruns: u64,
    /// The look at which a rerun that was asked for starts. Until then the old failure is served.
    rerun_at: Option<u32>,
    /// Whether a rerun is a run with an id of its own.
    renews_runs: bool,
    files: Vec<String>,
}

impl Pushed {
    pub fn has(&self, file: &str) -> bool {
        self.files.iter().any(|own| own == file)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub number: u64,
    pub branch: String,
    pub base: String,
    /// Without GitLab's mark for a draft.
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub care: Care,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.care.standing == Standing::Open
    }
}

pub type Script = Box<dyn FnMut(&Pushed) -> Vec<Run> + Send>;

pub struct World {
    pub remote: PathBuf,
    /// The address of the other host, which serves logs.
    pub storage: String,
    pub script: Script,
    /// Oldest first.
    pub pushed: Vec<Pushed>,
    pub pulls: Vec<Pull>,
    pub required: Required,
    /// Whether `remote` is a fork.
    pub is_forked: bool,
}

impl World {
    pub fn git(&self, args: &[&str]) -> Vec<String> {
        let mut git = Command::new(which::which("git").unwrap());
        let output = git
            .env_clear()
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_DIR", &self.remote)
            .args(args)
            .output();
        String::from_utf8(output.unwrap().stdout)
            .unwrap()
            .lines()
            .map(Into::into)
            .collect()
    }

    pub fn notice_pushes(&mut self) {
        for line in self.git(&[
            "for-each-ref",
            "--format=%(objectname) %(refname:lstrip=2)",
            "refs/heads",
        ]) {
            let (sha, branch) = line.split_once(' ').unwrap();
            if !self
                .pushed
                .iter()
                .any(|known| known.sha == sha && known.branch == branch)
            {
                let (id, files) = (
                    self.pushed.len() as u64 + 1,
                    self.git(&["ls-tree", "-r", "--name-only", sha]),
                );
                self.pushed.push(Pushed {
                    id,
                    sha: sha.into(),
                    branch: branch.into(),
                    looks: 0,
                    is_ready: false,
                    runs: vec![],
                    reruns: 0,
                    rerun_at: None,
                    renews_runs: false,
                    files,
                });
            }
        }
    }

    /// Starts a client's look: the script says what the commits that it asks about have by now.
    pub fn look(&mut self, asked: &Asked, is_about: impl Fn(&Pushed) -> bool) {
        if page_number(asked) > 1 {
            return;
        }
        self.notice_pushes();
        for pushed in self.pushed.iter_mut().filter(|pushed| is_about(pushed)) {
            pushed.looks += 1;
            pushed.is_ready = self
                .pulls
                .iter()
                .any(|pull| pull.branch == pushed.branch && !pull.draft);
            pushed.reruns += u64::from(
                pushed
                    .rerun_at
                    .take_if(|look| *look == pushed.looks)
                    .is_some(),
            );
            pushed.runs = (self.script)(pushed);
            // Past 32 bits, like the real ones.
            for (run, id) in pushed.runs.iter_mut().zip((pushed.id << 32..).step_by(100)) {
                let renewed = id + (pushed.reruns << 20);
                run.id = if pushed.renews_runs { renewed } else { id };
                run.jobs
                    .iter_mut()
                    .zip(renewed + 1..)
                    .for_each(|(job, id)| job.id = id);
            }
        }
    }

    /// Newest first.
    pub fn runs(&self) -> impl Iterator<Item = (&Pushed, &Run)> {
        self.pushed
            .iter()
            .flat_map(|pushed| pushed.runs.iter().map(move |run| (pushed, run)))
            .rev()
    }

    pub fn run(&self, id: &str) -> Option<(&Pushed, &Run)> {
        self.runs().find(|(_, run)| run.id.to_string() == id)
    }

    /// False unless the run has failed, and is not being rerun already.
    pub fn rerun(&mut self, id: &str, renews_runs: bool) -> bool {
        let has_it = |pushed: &&mut Pushed| {
            pushed
                .runs
                .iter()
                .any(|run| run.id.to_string() == id && run.state == State::Failed)
        };
        let Some(pushed) = self
            .pushed
            .iter_mut()
            .find(has_it)
            .filter(|it| it.rerun_at.is_none())
        else {
            return false;
        };
        (pushed.rerun_at, pushed.renews_runs) = (Some(pushed.looks + 4), renews_runs);
        true
    }

    pub fn job(&self, id: &str) -> Option<&Job> {
        self.runs()
            .flat_map(|(_, run)| &run.jobs)
            .find(|job| job.id.to_string() == id)
    }

    pub fn pull(&mut self, number: &str) -> Option<&mut Pull> {
        self.pulls
            .iter_mut()
            .find(|pull| pull.number.to_string() == number)
    }

    /// Refused for a branch that has one already, and where either branch is not on the remote.
    pub fn open(&mut self, pull: Pull) -> Option<&Pull> {
        self.notice_pushes();
        let exists = |branch: &str| self.pushed.iter().any(|pushed| pushed.branch == branch);
        let is_valid = exists(&pull.branch) && exists(&pull.base) && pull.branch != pull.base;
        if !is_valid
            || self
                .pulls
                .iter()
                .any(|other| other.is_open() && other.branch == pull.branch)
        {
            return None;
        }
        self.pulls.push(Pull {
            number: self.pulls.len() as u64 + 1,
            ..pull
        });
        self.pulls.last()
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn page_number(asked: &Asked) -> usize {
    asked
        .param("page")
        .or(asked.param("page-token"))
        .map_or(1, |number| number.parse().unwrap())
}

/// The page that was asked for, and the number of the next.
pub fn page_of<'a>(asked: &Asked, items: &'a [Value]) -> (&'a [Value], Option<usize>) {
    let number = page_number(asked);
    (
        items.chunks(PAGE).nth(number - 1).unwrap_or_default(),
        (items.len() > number * PAGE).then_some(number + 1),
    )
}

/// A page with a `Link` to the next, as GitHub and GitLab serve it.
pub fn linked_page(
    asked: &Asked,
    base: &str,
    items: &[Value],
    wrap: impl Fn(&[Value]) -> Value,
) -> Reply {
    let (page, next) = page_of(asked, items);
    let reply = Reply::json(200, wrap(page));
    let Some(next) = next else { return reply };
    let kept = asked.query.iter().filter(|(name, _)| *name != "page");
    let mut query: Vec<_> = kept
        .map(|(name, value)| format!("{name}={}&", utf8_percent_encode(value, NON_ALPHANUMERIC)))
        .collect();
    query.sort();
    let link = |number, rel| {
        format!(
            "<{base}{}?{}page={number}>; rel=\"{rel}\"",
            asked.path,
            query.concat()
        )
    };
    reply
        .with(
            "Link",
            &format!("{}, {}", link(1, "first"), link(next, "next")),
        )
        .with("X-Next-Page", &next.to_string())
}
