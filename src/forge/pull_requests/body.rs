//! Edits a pull request's body, in which ralph writes only between its own marks.

use crate::sys::{secrets, text};

/// The mark of a request that ralph opened.
pub const OPENED: &str = "<!-- ralph:opened -->";
const BEGIN: &str = "<!-- ralph:begin -->";
const END: &str = "<!-- ralph:end -->";
/// The limit on ralph's part. GitHub takes 65,536 characters for a whole body.
const MAX_BODY_CHARS: usize = 50_000;

/// The body with ralph's part replaced, or added at the end where a person has removed a mark.
pub fn with_our_part(body: &str, ours: &str) -> String {
    let ours = format!("{BEGIN}\n{}\n{END}", defuse(ours));
    let parts = body
        .rsplit_once(BEGIN)
        .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    match parts {
        Some((before, after)) => format!("{before}{ours}{after}"),
        None if body.is_empty() => ours,
        None => format!("{body}\n\n{ours}"),
    }
}

/// Makes text stay text: it then holds no secret, none of the marks, and no line that GitLab runs, such as `/merge`.
pub fn defuse(text: &str) -> String {
    let text = secrets::redact(text)
        .replace("<!-- ralph:", "&lt;!-- ralph:")
        .replace('\r', "");
    let text = format!("\n{}", text::clip(text.trim_end(), MAX_BODY_CHARS)).replace("\n/", "\n /");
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
