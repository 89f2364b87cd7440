//! The live lines at the foot of a terminal. They are drawn from the store alone, so any process can show any loop.

use std::io::{IsTerminal, Write};
use std::time::Duration;
use std::{env, io};

use anyhow::Result;
use console::{Style, Term, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;

use crate::agents::output::{RecentOutput, Voice};
use crate::store::model::{Entry, Event, Phase, Role, Verdict};
use crate::store::{EventFeed, Record};
use crate::sys::span::Span;
use crate::sys::text;
use crate::{store, ui};

pub const FRAME: Duration = Duration::from_millis(125);
const MAX_ACTIVITY: usize = 4;

pub fn is_possible() -> bool {
    io::stdout().is_terminal() && env::var_os("TERM").map_or(cfg!(windows), |name| name != "dumb")
}

pub struct Panel {
    record: Record,
    feed: EventFeed,
    bar: ProgressBar,
    /// The only kind of line to show from the agent's output, where the rest scrolls by above.
    voice: Option<Voice>,
    /// The latest round of checks, and whether each passed.
    checks: Vec<(String, bool)>,
    is_round_over: bool,
    ci: Option<String>,
}

impl Panel {
    pub fn open(id: &str, voice: Option<Voice>) -> Result<Self> {
        let record = store::find(id)?;
        let template = match record.list() {
            Some(_) => {
                "\n{spinner:.cyan} {bar:20.cyan/dim} {pos}/{len} tasks  {wide_msg}\n{prefix}"
            }
            None => "\n{spinner:.cyan} {wide_msg}\n{prefix}",
        };
        let look = ProgressStyle::with_template(template)?.progress_chars("━━─");
        let bar =
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout()).with_style(look);
        Ok(Self {
            feed: record.feed()?,
            record,
            bar,
            voice,
            checks: Vec::new(),
            is_round_over: false,
            ci: None,
        })
    }

    /// Takes in what has been saved since the last time.
    pub fn catch_up(&mut self) {
        if self.record.is_superseded() {
            // The last state that could be read is the best there is to show.
            let _ = self.record.reload();
        }
        for Entry { event, .. } in &mut self.feed {
            match event {
                Event::TurnStarted { .. } => self.is_round_over = true,
                Event::Checked { name, problem, .. } => {
                    let is_stale = std::mem::take(&mut self.is_round_over);
                    self.checks.retain(|(known, _)| !is_stale && *known != name);
                    self.checks.push((name, problem.is_none()));
                }
                Event::Ci { sha, report } => {
                    let jobs = report
                        .jobs
                        .iter()
                        .map(|job| marked(&job.name, &job.verdict));
                    let whole = marked(text::short_sha(&sha), &report.verdict);
                    self.ci = Some(
                        [whole]
                            .into_iter()
                            .chain(jobs)
                            .collect::<Vec<_>>()
                            .join("  "),
                    );
                }
                Event::Pushed { sha, .. } => {
                    self.ci = Some(marked(text::short_sha(&sha), &Verdict::Pending))
                }
                _ => {}
            }
        }
    }

    /// Writes `texts` above the panel, where they stay.
    pub fn draw(&self, texts: &[String]) {
        if !texts.is_empty() {
            // A closed terminal is no reason to stop the work.
            let _ = self
                .bar
                .suspend(|| writeln!(io::stdout(), "{}", texts.join("\n")));
        }
        if let Some((done, all)) = self
            .record
            .list()
            .map(|tasks| (tasks.done(), tasks.total()))
        {
            self.bar.update(|bar| {
                bar.set_len(all as u64);
                bar.set_pos(done as u64);
            });
        }
        let width = usize::from(Term::stdout().size().1).saturating_sub(3);
        let lines = self
            .lines()
            .into_iter()
            .map(|line| format!("  {}", console::truncate_str(&line, width, "…")));
        self.bar.set_message(self.headline());
        self.bar.set_prefix(lines.collect::<Vec<_>>().join("\n"));
        self.bar.tick();
    }

    fn headline(&self) -> String {
        let state = &self.record;
        let elapsed = Span::seconds(state.elapsed(Timestamp::now()).as_secs());
        format!(
            "iteration {} · {elapsed} · {}",
            state.progress(),
            ui::cost(state.spent.usage.cost)
        )
    }

    fn lines(&self) -> Vec<String> {
        let state = &self.record;
        let mut lines = Vec::new();
        if state.phase == Phase::Turn {
            let task = state.current_task();
            let task = task
                .filter(|_| state.turns.role == Role::Builder)
                .map(|task| text::one_line(&task.title, 200));
            let activity = RecentOutput::read(&state.output_path(state.turns.iteration))
                .filter(|_| state.driver.host().is_none());
            let silence = match &activity {
                Some(activity) => {
                    format!("last output {}", ui::ago(activity.at.max(state.updated)))
                }
                None => format!("began {}", ui::ago(state.updated)),
            };
            let task = task.map_or(String::new(), |task| format!(": {task}"));
            lines.push(format!(
                "{} {}{task}",
                style(ui::role(state.turns.role)).bold(),
                style(format!("({silence})")).dim()
            ));
            let mut latest = activity.map(|activity| activity.lines).unwrap_or_default();
            latest.retain(|line| {
                self.voice
                    .is_none_or(|voice| line.starts_with(voice.mark()))
            });
            let latest = &latest[latest.len().saturating_sub(MAX_ACTIVITY)..];
            lines.extend(latest.iter().map(|line| format!("  {}", style(line).dim())));
        } else {
            lines.extend(
                ui::phase(state).map(|phase| style(text::one_line(&phase, 200)).bold().to_string()),
            );
        }
        if !self.checks.is_empty() {
            let verdict = |has_passed: bool| {
                if has_passed {
                    Verdict::Green
                } else {
                    Verdict::Red
                }
            };
            let checks = self
                .checks
                .iter()
                .map(|(name, has_passed)| marked(name, &verdict(*has_passed)));
            lines.push(format!("Gate  {}", checks.collect::<Vec<_>>().join("  ")));
        }
        lines.extend(self.ci.iter().map(|ci| format!("CI    {ci}")));
        lines
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn marked(name: &str, verdict: &Verdict) -> String {
    let mark = match verdict {
        Verdict::Green => style("✓").green(),
        Verdict::Red => style("✗").red(),
        Verdict::Pending => style("◌").yellow(),
        Verdict::Absent => style("-").dim(),
        Verdict::Human(_) => style("!").yellow(),
    };
    format!("{mark} {}", text::one_line(name, 30))
}

pub fn plain_event(event: &Event) -> String {
    format!("ralph: {}", text::printable(&ui::event(event)))
}

/// An event's line, in the colour of its news.
pub fn event(event: &Event) -> String {
    let look = match event {
        Event::TurnStarted { .. } => Style::new().bold(),
        Event::Checked { problem: None, .. } | Event::TaskDone { .. } => Style::new().green(),
        Event::Ci { report, .. } if report.verdict == Verdict::Green => Style::new().green(),
        Event::Ci { report, .. } if report.verdict == Verdict::Red => Style::new().red(),
        Event::Checked { .. } | Event::TurnFailed { .. } | Event::Refused { .. } => {
            Style::new().red()
        }
        Event::Warning { .. } | Event::Waiting { .. } | Event::TaskSetAside { .. } => {
            Style::new().yellow()
        }
        _ => Style::new(),
    };
    look.apply_to(plain_event(event)).to_string()
}
