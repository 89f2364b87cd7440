//! The live lines at the foot of a terminal. They are drawn from the store alone, so any process can show any loop.

use std::io::IsTerminal;
use std::time::Duration;
use std::{env, io};

use anyhow::Result;
use console::{Style, Term, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;

use super::history::History;
use crate::agents::output::{RecentOutput, Voice};
use crate::store::model::{Event, Phase, Role, Verdict};
use crate::store::{EventFeed, Record};
use crate::sys::span::Span;
use crate::sys::terminal;
use crate::sys::text;
use crate::{store, ui};

/// The time between two drawings of the panel.
pub const FRAME: Duration = Duration::from_millis(125);
const MAX_ACTIVITY: usize = 4;

/// Whether stdout is a terminal that can show a panel.
pub fn is_possible() -> bool {
    io::stdout().is_terminal() && env::var_os("TERM").map_or(cfg!(windows), |name| name != "dumb")
}

/// The live lines for one loop.
pub struct Panel {
    record: Record,
    feed: EventFeed,
    bar: ProgressBar,
    /// The only kind of line to show from the agent's output, where the rest scrolls by above.
    voice: Option<Voice>,
    history: History,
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
            history: History::default(),
        })
    }

    /// Takes in what has been saved since the last time.
    pub fn catch_up(&mut self) {
        if self.record.is_superseded() {
            // The last state that could be read is the best there is to show.
            let _ = self.record.reload();
        }
        for entry in &mut self.feed {
            self.history.push(entry);
        }
    }

    /// Writes `texts` above the panel, where they stay.
    pub fn draw(&self, texts: &[String]) {
        if !texts.is_empty() {
            // A closed terminal is no reason to stop the work.
            let _ = self
                .bar
                .suspend(|| terminal::write_line(io::stdout(), &texts.join("\n")));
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
            ui::terms::cost(state.spent.usage.cost)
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
                    format!(
                        "last output {}",
                        ui::terms::ago(activity.at.max(state.updated))
                    )
                }
                None => format!("began {}", ui::terms::ago(state.updated)),
            };
            let task = task.map_or(String::new(), |task| format!(": {task}"));
            lines.push(format!(
                "{} {}{task}",
                style(ui::terms::role(state.turns.role)).bold(),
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
                ui::phase::phase(state)
                    .map(|phase| style(text::one_line(&phase, 200)).bold().to_string()),
            );
        }
        lines.extend(ui::crew::lines(state));
        lines.extend(self.checks_line());
        lines.extend(self.ci_line());
        lines
    }

    fn checks_line(&self) -> Option<String> {
        if self.history.latest_checks.is_empty() {
            return None;
        }
        let mut line = String::from("Checks");
        for (name, has_passed) in &self.history.latest_checks {
            let verdict = if *has_passed {
                Verdict::Green
            } else {
                Verdict::Red
            };
            line += &format!("  {}", marked(name, &verdict));
        }
        Some(line)
    }

    fn ci_line(&self) -> Option<String> {
        let ci = self.history.latest_ci.as_ref()?;
        let mut line = format!("CI      {}", marked(text::short_sha(&ci.sha), &ci.verdict));
        for job in &ci.jobs {
            line += &format!("  {}", marked(&job.name, &job.verdict));
        }
        Some(line)
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// A name with a coloured sign for its verdict.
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

/// An event's line, without colour.
pub fn plain_event(event: &Event) -> String {
    format!("ralph: {}", text::printable(&ui::event::event(event)))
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
