//! Reads which issue a user has named. An address is only compared with the project's, and nothing is sent to it.

use std::str::FromStr;

use super::remote_url::RemoteUrl;

/// An issue, by its number or by the address of its page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueReference {
    pub(super) number: u64,
    /// The project that an address names.
    pub(super) project: Option<RemoteUrl>,
}

impl FromStr for IssueReference {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let reference = match text.trim_start_matches('#').parse() {
            Ok(number) => Some(Self {
                number,
                project: None,
            }),
            Err(_) => Self::of_address(text),
        };
        reference
            .filter(|it| it.number > 0)
            .ok_or("give an issue's number, or the address of its page")
    }
}

impl IssueReference {
    fn of_address(address: &str) -> Option<Self> {
        let page = address.split(['?', '#']).next()?.trim_end_matches('/');
        let (rest, number) = page.rsplit_once('/')?;
        let project = ["/-/issues", "/-/work_items", "/issues"]
            .iter()
            .find_map(|end| rest.strip_suffix(end))?;
        Some(Self {
            number: number.parse().ok()?,
            project: Some(RemoteUrl::parse(project).filter(|url| !url.is_ssh)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_number_or_an_address() {
        for (text, project) in [
            ("12", None),
            ("#12", None),
            (
                "https://github.com/acme/app/issues/12#issuecomment-3",
                Some("acme/app"),
            ),
            ("https://gitlab.com/a/b/c/-/issues/12/?x=1", Some("a/b/c")),
            ("https://gitlab.com/a/b/-/work_items/12", Some("a/b")),
        ] {
            let found: IssueReference = text.parse().unwrap();
            let path = found.project.as_ref().map(|it| it.path.as_str());
            assert_eq!((found.number, path), (12, project), "{text}");
        }
        for text in [
            "",
            "0",
            "-1",
            "twelve",
            "https://github.com/acme/app/pull/12",
            "acme/app/issues/12",
        ] {
            assert!(text.parse::<IssueReference>().is_err(), "{text}");
        }
    }
}
