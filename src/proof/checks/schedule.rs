//! Runs checks in their order until one fails. Neighbours that are marked `parallel` run side by side.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::arguments;
use super::run::{Checked, run_each};
use super::selection::Selection;
use crate::store::model::Check;
use crate::sys::process::{Exit, signals};
use crate::workspace::sandbox::Sandbox;

const TICK: Duration = Duration::from_millis(50);

/// Whoever has the checks run: a loop, `ralph check` or local CI. It is called on its own thread only.
pub trait CheckObserver {
    /// The sandbox for the folder in which the checks run.
    fn sandbox(&self) -> Sandbox<'_>;
    /// Gives a check's command its folder and its environment.
    fn prepare(&self, command: &mut Command);
    fn is_stopped(&self) -> bool;
    /// Hears that a check had nothing to look at.
    fn skipped(&mut self, check: &Check) -> Result<()>;
    /// Takes the result of a check that has had this many `reruns`. True asks for one more.
    fn ended(&mut self, check: &Check, checked: &Checked, reruns: u32) -> Result<bool>;

    /// The command line to run for a check.
    fn line(&self, check: &Check) -> String {
        check.run.clone()
    }

    /// Hears which checks are running now.
    fn running(&mut self, _checks: &[&Check]) -> Result<()> {
        Ok(())
    }
}

/// A check that failed for good.
pub struct Failed<'a> {
    pub check: &'a Check,
    pub problem: String,
    pub log: String,
}

/// Runs the selected checks, and gives the first that fails. Being stopped is an error, since it proves nothing.
pub fn run_all<'a>(
    checks: &'a [Check],
    selection: &Selection,
    observer: &mut impl CheckObserver,
) -> Result<Option<Failed<'a>>> {
    observer.sandbox().require_working()?;
    for stage in checks.chunk_by(|a, b| a.parallel && b.parallel) {
        let mut chosen = Vec::new();
        for check in stage {
            match selection.files_for(check)? {
                Some(files) => chosen.push((check, files)),
                None => observer.skipped(check)?,
            }
        }

        if let Some(failed) = run_together(&chosen, observer)? {
            return Ok(Some(failed));
        }
    }
    Ok(None)
}

/// Runs checks side by side, each on a thread, until all pass or one fails.
fn run_together<'a>(
    chosen: &[(&'a Check, Vec<PathBuf>)],
    observer: &mut impl CheckObserver,
) -> Result<Option<Failed<'a>>> {
    let is_over = &AtomicBool::new(false);
    let (sender, results) = mpsc::channel();
    thread::scope(|threads| {
        let mut supervise = || {
            let mut running: Vec<_> = (0..chosen.len()).collect();
            let mut due: Vec<_> = running.iter().map(|&place| (place, 0)).collect();
            while !running.is_empty() {
                let checks: Vec<_> = running.iter().map(|&place| chosen[place].0).collect();
                observer.running(&checks)?;
                for (place, reruns) in due.drain(..) {
                    let (check, files) = &chosen[place];
                    let sender = sender.clone();
                    let mut commands = Vec::new();
                    for command in arguments::commands(&observer.line(check), files) {
                        let mut command = observer.sandbox().wrap(command)?;
                        observer.prepare(&mut command);
                        commands.push(command);
                    }
                    let stop = || is_over.load(Ordering::Relaxed);
                    threads.spawn(move || {
                        sender.send((place, reruns, run_each(check, commands, &stop)))
                    });
                }
                let (place, reruns, checked) = loop {
                    ensure!(
                        signals::received().is_none() && !observer.is_stopped(),
                        "the checks were stopped"
                    );
                    if let Ok(result) = results.recv_timeout(TICK) {
                        break result;
                    }
                };
                let check = chosen[place].0;
                let checked = checked?;
                ensure!(checked.exit != Exit::Stopped, "the checks were stopped");
                if observer.ended(check, &checked, reruns)? {
                    due.push((place, reruns + 1));
                } else if checked.exit.is_success() {
                    running.retain(|&other| other != place);
                } else {
                    let mut problem = checked.problem(check).unwrap_or_default();
                    if observer.sandbox().is_on() {
                        problem += " in ralph's sandbox";
                    }
                    return Ok(Some(Failed {
                        check,
                        problem,
                        log: checked.log,
                    }));
                }
            }
            Ok(None)
        };
        let failed = supervise();
        // The answer is known, so what still runs is ended.
        is_over.store(true, Ordering::Relaxed);
        failed
    })
}
