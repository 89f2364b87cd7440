//! Which task comes next, and which may run side by side.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::task::{Company, Task};

/// The task to take now: the first of the best priority that is ready in the lowest open stage.
pub fn next<'a>(tasks: &'a [Task], skip: &HashSet<&str>) -> Option<&'a Task> {
    unblocked(tasks, skip).min_by(|a, b| a.priority.total_cmp(&b.priority))
}

/// The tasks that may start now, beside each other and those that are running. The best comes first.
pub fn ready<'a>(
    tasks: &'a [Task],
    running: &HashSet<&str>,
    skip: &HashSet<&str>,
) -> Vec<&'a Task> {
    let is_running = |task: &&Task| task.is_due() && running.contains(&*task.key);
    let mut waiting: Vec<_> = unblocked(tasks, skip)
        .filter(|task| !is_running(task))
        .collect();
    waiting.sort_by(|a, b| a.priority.total_cmp(&b.priority));
    let mut started: Vec<_> = tasks.iter().filter(is_running).collect();
    let leader = (started.is_empty() && !waiting.is_empty()).then(|| waiting.remove(0));
    started.extend(leader);
    waiting.retain(|task| {
        task.company != Company::Alone && started.iter().all(|other| other.company == task.company)
    });
    leader.into_iter().chain(waiting).collect()
}

/// The tasks of the lowest open stage that wait for no other, in file order.
fn unblocked<'a>(tasks: &'a [Task], skip: &HashSet<&str>) -> impl Iterator<Item = &'a Task> {
    let due = || tasks.iter().filter(|task| task.is_due());
    let stage = due().map(|task| task.stage).min();
    due().filter(move |task| {
        Some(task.stage) == stage
            && !task.needs.iter().any(|&need| tasks[need].is_due())
            && !skip.contains(&*task.key)
    })
}

/// Fails if the dependencies form a cycle. The search has its own stack, since a chain can be as long as the list.
pub fn refuse_cycles(tasks: &[Task]) -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Not,
        OnPath,
        Finished,
    }
    let mut visits = vec![Visit::Not; tasks.len()];
    for start in 0..tasks.len() {
        let mut path = vec![(start, tasks[start].needs.iter())];
        while let Some((place, needs)) = path.last_mut() {
            visits[*place] = Visit::OnPath;
            match needs
                .find(|&&need| visits[need] != Visit::Finished)
                .copied()
            {
                None => {
                    visits[*place] = Visit::Finished;
                    path.pop();
                }
                Some(need) if visits[need] == Visit::Not => {
                    path.push((need, tasks[need].needs.iter()))
                }
                Some(need) => {
                    let cycle = path
                        .iter()
                        .map(|(place, _)| *place)
                        .skip_while(|&place| place != need)
                        .chain([need]);
                    let name =
                        |place: usize| tasks[place].id.as_deref().unwrap_or(&tasks[place].title);
                    let cycle = cycle.map(name).collect::<Vec<_>>().join(" -> ");
                    bail!(
                        "{}, line {}: the dependencies form a cycle ({}); remove one of them",
                        tasks[need].file.display(),
                        tasks[need].line,
                        crate::sys::text::clip(&cycle, 300)
                    )
                }
            }
        }
    }
    Ok(())
}
