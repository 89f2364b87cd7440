//! Makes a run of variants: one task, several times side by side. What is wrong with the run as a whole is refused here.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Agents;
use super::scheduler::QueuedLoop;
use crate::config::options;
use crate::engine;
use crate::store::model::{
    AgentChoice, Awaited, Checkout, CommitId, Driver, FORMAT, Loop, Membership, Phase, Place,
    PullRequestMode, Run, RunKind, Settings, Worktree,
};
use crate::store::{self, RunRecord};
use crate::sys::text;
use crate::workspace::git::Git;

/// An id has two digits for a variant's number.
const MAX_VARIANTS: u32 = 99;

/// The options that put a loop in a worktree, alone or among rivals.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Variants", about = None, long_about = None)]
pub struct VariantOptions {
    /// Work on up to this many ready tasks of the list at once, each in a git worktree; implies --commit [default: 1]
    #[arg(long, value_name = "N", value_parser = options::count, allow_negative_numbers = true, conflicts_with_all = ["variants", "worktree", "jobs", "all"])]
    parallel: Option<u32>,
    /// Run the task this many times side by side, each in a git worktree and on a branch of its own
    #[arg(long, value_name = "N", value_parser = options::count, allow_negative_numbers = true)]
    variants: Option<u32>,
    /// Run at most this many variants at a time [default: all]
    #[arg(long, value_name = "N", value_parser = options::count, allow_negative_numbers = true)]
    jobs: Option<u32>,
    /// Let every variant finish, instead of stopping the rest when one has won
    #[arg(long)]
    all: bool,
    /// Run a single loop in a git worktree and on a branch of its own
    #[arg(long)]
    worktree: bool,
    /// A command that prepares each worktree, such as `npm ci`
    #[arg(long, value_name = "COMMAND", value_parser = options::command)]
    setup: Option<String>,
}

impl VariantOptions {
    /// Whether the work takes place in worktrees, and not in the user's own folder.
    /// It lays these options over the settings too.
    pub fn apply(&self, agents: &[AgentChoice], settings: &mut Settings) -> Result<bool> {
        let is_wanted = self.variants.is_some() || self.worktree || agents.len() > 1;
        if let Some(count) = self.parallel {
            ensure!(
                settings.tasks.is_some(),
                "--parallel needs a task list; add --tasks FILE, or try --variants N"
            );
            ensure!(
                !is_wanted,
                "--parallel takes one agent; name only one with --agent"
            );
            settings.parallel = count;
        }
        let is_parallel = settings.parallel > 1 && settings.tasks.is_some() && !is_wanted;
        settings.git.commit |= is_parallel || self.parallel.is_some();
        ensure!(
            is_wanted
                || !(self.all || self.jobs.is_some() || (self.setup.is_some() && !is_parallel)),
            "--jobs, --all and --setup need worktrees; add --variants N or --worktree"
        );
        if self.setup.is_some() {
            settings.setup.clone_from(&self.setup);
        }
        Ok(is_wanted)
    }

    /// Stores a run with one queued copy of `model` for each variant. The agents take turns.
    pub fn create(&self, mut model: Loop, agents: &[AgentChoice]) -> Result<Vec<QueuedLoop>> {
        let count = self.variants.unwrap_or(agents.len().try_into()?);
        ensure!(
            count <= MAX_VARIANTS,
            "{count} variants are over the limit of {MAX_VARIANTS}"
        );
        ensure!(
            count as usize >= agents.len(),
            "--variants {count} leaves out some of the {} agents",
            agents.len()
        );
        let home = model.project.clone();
        let git = Git::around(&home)
            .context("worktrees need a git repository; run `git init`, and commit")?;
        for agent in agents {
            Agents::gather(agent, &home, model.settings.max_cost)?;
        }
        let start = starting_point(git, &mut model)?;
        adapt_settings(&mut model, count);

        let id = model.id[..6].to_owned();
        let run = Run {
            format: FORMAT,
            kind: RunKind::Variants {
                all: self.all,
                winner: None,
            },
            jobs: self.jobs.unwrap_or(count).min(count),
            loops: (1..=count)
                .map(|number| Run::loop_id(&id, number))
                .collect(),
            id,
        };
        let run = RunRecord::create(run, &home)?;
        let stem = format!(
            "{}-{}",
            engine::task_branch(&model, |name| git.tip(name).is_some()),
            run.id
        );
        let mut queue = Vec::new();
        for (number, agents) in (1..=count).zip(agents.iter().cycle()) {
            let branch = if count > 1 {
                format!("{stem}-{number}")
            } else {
                stem.clone()
            };
            let mut state = in_worktree(
                &model,
                Run::loop_id(&run.id, number),
                git,
                branch,
                start.clone(),
            )?;
            state.driver = Driver::Terminal(agents.without_secrets());
            state.run = Some(Membership {
                id: run.id.clone(),
                number,
                of: count,
                queued: Duration::ZERO,
                place: (count > 1).then_some(Place::Open),
            });
            queue.push(QueuedLoop {
                id: engine::create(state)?.id.clone(),
                agents: agents.clone(),
            });
        }
        Ok(queue)
    }
}

fn adapt_settings(model: &mut Loop, count: u32) {
    let settings = &mut model.settings;
    // What `setup` changes in a worktree is nobody's unfinished work.
    settings.git.allow_dirty = true;
    // Each task gets a commit of its own.
    settings.git.commit |= settings.tasks.is_some();
    // RalphCI's logs are never committed, and so would go with the worktree.
    settings.ralphci_logs = false;
    if count > 1 && settings.git.pr == PullRequestMode::Ready {
        settings.git.pr = PullRequestMode::Draft;
    }
    if count > 1 && settings.checks.is_empty() && !settings.ci.enabled {
        model.warnings.push(
            "With no check, the first variant that claims the task wins; add --check.".into(),
        );
    }
}

/// A queued copy of `model` that is to work in a worktree of its own.
pub(super) fn in_worktree(
    model: &Loop,
    id: String,
    git: Git,
    branch: String,
    start: CommitId,
) -> Result<Loop> {
    let path = store::worktree_path(&id)?;
    let moved = |old: &Path| -> Result<PathBuf> {
        Ok(path.join(old.strip_prefix(git.top)?).components().collect())
    };
    let mut state = model.clone();
    state.id = id;
    state.project = moved(&model.project)?;
    state.settings.tasks = model.settings.tasks.as_deref().map(moved).transpose()?;
    state.phase = Phase::Waiting(Awaited::Queue);
    let home = model.project.clone();
    state.worktree = Some(Worktree {
        home,
        path,
        branch,
        start,
        checkout: Checkout::Unused,
        diff: None,
    });
    Ok(state)
}

/// HEAD, or a commit on top of it with the task list and any other changes that the user wants taken along.
fn starting_point(git: Git, model: &mut Loop) -> Result<CommitId> {
    let head = git
        .head()
        .context("the repository has no commit yet; make one first")?;
    git.check_identity()?;
    let list = model.settings.tasks.as_deref();
    if let Some(list) = list {
        super::crew::require_list_in(git, list)?;
    }
    let is_list = |path: &String| list.is_some_and(|list| git.top.join(path).starts_with(list));
    let is_wanted = |path: &String| model.settings.git.allow_dirty || is_list(path);
    let (mut taken, uncommitted): (Vec<_>, Vec<_>) =
        git.uncommitted()?.into_iter().partition(is_wanted);
    let (new_lists, untracked): (Vec<_>, Vec<_>) = git.untracked()?.into_iter().partition(is_list);
    taken.extend(new_lists);
    if !uncommitted.is_empty() {
        let paths = text::listing(&uncommitted);
        model.warnings.push(format!(
            "Your uncommitted changes to {paths} are left out; --allow-dirty takes them."
        ));
    }
    if !untracked.is_empty() {
        model.warnings.push(format!(
            "Untracked, and so in no worktree: {}",
            text::listing(&untracked)
        ));
    }
    if taken.is_empty() {
        return Ok(head.into());
    }
    Ok(git
        .commit_aside(&taken, "Take along uncommitted changes")?
        .into())
}
