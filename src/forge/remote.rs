//! Reads the host and the project's path from a git remote's URL.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    /// In lower case, without user or port.
    pub host: String,
    /// Such as `acme/team/app`.
    pub path: String,
    /// Over SSH, the host may be an alias from the user's SSH settings.
    pub is_ssh: bool,
}

impl Remote {
    /// `None` for a remote on this machine's own disk.
    pub fn parse(url: &str) -> Option<Self> {
        let url = url.trim();
        let (authority, path, is_ssh) = match url.split_once("://") {
            Some(("file", _)) => return None,
            Some((scheme, rest)) => rest
                .split_once('/')
                .map(|(host, path)| (host, path, scheme.contains("ssh")))?,
            None => {
                let (authority, path) = url.split_once(':')?;
                let is_drive = authority.len() == 1;
                (!is_drive && !authority.contains(['/', '\\']))
                    .then_some((authority, path, true))?
            }
        };
        let address = authority.rsplit('@').next()?;
        let host = address
            .rsplit_once(':')
            .filter(|(_, port)| !port.ends_with(']'))
            .map_or(address, |(host, _)| host);
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        (!host.is_empty() && !path.is_empty()).then(|| Self {
            host: host.to_lowercase(),
            path: path.into(),
            is_ssh,
        })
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
            let remote = Remote::parse(url).unwrap();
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
            assert_eq!(Remote::parse(url), None, "{url}");
        }
    }

    #[test]
    fn a_similar_name_is_another_host() {
        let is_on_github = |host: &str| {
            Remote::parse(&format!("git@{host}:a/b"))
                .unwrap()
                .is_on("github.com")
        };
        assert!(is_on_github("github.com") && is_on_github("ssh.github.com"));
        assert!(!is_on_github("notgithub.com") && !is_on_github("github.com.example"));
    }
}
