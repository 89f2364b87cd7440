//! Absolute HTTP addresses.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::Uri;

/// An `http` or `https` address without a user or password. It has no `Display`, as a presigned one is a secret.
#[derive(Clone, Debug)]
pub struct Url {
    text: String,
    uri: Uri,
    host: String,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok()?;
        let authority = uri.authority()?;
        let host = authority.host().to_lowercase();
        let has_bad_port = authority.as_str().len() > host.len() && authority.port_u16().is_none();
        let is_plain = !host.is_empty() && !has_bad_port && !authority.as_str().contains('@');
        (is_plain && matches!(uri.scheme_str()?, "http" | "https")).then(|| Self {
            text: text.into(),
            uri,
            host,
        })
    }

    /// Where a `Location` or `Link` header of this address leads.
    pub fn join(&self, reference: &str) -> Option<Self> {
        let (scheme, authority, path) = (self.scheme(), self.uri.authority()?, self.path());
        Self::parse(&match reference.as_bytes() {
            [b'/', b'/', ..] => format!("{scheme}:{reference}"),
            [b'/', ..] => format!("{scheme}://{authority}{reference}"),
            [b'?', ..] => format!("{scheme}://{authority}{path}{reference}"),
            _ => reference.to_owned(),
        })
    }

    pub fn has_origin_of(&self, other: &Self) -> bool {
        (self.scheme(), self.host(), self.port()) == (other.scheme(), other.host(), other.port())
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn scheme(&self) -> &str {
        self.uri.scheme_str().unwrap_or_default()
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port, unless it is the scheme's usual one.
    pub fn port(&self) -> Option<u16> {
        self.uri
            .port_u16()
            .filter(|&port| !matches!((self.scheme(), port), ("http", 80) | ("https", 443)))
    }

    pub fn path(&self) -> &str {
        self.uri.path()
    }
}

/// Text as one segment of a path, or one value of a query.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Text as a path, whose slashes stay.
pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_scheme_host_and_port() {
        let api = Url::parse("https://ci.example/api?page=1").unwrap();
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
        ] {
            assert!(!stays(other), "{other}");
        }
    }
}
