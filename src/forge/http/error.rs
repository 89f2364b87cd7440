//! Sorts failed requests into those worth another try and those that need a person.

use std::io::Read;
use std::time::Duration;

use serde_json::Value;
use ureq::Body;
use ureq::http::{HeaderMap, Response};

use super::headers::{header, quota_reset, retry_after};
use crate::forge::error::{CiError, clean_line};
use crate::sys::text;

/// A failed request. It keeps the status, since some have a meaning of their own for the caller.
#[derive(Debug)]
pub struct ApiError {
    pub status: Option<u16>,
    pub error: CiError,
}

impl From<ApiError> for CiError {
    fn from(failure: ApiError) -> Self {
        failure.error
    }
}

impl From<CiError> for ApiError {
    fn from(error: CiError) -> Self {
        Self {
            status: None,
            error,
        }
    }
}

impl ApiError {
    /// An error that may be gone on a later try.
    pub fn transient(message: String) -> Self {
        CiError::Transient {
            message: clean_line(&message),
            retry_after: None,
        }
        .into()
    }

    /// An error that needs a person.
    pub fn human(message: String) -> Self {
        CiError::Human(clean_line(&message)).into()
    }

    /// Whether the service refused with one of these statuses. Throttling is no refusal, whatever its status.
    pub fn has_status(&self, statuses: &[u16]) -> bool {
        matches!(self.error, CiError::Human(_))
            && self.status.is_some_and(|status| statuses.contains(&status))
    }

    /// The error for a request that got no whole response.
    pub(super) fn from_connection(host: &str, error: &ureq::Error) -> Self {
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

    /// The error for a response with a failing status. `asked` names the request, and `token` where its token came from.
    pub(super) fn from_response(
        service: &str,
        asked: &str,
        token: &str,
        response: Response<Body>,
    ) -> Self {
        let (head, body) = response.into_parts();
        let status = head.status.as_u16();
        let said = match explanation(body).as_str() {
            "" => String::new(),
            said => format!(" ({})", text::clip(&clean_line(said), 300)),
        };
        let answered = format!("{service} answered {status}{said} to {asked}");
        let is_spent = status == 429 || header(&head.headers, "x-ratelimit-remaining") == Some("0");
        let is_slowed =
            head.headers.contains_key("retry-after") || said.to_lowercase().contains("rate limit");
        let error = match status {
            403 | 429 if is_spent || is_slowed => CiError::Transient {
                message: answered,
                retry_after: throttling_pause(status, &head.headers, is_spent),
            },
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

/// How long to wait after being throttled. `is_spent` says whether the quota is used up.
fn throttling_pause(status: u16, headers: &HeaderMap, is_spent: bool) -> Option<Duration> {
    if let Some(pause) = retry_after(headers) {
        return Some(pause);
    }
    if is_spent && let Some(pause) = quota_reset(headers) {
        return Some(pause);
    }
    // GitHub asks for a minute's pause when it names none.
    (status == 403).then_some(Duration::from_secs(60))
}

/// Lets a caller treat some refusals as an answer.
pub trait AllowStatuses<T> {
    /// Turns a refusal with one of these statuses into `None`.
    fn allow_statuses(self, statuses: &[u16]) -> Result<Option<T>, ApiError>;
}

impl<T> AllowStatuses<T> for Result<T, ApiError> {
    fn allow_statuses(self, statuses: &[u16]) -> Result<Option<T>, ApiError> {
        match self {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.has_status(statuses) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// The messages in an error's body, in whichever of the services' shapes. An HTML page has none.
fn explanation(body: Body) -> String {
    fn collect(value: &Value, found: &mut Vec<String>) {
        match value {
            Value::String(message) => found.push(message.clone()),
            Value::Array(values) => values.iter().for_each(|value| collect(value, found)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    if !["documentation_url", "status", "resource", "id"].contains(&key.as_str()) {
                        collect(value, found);
                    }
                }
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

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn error(status: u16, headers: &[(&str, &str)], body: &str) -> CiError {
        let head = headers
            .iter()
            .fold(Response::builder(), |head, (name, value)| {
                head.header(*name, *value)
            });
        let response = head
            .status(status)
            .body(Body::builder().data(body))
            .unwrap();
        ApiError::from_response("CI", "GET /x", "CI_TOKEN", response).error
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
