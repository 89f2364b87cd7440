//! Finds the end of a usage limit in a CLI's error message.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use regex::bytes::{Captures, Regex};

use crate::sys::span::Span;

/// A wait: `Please retry in 33.5s`, `Your quota will reset after 2h10m5s`, `try again in 2 days 3 hours`.
const AFTER: &str = r"(?i-u)(?:retry|try again|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+,? ?)+)";
/// A time: `try again at 6:13 AM`, `try again at Dec 27th, 2026 2:01 PM`, `resets 3pm`.
const AT: &str = r"(?i-u)(?:try again|resets?)(?: at)? (?:([a-z]{3} \d+)[a-z]*, (\d{4}) )?(\d\d?)(?::(\d\d))? ?([ap]m)";
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// The reset that a message names. A time of day is read in `zone`, as the CLIs write it in the machine's own.
pub fn named_in(message: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let find = |pattern| Regex::new(pattern).ok()?.captures(message.as_bytes());
    if let Some(found) = find(AFTER) {
        let span: Span = group(&found, 1)?
            .trim_end_matches([',', ' '])
            .parse()
            .ok()?;
        return now.checked_add(span.0).ok();
    }
    let found = find(AT)?;
    let clock = format!(
        "{}:{} {}",
        group(&found, 3)?,
        group(&found, 4).unwrap_or("00"),
        group(&found, 5)?
    );
    let time = Time::strptime("%I:%M %p", clock).ok()?;
    // The seconds are left out, so the limit may last to the end of that minute.
    let on = |date: Date| {
        zone.to_timestamp(date.to_datetime(time))
            .ok()?
            .checked_add(MINUTE)
            .ok()
    };
    if let Some((day, year)) = group(&found, 1).zip(group(&found, 2)) {
        return on(Date::strptime("%b %d %Y", format!("{day} {year}")).ok()?);
    }
    let today = zone.to_datetime(now).date();
    let next = [on(today)?, on(today.tomorrow().ok()?)?]
        .into_iter()
        .find(|time| *time > now)?;
    // A time that has only just passed means a clock that is a little off, and not a wait until tomorrow.
    (next.duration_since(now).unsigned_abs() < DAY - 30 * MINUTE).then_some(next)
}

fn group<'a>(found: &Captures<'a>, number: usize) -> Option<&'a str> {
    str::from_utf8(found.get(number)?.as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_way_to_name_a_reset() {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        let noon_there = "2026-03-01T10:00:00Z".parse().unwrap();
        for (message, wanted) in [
            (
                "Resource exhausted. Please retry in 33.5s.",
                Some("2026-03-01T10:00:33.5Z"),
            ),
            (
                "Your quota will reset after 2h10m5s.",
                Some("2026-03-01T12:10:05Z"),
            ),
            (
                "or try again in 2 days 3 hours 1 minute.",
                Some("2026-03-03T13:01:00Z"),
            ),
            ("or try again at 6:13 PM.", Some("2026-03-01T16:14:00Z")),
            ("or try again at 12:05 AM.", Some("2026-03-01T22:06:00Z")),
            (
                "or try again at Mar 3rd, 2026 2:01 PM.",
                Some("2026-03-03T12:02:00Z"),
            ),
            (
                "You've hit your limit · resets 3pm",
                Some("2026-03-01T13:01:00Z"),
            ),
            ("or try again at 11:55 AM.", None),
            ("or try again at 99:99 PM.", None),
            ("Please try again later.", None),
        ] {
            assert_eq!(
                named_in(message, noon_there, &zone),
                wanted.map(|time| time.parse().unwrap()),
                "{message}"
            );
        }
    }
}
