//! A length of time as people write it: `90s`, `10m`, `1h30m`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MAX_SPAN: Duration = Duration::from_secs(365 * 24 * 3600);

/// A duration that is read, stored and shown in that form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes * 60)
    }

    /// A measured time, cut to what a person cares to read.
    pub fn rounded(measured: Duration) -> Self {
        match measured.as_secs() {
            0 => Self(Duration::from_millis(
                measured.subsec_millis().max(1).into(),
            )),
            seconds => Self::seconds(seconds),
        }
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let signed = text
            .trim()
            .to_lowercase()
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(days));
        match signed
            .ok()
            .and_then(|signed| Duration::try_from(signed).ok())
        {
            Some(duration) if !duration.is_zero() && duration <= MAX_SPAN => Ok(Self(duration)),
            _ => Err(format!(
                "`{text}` is not a length of time up to a year; write it like 90s, 10m or 1h30m"
            )),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:#}",
            jiff::SignedDuration::try_from(self.0).unwrap_or(jiff::SignedDuration::MAX)
        )
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    /// Reads any span that was stored, even one that no person may give.
    fn try_from(text: String) -> Result<Self, String> {
        match text.parse::<jiff::SignedDuration>() {
            Ok(stored) => Ok(Self(stored.unsigned_abs())),
            Err(_) => text.parse(),
        }
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}
