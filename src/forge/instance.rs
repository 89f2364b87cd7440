//! One server of a vendor, such as github.com or a company's own GitLab.

use super::http::HttpUrl;

/// The variable that names the CI provider's API, whatever host the remote is on.
pub const CI_URL_VARIABLE: &str = "RALPH_CI_URL";

/// One server of a vendor.
#[derive(Clone)]
pub struct Instance {
    /// The address of its API.
    pub base: HttpUrl,
    /// Its host as people and git remotes name it.
    pub host: String,
    pub named_by: AddressOrigin,
}

/// Where the address of an instance came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressOrigin {
    Variable(&'static str),
    Settings,
    /// The settings of the vendor's CLI, or else the vendor's public address.
    Default,
}

impl AddressOrigin {
    /// The place where a person can correct the address.
    pub fn description(self) -> &'static str {
        match self {
            Self::Variable(name) => name,
            Self::Settings => "url under [ci] in your own settings",
            Self::Default => "the host in the vendor's CLI settings",
        }
    }
}

/// Reads an API's address as a person wrote it: the scheme is optional, and so is the API's version at the end.
pub fn parse_address(address: &str) -> Option<HttpUrl> {
    // With one slash it is a mistyped scheme, which must not be taken for a host.
    let scheme = if address.contains(":/") {
        ""
    } else {
        "https://"
    };
    let address = address.trim_end_matches('/');
    let address = ["/api/v2", "/api/v4"]
        .iter()
        .find_map(|end| address.strip_suffix(end))
        .unwrap_or(address);
    HttpUrl::parse(&format!("{scheme}{address}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_address_names_no_host() {
        for address in [
            "/api",
            "https:/git.corp",
            "https:///git.corp",
            r"git.corp\x",
            "me@git.corp",
            "https://",
        ] {
            assert!(parse_address(address).is_none(), "{address}");
        }
    }
}
