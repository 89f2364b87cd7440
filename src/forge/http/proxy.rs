//! Picks the proxy for an address as curl does. ureq's own choice ignores the scheme, and much of `NO_PROXY`.

use std::net::IpAddr;

use ureq::{Proxy, ProxyProtocol};

use super::url::HttpUrl;
use crate::forge::environment::env_value;
use crate::forge::error::CiError;

/// The proxy through which to reach an address, if any.
pub fn choose(url: &HttpUrl) -> Result<Option<Proxy>, CiError> {
    let either_case = |name: &str| env_value(name).or_else(|| env_value(&name.to_uppercase()));
    let no_proxy = either_case("no_proxy");
    if no_proxy.is_some_and(|list| list.split([',', ' ']).any(|entry| exempts(entry, url))) {
        return Ok(None);
    }
    let names = [&format!("{}_proxy", url.scheme()), "all_proxy"];
    let Some((name, address)) = names
        .iter()
        .find_map(|name| Some((name.to_uppercase(), either_case(name)?)))
    else {
        // Windows keeps its own setting in the registry.
        return Ok(if cfg!(windows) {
            Proxy::try_from_env()
        } else {
            None
        });
    };
    match Proxy::new(&address) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        _ => Err(CiError::Human(format!(
            "{name} must be an HTTP proxy, such as http://proxy.example:3128"
        ))),
    }
}

/// Whether one entry of `NO_PROXY` covers an address.
fn exempts(entry: &str, url: &HttpUrl) -> bool {
    let host = url.host().trim_matches(['[', ']']);
    if let Some((network, bits)) = entry.split_once('/') {
        return is_within(host, network, bits).unwrap_or(false);
    }
    let name = entry.trim_start_matches(['*', '.']).to_lowercase();
    let name = url
        .port()
        .and_then(|port| name.strip_suffix(&format!(":{port}")))
        .unwrap_or(&name);
    entry == "*"
        || host
            .strip_suffix(name)
            .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}

/// Whether a host is in a network, or `None` unless both are IP addresses of one kind.
fn is_within(host: &str, network: &str, bits: &str) -> Option<bool> {
    let shared_bits = match (host.parse().ok()?, network.parse().ok()?) {
        (IpAddr::V4(host), IpAddr::V4(network)) => {
            (host.to_bits() ^ network.to_bits()).leading_zeros()
        }
        (IpAddr::V6(host), IpAddr::V6(network)) => {
            (host.to_bits() ^ network.to_bits()).leading_zeros()
        }
        _ => return None,
    };
    Some(shared_bits >= bits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_names_domains_and_networks() {
        for (entry, url, is_exempt) in [
            ("*", "https://git.corp", true),
            ("corp", "https://git.corp", true),
            (".CORP", "https://git.corp", true),
            ("*.corp", "https://git.corp", true),
            ("git.corp:8443", "https://git.corp:8443", true),
            ("git.corp:8443", "https://git.corp", false),
            ("corp", "https://megacorp", false),
            ("", "https://git.corp", false),
            ("10.0.0.0/8", "https://10.1.2.3", true),
            ("10.0.0.0/16", "https://10.1.2.3", false),
            ("fd00::/8", "https://[fd12::1]", true),
            ("::1", "http://[::1]:81", true),
        ] {
            assert_eq!(
                exempts(entry, &HttpUrl::parse(url).unwrap()),
                is_exempt,
                "{entry} {url}"
            );
        }
    }
}
