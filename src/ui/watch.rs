//! `ralph status --watch`: follows a loop that another process drives.

use std::io;

use anyhow::Result;

use super::panel;
use super::panel::Panel;
use crate::store::Record;
use crate::store::model::Event;
use crate::sys::process;
use crate::sys::process::signals;
use crate::sys::terminal;
use crate::ui;

/// Prints a loop's events until it ends, or until a signal, which leaves the loop alone.
pub fn watch(mut record: Record, as_json: bool) -> Result<()> {
    signals::watch();
    let mut feed = record.feed()?;
    let mut stdout = io::stdout();
    if !as_json {
        feed.by_ref().for_each(drop);
        record.reload()?;
    }
    let was_live = record.is_live();
    if !as_json {
        terminal::write_line(&mut stdout, &super::activity::status(&record))?;
    }
    let mut panel = (!as_json && panel::is_possible())
        .then(|| Panel::open(&record.id, None))
        .transpose()?;
    loop {
        if record.is_superseded() {
            record.reload()?;
        }
        let is_live = record.is_live();
        if !is_live {
            record.catch_up()?;
        }
        let mut lines = Vec::new();
        for entry in &mut feed {
            match entry.event {
                _ if as_json => lines.push(ui::json::event_json(&entry, None)),
                Event::Ended(_) => {}
                event => lines.push(if panel.is_some() {
                    panel::event(&event)
                } else {
                    panel::plain_event(&event)
                }),
            }
        }
        match &mut panel {
            Some(panel) => {
                panel.catch_up();
                panel.draw(&lines);
            }
            None => lines
                .iter()
                .try_for_each(|line| terminal::write_line(&mut stdout, line))?,
        }
        if !is_live {
            break;
        }
        if !process::sleep(panel::FRAME, &|| false) {
            return Ok(());
        }
    }
    drop(panel);
    if was_live && !as_json {
        terminal::write_line(
            &mut stdout,
            &format!(
                "\n{}\n\n{}",
                ui::table::table(record.events_as_seen()),
                ui::ending::ending(&record.as_seen())
            ),
        )?;
    }
    Ok(())
}
