//! What the guard adds to a turn, by the size of the change and by that of the repository.

use std::time::Duration;

use anyhow::Result;

use crate::measure::{Place, RALPH};
use crate::{repository, usage};

const TURNS: u32 = 5;
const RUNS: usize = 2;
/// This makes files of 10 kB.
const LINES: usize = 200;

pub fn report() -> Result<()> {
    println!("repository  changed files   unguarded turn   guarded turn   the guard");
    for files in [1_000, 10_000] {
        let place = repository::with_files(files, LINES)?;
        for changed in [1, 100, 1_000] {
            // The check fails, so ralph commits in neither loop, and they differ only by the guard.
            let unguarded = per_turn(&place, changed, "--no-ci")?;
            let guarded = per_turn(&place, changed, "--ci-provider=local")?;
            let guard = guarded.saturating_sub(unguarded);
            println!("{files:>10}{changed:>15}{unguarded:>17.1?}{guarded:>15.1?}{guard:>12.1?}");
        }
    }
    Ok(())
}

/// The least CPU time of a turn in which the agent edits and commits some files, git's own time included.
fn per_turn(place: &Place, changed: usize, mode: &str) -> Result<Duration> {
    let agent = format!(
        "i=0; while [ $i -lt {changed} ]; do echo $$ >> $((i / 100))/$i; i=$((i + 1)); done; git commit -qam Work; echo working"
    );
    let run = |turns: u32| {
        let mut best = Duration::MAX;
        for _ in 0..RUNS {
            let mut ralph = place.command(RALPH);
            ralph.args(["run", "Work", "--agent-cmd", &agent, "--check=false", mode]);
            best = best.min(usage::of(ralph.arg(format!("--max-iterations={turns}")), 1)?.0);
        }
        anyhow::Ok(best)
    };
    Ok(run(TURNS + 1)?.saturating_sub(run(1)?) / TURNS)
}
