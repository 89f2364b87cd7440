//! Absolute HTTP addresses.

use std::cell::Cell;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{SyntaxViolation, Url};

/// An `http` or `https` address without a user or password. It has no `Display`, as a presigned one is a secret.
#[derive(Clone, Debug)]
pub struct HttpUrl(Url);

impl HttpUrl {
    /// Reads an absolute address.
    pub fn parse(text: &str) -> Option<Self> {
        Self::resolve(None, text)
    }

    /// The address to which a `Location` or `Link` header of this one leads.
    pub fn join(&self, reference: &str) -> Option<Self> {
        Self::resolve(Some(&self.0), reference)
    }

    /// Parses an address, but refuses one whose host a browser would have to guess, since a token may go there.
    fn resolve(base: Option<&Url>, text: &str) -> Option<Self> {
        let is_doubtful = Cell::new(false);
        let note = |violation| {
            use SyntaxViolation::{
                Backslash, EmbeddedCredentials, ExpectedDoubleSlash, TabOrNewlineIgnored,
            };
            if matches!(
                violation,
                Backslash | EmbeddedCredentials | ExpectedDoubleSlash | TabOrNewlineIgnored
            ) {
                is_doubtful.set(true);
            }
        };
        let options = Url::options()
            .base_url(base)
            .syntax_violation_callback(Some(&note));
        let url = options.parse(text).ok()?;
        if is_doubtful.get() || !matches!(url.scheme(), "http" | "https") {
            return None;
        }
        Some(Self(url))
    }

    /// Whether both have the same scheme, host and port.
    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.0.origin() == other.0.origin()
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The address without a slash at its end, so that a path can follow.
    pub fn as_prefix(&self) -> &str {
        self.as_str().trim_end_matches('/')
    }

    pub fn scheme(&self) -> &str {
        self.0.scheme()
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// The port, unless it is the scheme's usual one.
    pub fn port(&self) -> Option<u16> {
        self.0.port()
    }

    pub fn path(&self) -> &str {
        self.0.path()
    }
}

/// Encodes text as one segment of a path, or one value of a query.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Encodes text as a path, whose slashes stay.
pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_scheme_host_and_port() {
        let api = HttpUrl::parse("https://ci.example/api?page=1").unwrap();
        let stays = |reference: &str| {
            api.join(reference)
                .is_some_and(|url| url.has_origin_of(&api))
        };
        for same in [
            "/other",
            "?page=2",
            "https://CI.example:443/x",
            "//ci.example/x",
        ] {
            assert!(stays(same), "{same}");
        }
        for other in [
            "http://ci.example/",
            "https://ci.example:444/",
            "https://ci.example:99999/",
            "//logs.example/x",
            "https://ci.example.logs.example/",
            "https://ci.example@logs.example/",
            "file:///etc/hosts",
            "https://me:secret@ci.example/",
            r"https://ci.example\@logs.example/",
            r"/\logs.example/",
            "///logs.example/",
            "/\t/logs.example/",
        ] {
            assert!(!stays(other), "{other}");
        }
    }
}
