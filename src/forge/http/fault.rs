//! Sorts failed requests into those worth another try and those that need a person.

use std::io::Read;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use ureq::Body;
use ureq::http::{HeaderMap, Response};

use super::header;
use crate::forge::CiError;
use crate::sys::{secrets, text};

/// A failed request. It keeps the status, since some have a meaning of their own for the caller.
#[derive(Debug)]
pub struct Fault {
    pub status: Option<u16>,
    pub error: CiError,
}

impl From<Fault> for CiError {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

impl From<CiError> for Fault {
    fn from(error: CiError) -> Self {
        Self {
            status: None,
            error,
        }
    }
}

impl Fault {
    pub fn transient(message: String) -> Self {
        CiError::Transient {
            message: tidy(&message),
            retry_after: None,
        }
        .into()
    }

    pub fn human(message: String) -> Self {
        CiError::Human(tidy(&message)).into()
    }

    /// Whether the service refused with one of these statuses. Throttling is no refusal, whatever its status.
    pub fn is(&self, statuses: &[u16]) -> bool {
        matches!(self.error, CiError::Human(_))
            && self.status.is_some_and(|status| statuses.contains(&status))
    }

    pub(super) fn of_connection(host: &str, error: &ureq::Error) -> Self {
        let tls = match error {
            ureq::Error::Rustls(error) => Some(error),
            ureq::Error::Io(error) => error.get_ref().and_then(|cause| cause.downcast_ref()),
            _ => None,
        };
        match (error, tls) {
            (_, Some(error @ rustls::Error::InvalidCertificate(_))) => Self::human(format!(
                "cannot trust {host} ({error}); add its certificate authority to your system's store"
            )),
            (ureq::Error::Timeout(_), _) => {
                Self::transient(format!("{host} did not answer in time"))
            }
            _ => Self::transient(format!("cannot reach {host}: {error}")),
        }
    }

    /// `asked` names the request, and `token` where its token came from.
    pub(super) fn of_answer(
        service: &str,
        asked: &str,
        token: &str,
        answer: Response<Body>,
    ) -> Self {
        let (head, body) = answer.into_parts();
        let (status, said) = (head.status.as_u16(), explanation(body));
        let said = if said.is_empty() {
            said
        } else {
            format!(" ({})", text::clip(&tidy(&said), 300))
        };
        let answered = format!("{service} answered {status}{said} to {asked}");
        let is_spent = header(&head.headers, "x-ratelimit-remaining") == Some("0");
        let is_slowed =
            head.headers.contains_key("retry-after") || said.to_lowercase().contains("rate limit");
        let error = match status {
            403 | 429 if status == 429 || is_spent || is_slowed => {
                // GitHub asks for a minute's pause when it names none.
                let pause = retry_after(&head.headers)
                    .or_else(|| reset(&head.headers, status == 429 || is_spent));
                let retry_after = pause.or((status == 403).then_some(Duration::from_secs(60)));
                CiError::Transient {
                    message: answered,
                    retry_after,
                }
            }
            408 | 500.. => CiError::Transient {
                message: answered,
                retry_after: retry_after(&head.headers),
            },
            401 => CiError::Human(format!("{answered}; renew the token from {token}")),
            403 => CiError::Human(format!(
                "{answered}; give the token from {token} the right to do this"
            )),
            404 => CiError::Human(format!(
                "{answered}; check project under [ci] in ralph.toml, and that the token from {token} can see it"
            )),
            _ => CiError::Human(answered),
        };
        Self {
            status: Some(status),
            error,
        }
    }
}

pub trait Tolerate<T> {
    /// `None` where the service refused with one of these statuses.
    fn tolerate(self, statuses: &[u16]) -> Result<Option<T>, Fault>;
}

impl<T> Tolerate<T> for Result<T, Fault> {
    fn tolerate(self, statuses: &[u16]) -> Result<Option<T>, Fault> {
        self.map(Some).or_else(|fault| {
            if fault.is(statuses) {
                Ok(None)
            } else {
                Err(fault)
            }
        })
    }
}

/// A service's words, fit for one line of a terminal, a log or a prompt.
pub fn tidy(words: &str) -> String {
    secrets::line(words, 600)
}

/// The messages in an error's body, in whichever of the services' shapes. An HTML page has none.
fn explanation(body: Body) -> String {
    fn collect(value: &Value, found: &mut Vec<String>) {
        match value {
            Value::String(message) => found.push(message.clone()),
            Value::Array(values) => values.iter().for_each(|value| collect(value, found)),
            Value::Object(fields) => {
                let is_noise =
                    |key: &str| ["documentation_url", "status", "resource", "id"].contains(&key);
                fields
                    .iter()
                    .filter(|(key, _)| !is_noise(key))
                    .for_each(|(_, value)| collect(value, found));
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    collect(
        &serde_json::from_reader(body.into_reader().take(64 << 10)).unwrap_or_default(),
        &mut found,
    );
    found.join(": ")
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = header(headers, "retry-after")?;
    let date = || {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(value)
            .ok()
            .map(until)
    };
    value.parse().ok().map(Duration::from_secs).or_else(date)
}

/// When a spent quota is renewed: a time on GitHub and GitLab, a number of seconds on CircleCI.
fn reset(headers: &HeaderMap, is_spent: bool) -> Option<Duration> {
    const EARLIEST_TIME: u32 = 1_000_000_000;
    let value = header(headers, "x-ratelimit-reset").or_else(|| header(headers, "ratelimit-reset"));
    match value.filter(|_| is_spent)?.parse().ok()? {
        time @ EARLIEST_TIME.. => Timestamp::from_second(time.into()).ok().map(until),
        seconds => Some(Duration::from_secs(seconds.into())),
    }
}

fn until(time: Timestamp) -> Duration {
    Timestamp::now()
        .duration_until(time)
        .try_into()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(status: u16, headers: &[(&str, &str)], body: &str) -> CiError {
        let head = headers
            .iter()
            .fold(Response::builder(), |head, (name, value)| {
                head.header(*name, *value)
            });
        let answer = head
            .status(status)
            .body(Body::builder().data(body))
            .unwrap();
        Fault::of_answer("CI", "GET /x", "CI_TOKEN", answer).error
    }

    fn pause(status: u16, headers: &[(&str, &str)], body: &str) -> Option<u64> {
        match error(status, headers, body) {
            CiError::Transient { retry_after, .. } => retry_after.map(|pause| pause.as_secs()),
            CiError::Human(message) => panic!("{message}"),
        }
    }

    #[test]
    fn every_form_of_throttling_gives_its_pause() {
        let in_an_hour = (Timestamp::now().as_second() + 3600).to_string();
        let spent = [
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", &in_an_hour),
        ];
        assert!((3000..=3600).contains(&pause(403, &spent, "").unwrap()));
        assert_eq!(
            pause(
                403,
                &[spent[1]],
                r#"{"message":"You hit a secondary rate limit"}"#
            ),
            Some(60)
        );
        assert_eq!(pause(429, &[("retry-after", "7"), spent[1]], ""), Some(7));
        assert_eq!(pause(429, &[("ratelimit-reset", "12")], ""), Some(12));
        assert_eq!(
            pause(503, &[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")], ""),
            Some(0)
        );
        assert_eq!(pause(502, &[("retry-after", "soon")], "<html>"), None);
    }

    #[test]
    fn every_shape_of_error_is_quoted() {
        for body in [
            r#"{"message":"no way"}"#,
            r#"{"message":["no way"]}"#,
            r#"{"message":{"base":["no\u001b[31m\nway"]}}"#,
            r#"{"errors":[{"resource":"PullRequest","message":"no way"}],"status":"422"}"#,
        ] {
            assert_eq!(
                error(422, &[], body),
                CiError::Human("CI answered 422 (no way) to GET /x".into())
            );
        }
    }
}
