//! Makes the loops of a run of variants. What is wrong with the run as a whole is refused here.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Entrant;
use crate::config::options;
use crate::run::Agents;
use crate::store::Record;
use crate::store::model::{AgentChoice, Awaited, Driver, Loop, Phase, PullRequestMode, Variant};
use crate::sys::text;
use crate::workspace::git::Git;
use crate::{engine, store};

/// An id has two digits for a variant's number.
const MAX_VARIANTS: u32 = 99;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Variants")]
pub struct Breadth {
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

impl Breadth {
    /// Whether the run takes place in worktrees, and not in the user's own tree.
    pub fn is_wanted(&self, agents: &[AgentChoice]) -> Result<bool> {
        let is_wanted = self.variants.is_some() || self.worktree || agents.len() > 1;
        ensure!(
            is_wanted || !(self.all || self.jobs.is_some() || self.setup.is_some()),
            "--jobs, --all and --setup need worktrees; add --variants N or --worktree"
        );
        Ok(is_wanted)
    }

    /// Stores one queued loop for each variant of `model`. The agents take turns.
    pub fn enlist(&self, mut model: Loop, agents: &[AgentChoice]) -> Result<Vec<Entrant>> {
        let of = self.variants.unwrap_or(agents.len().try_into()?);
        ensure!(
            of <= MAX_VARIANTS,
            "{of} variants are over the limit of {MAX_VARIANTS}"
        );
        ensure!(
            of as usize >= agents.len(),
            "--variants {of} leaves out some of the {} agents",
            agents.len()
        );
        let home = model.project.clone();
        let git = Git::around(&home)
            .context("worktrees need a git repository; run `git init`, and commit")?;
        agents.iter().try_for_each(|agent| {
            Agents::gather(agent, &home, model.settings.max_cost).map(drop)
        })?;
        model.settings.setup = self.setup.clone().or(model.settings.setup);
        engine::read_task(&mut model)?;
        let start = starting_point(git, &mut model)?;

        let settings = &mut model.settings;

        // What `setup` changes in a worktree is nobody's unfinished work.
        settings.git.allow_dirty = true;
        // They are never committed, and so would go with the worktree.
        settings.ralphci_logs = false;
        if of > 1 && settings.git.pr == PullRequestMode::Ready {
            settings.git.pr = PullRequestMode::Draft;
        }
        if of > 1 && settings.checks.is_empty() && !settings.ci.enabled {
            model.warnings.push(
                "With no check, the first variant that claims the task wins; add --check.".into(),
            );
        }

        store::prune(&home);
        let group = model.id[..6].to_owned();
        let stem = format!(
            "{}-{group}",
            engine::task_branch(&model, |name| git.tip(name).is_some())
        );
        let enlist = |(number, agent): (u32, &AgentChoice)| {
            let id = store::variant_id(&group, number);
            // Tools such as Docker Compose name things after the folder, so each variant's has its own name.
            let worktree = store::worktree_folder(&id)?.join(format!("ralph-{id}"));
            let moved = |path: &Path| {
                path.strip_prefix(git.top)
                    .map(|path| worktree.join(path).components().collect())
            };
            let mut state = Loop {
                id,
                seat: Driver::Terminal(agent.without_secrets()),
                project: moved(&home)?,
                ..model.clone()
            };
            state.settings.tasks = model.settings.tasks.as_deref().map(moved).transpose()?;
            state.state = queued();
            state.variant = Some(Variant {
                group: group.clone(),
                number,
                of,
                jobs: self.jobs.unwrap_or(of).min(of),
                all: self.all,
                home: home.clone(),
                worktree,
                branch: if of > 1 {
                    format!("{stem}-{number}")
                } else {
                    stem.clone()
                },
                start: start.clone(),
                ..Variant::default()
            });
            Ok(Entrant {
                id: Record::create(state)?.id.clone(),
                agent: agent.clone(),
            })
        };
        (1..=of).zip(agents.iter().cycle()).map(enlist).collect()
    }
}

pub fn queued() -> Phase {
    Phase::Waiting(Awaited::Queue)
}

/// HEAD, or a commit on top of it with the task list and any other changes that the user wants taken along.
fn starting_point(git: Git, model: &mut Loop) -> Result<String> {
    let head = git
        .head()
        .context("the repository has no commit yet; make one first")?;
    git.check_identity()?;
    let list = model.settings.tasks.as_deref();
    if let Some(list) = list {
        ensure!(
            list.starts_with(git.top)
                && git
                    .text(&["check-ignore", "--quiet", &list.to_string_lossy()])
                    .is_err(),
            "each worktree needs its own copy of {}; put it in the repository, where git does not ignore it",
            list.display()
        );
    }
    let is_listed = |path: &String| list.is_some_and(|list| git.top.join(path).starts_with(list));
    let (mut taken, mut left): (Vec<_>, Vec<_>) = git
        .uncommitted()?
        .into_iter()
        .partition(|path| model.settings.git.allow_dirty || is_listed(path));
    if !left.is_empty() {
        let paths = text::listing(&left);
        model.warnings.push(format!(
            "Your uncommitted changes to {paths} are left out; --allow-dirty takes them."
        ));
    }
    left = git.untracked()?;
    taken.extend(left.extract_if(.., |path| is_listed(path)));
    if !left.is_empty() {
        model.warnings.push(format!(
            "Untracked, and so in no worktree: {}",
            text::listing(&left)
        ));
    }
    if taken.is_empty() {
        Ok(head)
    } else {
        git.commit_aside(&taken, "Take along uncommitted changes")
    }
}
