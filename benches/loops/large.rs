//! What a turn and a task cost in a large repository, beside the least that git alone would take.

use std::fs;
use std::time::Duration;

use anyhow::Result;

use crate::measure::{self, Place, RALPH};
use crate::{lists, repository};

/// The first two turns are left out, since they hold `local` CI's first checkout.
const SKIPPED: u32 = 2;
const EDIT: &str = "echo $$ >> 0/0";
const REMOTE: &str = "git clone -q --bare . ../remote && git remote add origin ../remote \
    && git switch -qc work && git push -qu origin work";

pub fn report() -> Result<()> {
    for (files, turns) in [(10_000, 21), (100_000, 7)] {
        let place = repository::with_files(files, 1)?;
        let show = |name: &str, time: Duration, floor_name: &str, floor: Duration| {
            let ratio = time.div_duration_f64(floor);
            println!(
                "{files:>7} files, {name:<22}{time:>9.1?}  {ratio:.1} times {floor_name}, which takes {floor:.1?}"
            );
        };

        let status = median(turns, |_| place.shell("exec git status"))?;
        let options = ["Work", "--check=true", "--no-ci"];
        let turn = per_turn(&place, turns, &options, "working")?;
        show("a turn with a check", turn, "git status", status);

        let list = lists::checklist(SKIPPED + turns + 1);
        fs::write(place.root().join("project/tasks.md"), list)?;
        place.shell(REMOTE)?;
        let bare = format!("{EDIT} && git add -A && git commit -qm Work && git push -q");
        let bare = median(turns, |_| place.shell(&bare))?;
        let options = ["--tasks=tasks.md", "--check=true", "--ci-provider=local"];
        let task = per_turn(&place, turns, &options, "<promise>DONE</promise>")?;
        show("a task with local CI", task, "add, commit and push", bare);
    }
    Ok(())
}

fn median(runs: u32, run: impl Fn(u32) -> Result<Duration>) -> Result<Duration> {
    let mut times = (0..runs).map(run).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2])
}

/// The median time from the start of one turn to that of the next, with an agent that edits one file.
fn per_turn(place: &Place, turns: u32, options: &[&str], reply: &str) -> Result<Duration> {
    let reply = lists::claude_reply(reply);
    place.install_claude(&format!(
        "echo > ../turn-$RALPH_ITERATION; {EDIT}; echo '{reply}'"
    ))?;
    let mut ralph = place.command(RALPH);
    ralph.args(["run", "--agent=claude"]).args(options);
    measure::run(ralph.arg(format!("--max-iterations={}", SKIPPED + turns + 1)))?;
    median(turns, |number| {
        let turn = SKIPPED + 1 + number;
        place.time_between(&format!("turn-{turn}"), &format!("turn-{}", turn + 1))
    })
}
