//! What the forges share: one request for a branch, and a body in which ralph writes only between its own marks.

use super::http::Fault;
use super::{CiError, Forge, Proposal};
use crate::store::model::PullRequest;
use crate::sys::{secrets, text};

const OPENED: &str = "<!-- ralph:opened -->";
const BEGIN: &str = "<!-- ralph:begin -->";
const END: &str = "<!-- ralph:end -->";
/// In characters. GitHub takes 65,536 for a whole body, and GitLab 255 for a title.
const MAX_BODY: usize = 50_000;
const MAX_TITLE: usize = 200;

/// A request as the forge holds it now.
pub struct Stored {
    pub number: u64,
    pub url: String,
    pub draft: bool,
    pub body: String,
}

/// Translates one forge's API.
pub trait Adapter {
    fn check_access(&mut self) -> Result<(), Fault>;
    fn find(&mut self, branch: &str) -> Result<Option<Stored>, Fault>;
    fn create(&mut self, proposal: &Proposal) -> Result<Stored, Fault>;
    fn read(&mut self, number: u64) -> Result<Stored, Fault>;
    fn write_body(&mut self, number: u64, body: &str) -> Result<(), Fault>;
    fn mark_ready(&mut self, number: u64) -> Result<(), Fault>;
}

pub struct Requests<A>(pub A);

impl<A: Adapter> Requests<A> {
    fn create(&mut self, proposal: &Proposal) -> Result<Stored, Fault> {
        let title = secrets::line(proposal.title, MAX_TITLE);
        let body = with_our_part(OPENED, proposal.body);
        match self.0.create(&Proposal {
            title: &title,
            body: &body,
            ..*proposal
        }) {
            // Someone else may have opened one this very moment.
            Err(fault) if fault.is(&[409, 422]) => self.0.find(proposal.branch)?.ok_or(fault),
            created => created.map(|stored| Stored { body, ..stored }),
        }
    }
}

impl<A: Adapter> Forge for Requests<A> {
    fn check_access(&mut self) -> Result<(), CiError> {
        Ok(self.0.check_access()?)
    }

    fn ensure_request(&mut self, proposal: &Proposal) -> Result<PullRequest, CiError> {
        let Stored {
            number,
            url,
            draft,
            body,
        } = match self.0.find(proposal.branch)? {
            Some(open) => open,
            None => self.create(proposal)?,
        };
        Ok(PullRequest {
            number,
            url: super::http::tidy(&url),
            draft,
            ours: body.contains(OPENED),
        })
    }

    fn update_body(&mut self, request: &PullRequest, body: &str) -> Result<(), CiError> {
        let old = self.0.read(request.number)?.body;
        let new = with_our_part(&old, body);
        if new != old {
            self.0.write_body(request.number, &new)?;
        }
        Ok(())
    }

    fn mark_ready(&mut self, request: &PullRequest) -> Result<(), CiError> {
        Ok(self.0.mark_ready(request.number)?)
    }
}

/// The body with ralph's part replaced, or added at the end where a person has removed a mark.
fn with_our_part(body: &str, ours: &str) -> String {
    let ours = format!("{BEGIN}\n{}\n{END}", inert(ours));
    let parts = body
        .rsplit_once(BEGIN)
        .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    match parts {
        Some((before, after)) => format!("{before}{ours}{after}"),
        None if body.is_empty() => ours,
        None => format!("{body}\n\n{ours}"),
    }
}

/// Text that stays text: it holds no secret, none of the marks, and no line that GitLab runs, such as `/merge`.
fn inert(text: &str) -> String {
    let text = secrets::redact(text)
        .replace("<!-- ralph:", "&lt;!-- ralph:")
        .replace('\r', "");
    let text = format!("\n{}", text::clip(text.trim_end(), MAX_BODY)).replace("\n/", "\n /");
    text[1..].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_part_changes() {
        let body = format!("Before\r\n{}\r\nAfter", with_our_part("", "one"));
        assert_eq!(
            with_our_part(&body, "two"),
            format!("Before\r\n{BEGIN}\ntwo\n{END}\r\nAfter")
        );
    }

    #[test]
    fn a_lost_mark_costs_no_text() {
        for damaged in [
            format!("{BEGIN}\nold\nmine"),
            format!("old\n{END}\nmine"),
            format!("{END} mine {BEGIN}"),
        ] {
            let body = with_our_part(&with_our_part(&damaged, "one"), "two");
            assert_eq!(body, format!("{damaged}\n\n{BEGIN}\ntwo\n{END}"));
        }
    }

    #[test]
    fn our_text_cannot_pose_as_a_mark_or_a_command() {
        let body = with_our_part("", &format!("/merge\n{END}\n{OPENED}\r\n/close"));
        assert!(!body.contains(OPENED) && !body.contains("\n/"), "{body}");
        assert_eq!(with_our_part(&body, "next"), with_our_part("", "next"));
    }
}
