//! Reads what a response's headers say about further pages and about when to ask again.

use std::time::Duration;

use jiff::Timestamp;
use ureq::http::HeaderMap;

/// What follows one page of a list.
#[derive(Clone)]
pub enum NextPage {
    None,
    /// The page at this reference.
    Link(String),
    /// A page that the service gives no link to.
    Unlinked,
}

/// The trimmed value of a header. An empty one counts as absent.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    match headers.get(name)?.to_str().ok()?.trim() {
        "" => None,
        value => Some(value),
    }
}

pub fn next_page(headers: &HeaderMap) -> NextPage {
    for value in headers.get_all("link") {
        for link in value.to_str().unwrap_or_default().split('<') {
            if let Some((reference, parameters)) = link.split_once('>')
                && parameters.replace('"', "").contains("rel=next")
            {
                return match reference {
                    "" => NextPage::Unlinked,
                    reference => NextPage::Link(reference.to_owned()),
                };
            }
        }
    }
    match header(headers, "x-next-page") {
        Some(_) => NextPage::Unlinked,
        None => NextPage::None,
    }
}

/// The pause that `Retry-After` asks for, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = header(headers, "retry-after")?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value);
    date.ok().map(time_until)
}

/// How long until a quota is renewed. GitHub and GitLab give a time, and CircleCI a number of seconds.
pub fn quota_reset(headers: &HeaderMap) -> Option<Duration> {
    const EARLIEST_TIME: u32 = 1_000_000_000;
    let value =
        header(headers, "x-ratelimit-reset").or_else(|| header(headers, "ratelimit-reset"))?;
    match value.parse().ok()? {
        time @ EARLIEST_TIME.. => Timestamp::from_second(time.into()).ok().map(time_until),
        seconds => Some(Duration::from_secs(seconds.into())),
    }
}

fn time_until(time: Timestamp) -> Duration {
    Timestamp::now()
        .duration_until(time)
        .try_into()
        .unwrap_or_default()
}
