//! The lead's step between landings: it hands out ready tasks, hears from members, and proposes what is to land.

use std::collections::HashMap;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Shared;
use super::member::{self, Finding, Order, Report};
use super::stage::Stage;
use crate::engine::{self, CrewFact, Fact, Upcoming, prompt};
use crate::store::model::{
    Activity, Checkout, CommitId, Ending, Event, Loop, Outcome, Part, Phase, TaskEntry, TaskStatus,
};
use crate::store::{self, Record};
use crate::tasks::TaskList;
use crate::ui;
use crate::workspace::git::Git;

/// How often a waiting lead looks for a cancel, a signal and its members' cost.
const POLL: Duration = Duration::from_millis(50);
/// How many tasks are handed out for each thread, so that none is idle while the lead checks or pushes.
const ORDERS_PER_THREAD: usize = 4;
/// How often a task may be refused while the branch stays where it is.
const MAX_REFUSALS: usize = 3;

/// A task that is handed out, and has not landed.
struct Job {
    order: Order,
    progress: Progress,
    /// The files in which its member was last sent back to resolve conflicts.
    resolving: Vec<String>,
    /// The tip of the branch at each of its refusals.
    refused_at: Vec<CommitId>,
}

enum Progress {
    Working,
    /// It waits to land, in the order of the jobs.
    Proved(Box<Loop>),
    /// It is to merge the branch in. It conflicts with that in these files, or else fails with it.
    Refused(Vec<String>),
}

pub struct Lead<'a> {
    shared: &'a Shared,
    inbox: Receiver<Report>,
    threads: usize,
    jobs: Vec<Job>,
    /// The members from before a resume that have work to go on from, by their tasks' keys.
    earlier: HashMap<String, Loop>,
    last_number: u32,
    /// The branches that hold nothing that the lead's lacks.
    spent_branches: Vec<String>,
    stage: Option<Stage>,
    halt: Option<Halt>,
}

/// Why no more tasks are handed out. The run ends with it once those under way have landed.
struct Halt {
    ending: Ending,
    /// The tip of the branch that it is about, if it is lifted when the branch moves.
    while_at: Option<CommitId>,
}

impl<'a> Lead<'a> {
    pub fn new(
        record: &Record,
        shared: &'a Shared,
        members: Vec<Record>,
        inbox: Receiver<Report>,
        threads: usize,
    ) -> Result<Self> {
        let mut lead = Self {
            shared,
            inbox,
            threads,
            jobs: Vec::new(),
            earlier: HashMap::new(),
            last_number: 0,
            spent_branches: Vec::new(),
            stage: None,
            halt: None,
        };
        let git = repository(record)?;
        for member in members {
            // A member whose file is damaged has no part, but its number is still taken.
            let number = member
                .folder()
                .file_name()
                .and_then(|it| it.to_str()?.parse().ok());
            lead.last_number = lead.last_number.max(number.unwrap_or_default());
            let (Some(part), Some(worktree)) = (&member.part, &member.worktree) else {
                continue;
            };
            if record.crew.landed.contains(&part.number) || worktree.checkout == Checkout::Unused {
                lead.spent_branches.push(worktree.branch.clone());
            } else if git.tip(&worktree.branch).is_some() {
                lead.earlier.insert(part.key.clone(), member.clone());
            }
        }
        Ok(lead)
    }

    /// The lead's part in each of its steps.
    pub fn before(&mut self, record: &mut Record, step: Upcoming) -> Result<Option<Ending>> {
        self.count(record);
        match self.shared.budget.admit(record, step)? {
            None if step == Upcoming::Oversee => self.oversee(record),
            limit => Ok(limit),
        }
    }

    /// Brings the lead's account of its members up to date. False if it was.
    fn count(&self, record: &mut Record) -> bool {
        let tally = self.shared.budget.tally();
        let is_news = tally != record.crew.counted;
        if is_news {
            engine::apply(record, Fact::Crew(CrewFact::Counted(tally)));
        }
        is_news
    }

    /// Returns once there is news for the rules. Gives an ending if no task is under way, and none can start.
    fn oversee(&mut self, record: &mut Record) -> Result<Option<Ending>> {
        self.close_jobs(record);
        let is_lifted = |halt: &mut Halt| {
            halt.while_at
                .as_ref()
                .is_some_and(|tip| record.work.head() != Some(tip))
        };
        self.halt.take_if(is_lifted);
        let path = record
            .settings
            .tasks
            .as_ref()
            .context("there is no task list")?;
        let list = match TaskList::read(path) {
            Ok(list) => list,
            // The user is editing it. The look at the files deals with that.
            Err(_) => return Ok(report(record, CrewFact::Overtaken)),
        };
        loop {
            let mut has_set_aside = false;
            while let Ok(report) = self.inbox.try_recv() {
                has_set_aside |= self.take_report(record, report);
            }
            if has_set_aside {
                return Ok(None);
            }
            self.hand_out(record, &list);
            if self.sort_out_stale_work(record, &list)? {
                continue;
            }
            self.send_back();
            self.delete_spent_branches(record);
            if self
                .jobs
                .iter()
                .any(|job| matches!(job.progress, Progress::Proved(_)))
            {
                return self.try_landing(record).map(|()| None);
            }
            if !self
                .jobs
                .iter()
                .any(|job| matches!(job.progress, Progress::Working))
            {
                return Ok(self.idle_ending(record));
            }
            // It is made while the agents work.
            self.open_stage(record)?;
            let Some(report) = self.wait(record)? else {
                return Ok(None);
            };
            if self.take_report(record, report) {
                return Ok(None);
            }
        }
    }

    /// Waits for a member's report. `None` if the lead is to stop.
    fn wait(&self, record: &mut Record) -> Result<Option<Report>> {
        while !record.must_stop() && engine::interruption().is_none() {
            let pause = self.shared.budget.pause();
            let phase = pause.map_or(Phase::Working(Activity::Overseeing), Phase::Waiting);
            if self.count(record) || record.phase != phase || record.has_unsaved_events() {
                engine::enter(record, phase)?;
            }
            if let Ok(report) = self.inbox.recv_timeout(POLL) {
                return Ok(Some(report));
            }
        }
        Ok(None)
    }

    /// Why the run ends with tasks left. With no halt, the list has changed since the lead last looked at it.
    fn idle_ending(&mut self, record: &mut Record) -> Option<Ending> {
        match self.halt.take().map(|halt| halt.ending) {
            // A member knows only its own share of a limit.
            Some(halt) if halt.outcome == Outcome::Limit => {
                self.shared.budget.limit().or(Some(halt))
            }
            Some(halt) => Some(halt),
            None => report(record, CrewFact::Overtaken),
        }
    }

    /// Forgets the jobs whose tasks are no longer open: they have landed, or the user has ticked or deleted them.
    fn close_jobs(&mut self, record: &Record) {
        let open = keys(record, |entry| entry.status == TaskStatus::Open);
        let has_landed = |job: &Job| record.crew.landed.contains(&job.order.number);
        let is_over = |job: &mut Job| has_landed(job) || !open.contains(&job.order.task.key);
        for job in self.jobs.extract_if(.., is_over) {
            let id = Part::loop_id(&record.id, job.order.number);
            if has_landed(&job) {
                self.spent_branches.push(member::branch(&id));
            } else {
                let is_other = |order: &Order| order.number != job.order.number;
                self.shared.orders().waiting.retain(is_other);
                end_member(
                    &id,
                    Outcome::Cancelled.because("its task is no longer open"),
                );
            }
        }
    }

    /// True if a task was set aside.
    fn take_report(&mut self, record: &mut Record, (number, finding): Report) -> bool {
        let Some(place) = self.jobs.iter().position(|job| job.order.number == number) else {
            return false;
        };
        let mut job = self.jobs.remove(place);
        match finding {
            Finding::Proved(state) => {
                job.progress = Progress::Proved(state);
                self.jobs.push(job);
            }
            Finding::Stuck(reason) => {
                let key = job.order.task.key;
                let member = store::find(&Part::loop_id(&record.id, number)).ok();
                let findings = member.and_then(|it| Some(it.proof.rejection.clone()?.findings));
                report(
                    record,
                    CrewFact::SetAside {
                        key,
                        reason,
                        findings,
                    },
                );
                return true;
            }
            Finding::RedAt(tip, ending) => {
                job.progress = Progress::Refused(Vec::new());
                job.resolving.clear();
                self.jobs.push(job);
                // Another task may be the one that mends the check, or may have done so by now.
                if record.work.head() == Some(&tip) && self.halt.is_none() {
                    self.stop_handing_out(ending, Some(tip));
                }
            }
            Finding::Halted(ending) => {
                if self
                    .halt
                    .as_ref()
                    .is_none_or(|halt| halt.while_at.is_some())
                {
                    self.stop_handing_out(ending, None);
                }
            }
        }
        false
    }

    /// Takes back the orders that no thread has begun.
    fn stop_handing_out(&mut self, ending: Ending, while_at: Option<CommitId>) {
        self.halt = Some(Halt { ending, while_at });
        for order in std::mem::take(&mut self.shared.orders().waiting) {
            let is_own = |job: &Job| job.order.number == order.number;
            if order.is_new {
                self.jobs.retain(|job| !is_own(job));
            } else if let Some(job) = self.jobs.iter_mut().find(|job| is_own(job)) {
                job.progress = Progress::Refused(std::mem::take(&mut job.resolving));
            }
        }
    }

    /// Sends back proved work that is no answer to its task as things now stand. True if a task is to start afresh,
    /// since its work holds commits that have been taken off the branch.
    fn sort_out_stale_work(&mut self, record: &Record, list: &TaskList) -> Result<bool> {
        let git = repository(record)?;
        let tip = record.work.head().context("the branch has no commit")?;
        let mut void = Vec::new();
        for job in &mut self.jobs {
            if matches!(job.progress, Progress::Working) {
                continue;
            }
            if let Some(task) = list.get(&job.order.task.key) {
                job.order.task = engine::assignment(task);
            }
            let Progress::Proved(member) = &job.progress else {
                continue;
            };
            let start = member.worktree.as_ref().map(|worktree| &worktree.start);
            let taken_in = member.part.as_ref().and_then(|part| part.taken_in.as_ref());
            let mut bases = start.into_iter().chain(taken_in);
            if bases.any(|base| base != tip && !git.contains(tip, base)) {
                void.push(job.order.number);
            } else if member.task != prompt::member_task(record, &job.order.task)?
                || !member.settings.proves_like(&record.settings)
            {
                job.progress = Progress::Refused(Vec::new());
                job.resolving.clear();
            }
        }
        self.jobs.retain(|job| !void.contains(&job.order.number));
        Ok(!void.is_empty())
    }

    /// Has refused work merge the branch in. Tasks that conflict in the same file go one at a time, since each that
    /// lands would make the others resolve it again.
    fn send_back(&mut self) {
        for place in 0..self.jobs.len() {
            let Progress::Refused(conflicts) = &self.jobs[place].progress else {
                continue;
            };
            let is_ahead = |job: &Job| job.resolving.iter().any(|path| conflicts.contains(path));
            if self.halt.is_some() || self.jobs.iter().any(is_ahead) {
                continue;
            }
            let conflicts = conflicts.clone();
            let job = &mut self.jobs[place];
            job.resolving = conflicts;
            job.progress = Progress::Working;
            job.order.is_new = false;
            let order = job.order.clone();
            self.shared
                .change_orders(|orders| orders.waiting.push_front(order));
        }
    }

    fn hand_out(&mut self, record: &Record, list: &TaskList) {
        let is_working = |job: &&Job| matches!(job.progress, Progress::Working);
        let working = self.jobs.iter().filter(is_working).count();
        let room = (self.threads * ORDERS_PER_THREAD).saturating_sub(working);
        if self.halt.is_some() || room == 0 {
            return;
        }
        let running: Vec<_> = self
            .jobs
            .iter()
            .map(|job| job.order.task.key.clone())
            .collect();
        let open = keys(record, |entry| entry.status == TaskStatus::Open);
        let others = keys(record, |entry| {
            matches!(entry.status, TaskStatus::SetAside(_))
        });
        let ready = list.ready(&running, &others).into_iter();
        for task in ready.filter(|task| open.contains(&task.key)).take(room) {
            let has_landed = |part: &Part| record.crew.landed.contains(&part.number);
            let earlier = self.earlier.remove(&task.key);
            let earlier = earlier.filter(|member| !member.part.as_ref().is_some_and(has_landed));
            let part = earlier.as_ref().and_then(|member| member.part.as_ref());
            self.last_number += u32::from(part.is_none());
            let order = Order {
                number: part.map_or(self.last_number, |part| part.number),
                task: engine::assignment(task),
                is_new: part.is_none(),
            };
            // The user may have committed to its branch since.
            let is_proved = |it: &Loop| {
                let tip = repository(record)
                    .ok()
                    .zip(it.branch())
                    .and_then(|(git, own)| git.tip(own));
                it.is_done() && tip.as_deref() == it.work.head().map(|head| &**head)
            };
            let progress = match earlier.filter(is_proved) {
                Some(member) => Progress::Proved(Box::new(member)),
                None => {
                    self.shared
                        .change_orders(|orders| orders.waiting.push_back(order.clone()));
                    Progress::Working
                }
            };
            self.jobs.push(Job {
                order,
                progress,
                resolving: Vec::new(),
                refused_at: Vec::new(),
            });
        }
    }

    /// Proposes as many of the proved tasks as pass together. They keep their jobs until they have landed.
    fn try_landing(&mut self, record: &mut Record) -> Result<()> {
        self.open_stage(record)?;
        let stage = self.stage.as_mut().context("there is no stage")?;
        let proved = self.jobs.iter().filter_map(|job| match &job.progress {
            Progress::Proved(member) => Some(&**member),
            Progress::Working | Progress::Refused(_) => None,
        });
        let trial = stage.try_batch(record, &proved.collect::<Vec<_>>(), &self.shared.setup)?;
        for (number, conflicts) in trial.refused {
            let Some(job) = self.jobs.iter_mut().find(|job| job.order.number == number) else {
                continue;
            };
            job.refused_at.retain(|tip| *tip == trial.landing.onto);
            job.refused_at.push(trial.landing.onto.clone());
            if let (Progress::Proved(member), MAX_REFUSALS..) =
                (&job.progress, job.refused_at.len())
            {
                let reason = ui::crew::never_lands(member, &conflicts);
                self.take_report(record, (number, Finding::Stuck(reason)));
                continue;
            }
            let reason = ui::crew::sent_back(&job.order.task.title, &conflicts);
            record.log(Event::Refused { reason });
            job.progress = Progress::Refused(conflicts);
            job.resolving.clear();
        }
        if !trial.landing.tasks.is_empty() {
            report(record, CrewFact::Proposed(trial.landing));
        }
        Ok(())
    }

    fn open_stage(&mut self, record: &Record) -> Result<()> {
        if self.stage.is_none() {
            self.stage = Some(Stage::open(record)?);
        }
        Ok(())
    }

    /// What cannot be deleted now is tried again later.
    fn delete_spent_branches(&mut self, record: &Record) {
        let delete = |git: Git| git.delete_branches(&self.spent_branches);
        if !self.spent_branches.is_empty() && repository(record).and_then(delete).is_ok() {
            self.spent_branches.clear();
        }
    }

    /// Ends the members that are still at work, once the lead has ended.
    pub fn dismiss(&mut self, record: &Record) {
        let ending =
            engine::interruption().unwrap_or(Outcome::Cancelled.because("its run has ended"));
        self.shared
            .change_orders(|orders| orders.ending = Some(ending.clone()));
        for job in &self.jobs {
            if matches!(job.progress, Progress::Working) {
                end_member(&Part::loop_id(&record.id, job.order.number), ending.clone());
            }
        }
    }

    /// Deletes the last branches that have landed, and counts the last turns. The members have ended.
    pub fn tidy_up(&mut self, record: &mut Record) -> Result<()> {
        self.close_jobs(record);
        // A resume may have finished a landing that none of the jobs knows of.
        let earlier = self
            .earlier
            .values()
            .filter_map(|member| member.part.as_ref());
        let landed = earlier.filter(|part| record.crew.landed.contains(&part.number));
        let branch = |part: &Part| member::branch(&Part::loop_id(&part.lead, part.number));
        self.spent_branches.extend(landed.map(branch));
        self.delete_spent_branches(record);
        let tally = self.shared.budget.tally();
        if record.is_superseded() {
            record.reload()?;
        }
        if record.ending().is_some() && tally != record.crew.counted {
            engine::amend(record, || Fact::Crew(CrewFact::Counted(tally)))?;
        }
        Ok(())
    }
}

/// Tells the lead a fact, which is no ending.
fn report(record: &mut Record, fact: CrewFact) -> Option<Ending> {
    engine::apply(record, Fact::Crew(fact));
    None
}

fn keys(state: &Loop, is_wanted: impl Fn(&TaskEntry) -> bool) -> Vec<String> {
    let entries = state.tasks.entries.iter().filter(|entry| is_wanted(entry));
    entries.map(|entry| entry.key.clone()).collect()
}

/// A member that is not stored yet finds out by itself, and one that cannot be saved stops by itself.
fn end_member(id: &str, ending: Ending) {
    let _ = store::find(id).and_then(|mut member| engine::end(&mut member, ending));
}

fn repository(state: &Loop) -> Result<Git<'_>> {
    Git::around(&state.project).context("the project is no longer a git repository")
}
