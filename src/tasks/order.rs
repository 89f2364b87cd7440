//! Which task comes next, and which may run side by side.

use std::cmp::Ordering;
use std::collections::HashSet;

use anyhow::{Result, bail};

use super::task::{Company, Task};
use crate::sys::text;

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
            && task.hold.is_none()
            && !task.needs.iter().any(|&need| tasks[need].is_awaited())
            && !skip.contains(&*task.key)
    })
}

/// Gives tasks their priorities from an order of the format's own. The task with the lowest key goes first.
pub fn rank<Key: PartialOrd>(tasks: &mut [Task], keys: &[Key]) {
    let mut places: Vec<_> = (0..tasks.len()).collect();
    places.sort_by(|&a, &b| keys[a].partial_cmp(&keys[b]).unwrap_or(Ordering::Equal));
    for (rank, place) in places.into_iter().enumerate() {
        tasks[place].priority = rank as f64;
    }
}

/// The numbers in an id, so that `task-9` goes before `task-10`.
pub fn numbers_in(id: &str) -> Vec<u64> {
    let parts = id.split(|c: char| !c.is_ascii_digit());
    parts.filter_map(|part| part.parse().ok()).collect()
}

/// Makes the first of each pair of places wait for the second, unless what the list says itself rules that out.
pub fn add_implied_needs(tasks: &mut [Task], mut implied: HashSet<(usize, usize)>) {
    /// Each search for a cycle goes through the whole list.
    const MAX_SEARCHES: usize = 100;
    implied.retain(|(place, need)| !tasks[*place].needs.contains(need));
    let mut in_order: Vec<_> = implied.iter().copied().collect();
    in_order.sort_unstable();
    for (place, need) in in_order {
        tasks[place].needs.push(need);
    }
    for _ in 0..MAX_SEARCHES {
        let cycle = find_cycle(tasks).unwrap_or_default();
        let mut steps = cycle.windows(2).map(|pair| (pair[0], pair[1]));
        let Some((place, need)) = steps.rfind(|step| implied.contains(step)) else {
            return;
        };
        tasks[place].needs.retain(|&other| other != need);
    }
}

/// Fails if open tasks wait for each other.
pub fn refuse_cycles(tasks: &[Task]) -> Result<()> {
    let Some(cycle) = find_cycle(tasks) else {
        return Ok(());
    };
    let names: Vec<_> = cycle.iter().map(|&place| tasks[place].name()).collect();
    bail!(
        "{}, line {}: the dependencies form a cycle ({}); remove one of them",
        tasks[cycle[0]].file.display(),
        tasks[cycle[0]].line,
        text::clip(&names.join(" -> "), 300)
    )
}

/// The places of open tasks that each need the next, ending with the first again.
/// The search has its own stack, since a chain can be as long as the list.
fn find_cycle(tasks: &[Task]) -> Option<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Not,
        OnPath,
        Finished,
    }
    let at_first = |task: &Task| {
        if task.done {
            Visit::Finished
        } else {
            Visit::Not
        }
    };
    let mut visits: Vec<_> = tasks.iter().map(at_first).collect();
    for start in (0..tasks.len()).filter(|&start| !tasks[start].done) {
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
                    let places = path.iter().map(|(place, _)| *place);
                    return Some(
                        places
                            .skip_while(|&place| place != need)
                            .chain([need])
                            .collect(),
                    );
                }
            }
        }
    }
    None
}
