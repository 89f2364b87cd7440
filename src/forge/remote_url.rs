//! Reads the host and the project's path from a git remote's URL.

/// The host and path in a git remote's URL. Any user name and password are left behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteUrl {
    /// The host in lower case, without user or port.
    pub host: String,
    /// The project's path, such as `acme/team/app`.
    pub path: String,
    /// Whether git connects by SSH, where the host may be an alias from the user's SSH settings.
    pub is_ssh: bool,
}

impl RemoteUrl {
    /// Reads a remote's URL. Gives `None` for a remote on this machine's own disk.
    ///
    /// The `url` crate cannot do this, since git's `host:path` form is no URL.
    pub fn parse(url: &str) -> Option<Self> {
        let url = url.trim();
        match url.split_once("://") {
            Some(("file", _)) => None,
            Some((scheme, rest)) => {
                let (authority, path) = rest.split_once('/')?;
                Self::new(authority, path, scheme.contains("ssh"))
            }
            None => {
                let (authority, path) = url.split_once(':')?;
                let is_drive = authority.len() == 1;
                if is_drive || authority.contains(['/', '\\']) {
                    return None;
                }
                Self::new(authority, path, true)
            }
        }
    }

    fn new(authority: &str, path: &str, is_ssh: bool) -> Option<Self> {
        let address = authority.rsplit('@').next()?;
        let host = match address.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => host,
            _ => address,
        };
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        if host.is_empty() || path.is_empty() {
            return None;
        }
        Some(Self {
            host: host.to_lowercase(),
            path: path.into(),
            is_ssh,
        })
    }

    /// Whether it names this project. Forges ignore the case of a name.
    pub fn has_path(&self, path: &str) -> bool {
        self.path.eq_ignore_ascii_case(path)
    }

    /// Whether the remote is on `host`, or on one of the names that the services keep for SSH over port 443.
    pub fn is_on(&self, host: &str) -> bool {
        self.host
            .strip_suffix(host)
            .is_some_and(|prefix| ["", "www.", "ssh.", "altssh."].contains(&prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_url() {
        for (url, host, path) in [
            (
                "git@github.com:acme/my.app.git",
                "github.com",
                "acme/my.app",
            ),
            ("GitHub.com:acme/app", "github.com", "acme/app"),
            (
                "ssh://git@git.corp:2222/acme/app.git",
                "git.corp",
                "acme/app",
            ),
            (
                "https://user:p@ss@git.corp:8443/acme/app/",
                "git.corp",
                "acme/app",
            ),
            (
                "git@gitlab.com:/acme/team/app.git/",
                "gitlab.com",
                "acme/team/app",
            ),
            (
                "https://github.com@git.corp/acme/app.github",
                "git.corp",
                "acme/app.github",
            ),
            ("http://[::1]/acme/app", "[::1]", "acme/app"),
        ] {
            let remote = RemoteUrl::parse(url).unwrap();
            assert_eq!(
                (remote.host.as_str(), remote.path.as_str()),
                (host, path),
                "{url}"
            );
        }
    }

    #[test]
    fn a_path_is_no_remote() {
        for url in [
            "/srv/app.git",
            "../a:b",
            r"C:\app",
            "C:/app",
            "file:///srv/app",
            "https://host",
            "",
        ] {
            assert_eq!(RemoteUrl::parse(url), None, "{url}");
        }
    }

    #[test]
    fn a_similar_name_is_another_host() {
        let is_on_github = |host: &str| {
            RemoteUrl::parse(&format!("git@{host}:a/b"))
                .unwrap()
                .is_on("github.com")
        };
        assert!(is_on_github("github.com") && is_on_github("ssh.github.com"));
        assert!(!is_on_github("notgithub.com") && !is_on_github("github.com.example"));
    }
}
