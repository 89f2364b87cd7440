//! Decides whether a reply states a promise or only mentions it. A doubtful case never counts.

use std::ops::Range;

use crate::store::model::Doubt;
pub use crate::store::model::Reading;

pub use crate::agents::Extent;

/// How a tag opens and closes.
#[derive(Clone, Copy)]
pub(super) struct TagName {
    open: &'static str,
    close: &'static str,
}

const PROMISE: TagName = TagName {
    open: "<promise>",
    close: "</promise>",
};
pub(super) const VERDICT: TagName = TagName {
    open: "<verdict>",
    close: "</verdict>",
};

const MAX_TAGS: usize = 1000;
const MARKUP: &[char] = &['*', '_', '`', ' ', '\t'];
const FULL_STOPS: &[char] = &['.', '!', '。', '！'];
/// Words that may lead straight into the tag: "Task complete:".
const CLOSING_WORDS: &[&str] = &[
    "done",
    "complete",
    "completed",
    "finished",
    "fixed",
    "resolved",
    "implemented",
    "verified",
    "pass",
    "passes",
    "passed",
    "passing",
    "green",
    "success",
    "successful",
    "successfully",
    "ready",
];
/// Words that turn "done" into "not done" or "when done".
const HEDGES: &[&str] = &[
    "not",
    "no",
    "never",
    "cannot",
    "unable",
    "almost",
    "nearly",
    "partly",
    "partially",
    "half",
    "if",
    "when",
    "once",
    "until",
    "unless",
    "after",
    "before",
    "will",
    "would",
    "should",
    "must",
    "later",
    "example",
    "says",
    "said",
];
/// Ways to take back what was just said.
const RETRACTIONS: &[&str] = &[
    "not yet",
    "not done",
    "not finished",
    "not complete",
    "but ",
    "wait,",
    "actually,",
];

/// Whether a reply, which has no colour codes, states this promise.
pub fn read(reply: &str, promise: &str, extent: Extent) -> Reading {
    read_tag(reply, PROMISE, promise, extent)
}

/// Whether a reply states a tag with this content.
pub(super) fn read_tag(reply: &str, name: TagName, promise: &str, extent: Extent) -> Reading {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
    let wanted = squeeze(promise);
    let mut reading = Reading::Absent;
    let code_blocks = code_blocks(reply);
    // Judging is the slow part, and a claim comes at the end.
    let early = tags(reply, name).count().saturating_sub(MAX_TAGS);
    for (tag, content) in tags(reply, name).skip(early) {
        let this = match content.map(squeeze) {
            Some(content) if content == wanted => {
                let next = code_blocks.partition_point(|block| block.end <= tag.start);
                let block = code_blocks
                    .get(next)
                    .filter(|block| block.contains(&tag.start));
                judge(reply, &tag, block.map(|block| block.start), extent)
            }
            Some(content) if content == crate::store::model::NEEDS_HUMAN => continue,
            _ => Reading::Doubtful(Doubt::Misspelt),
        };
        if this == Reading::Stated {
            return this;
        }
        reading = this;
    }
    reading
}

/// Like [`read`], where any of several promises will do.
pub fn read_any(reply: &str, promises: &[&str], extent: Extent) -> Reading {
    let readings = promises.iter().map(|promise| read(reply, promise, extent));
    // To each promise, the tag of another looks misspelt.
    let rank = |reading: &Reading| {
        (
            *reading != Reading::Stated,
            *reading == Reading::Doubtful(Doubt::Misspelt),
        )
    };
    readings.min_by_key(rank).unwrap_or(Reading::Absent)
}

/// The text with no tag left in it, for a prompt that the agent may echo.
pub fn defuse(text: &str) -> String {
    let opens_tag = |at: usize| {
        [PROMISE, VERDICT]
            .iter()
            .any(|name| prefix_length(&text[at..], name.open).is_some())
    };
    text.char_indices()
        .map(|(at, c)| if c == '<' && opens_tag(at) { '‹' } else { c })
        .collect()
}

/// Each tag of this name, with its content if it is closed.
fn tags(reply: &str, name: TagName) -> impl Iterator<Item = (Range<usize>, Option<&str>)> {
    const MAX_CONTENT: usize = 600;
    reply.match_indices('<').filter_map(move |(start, _)| {
        let inside = start + prefix_length(&reply[start..], name.open)?;
        let nearby = &reply[inside..reply.floor_char_boundary(inside + MAX_CONTENT)];
        let close = nearby
            .match_indices('<')
            .find_map(|(at, _)| Some(at..at + prefix_length(&nearby[at..], name.close)?));
        Some(match close {
            Some(close) => (start..inside + close.end, Some(&nearby[..close.start])),
            None => (start..inside, None),
        })
    })
}

/// The length of `word` at the start of `text`, in any letter case and with any spaces.
fn prefix_length(text: &str, word: &str) -> Option<usize> {
    let mut bytes = text
        .bytes()
        .enumerate()
        .take(word.len() * 4)
        .filter(|(_, byte)| *byte != b' ');
    word.bytes().try_fold(0, |_, wanted| {
        bytes
            .next()
            .filter(|(_, byte)| byte.eq_ignore_ascii_case(&wanted))
            .map(|(at, _)| at + 1)
    })
}

/// Whether a tag with the right content is stated or only mentioned. `fence` is where its code block starts, if any.
fn judge(reply: &str, tag: &Range<usize>, fence: Option<usize>, extent: Extent) -> Reading {
    // Enough to judge by, and it keeps a reply that is full of tags from taking quadratic time.
    const CONTEXT: usize = 2000;
    let before = &reply[reply.ceil_char_boundary(tag.start.saturating_sub(CONTEXT))..tag.start];
    let after = &reply[tag.end..reply.floor_char_boundary(tag.end + CONTEXT)];
    let (above, lead) = before.rsplit_once('\n').unwrap_or(("", before));
    let (trail, below) = after.split_once('\n').unwrap_or((after, ""));
    let ends_reply = reply[tag.end..].chars().all(|c| !c.is_alphanumeric());

    let doubt = if let Some(content_start) = fence {
        let is_alone = reply[content_start..tag.start].trim_start().is_empty();
        let introduction = above
            .trim_end()
            .rsplit_once('\n')
            .map_or("", |(above_fence, _)| above_fence);
        (!is_alone || !ends_reply || announces(introduction)).then_some(Doubt::Quoted)
    } else if lead.trim_start().starts_with('>') || (lead.starts_with("    ") && !ends_reply) {
        Some(Doubt::Quoted)
    } else if !may_precede(lead, above) || !may_follow(trail) || retracts(trail) || retracts(below)
    {
        Some(Doubt::InSentence)
    } else {
        (extent == Extent::WholeTurn && !ends_reply).then_some(Doubt::NotLast)
    };
    doubt.map_or(Reading::Stated, Reading::Doubtful)
}

/// Whether a statement may come after this start of its line, and these lines above.
fn may_precede(lead: &str, above: &str) -> bool {
    let lead = lead.trim_end_matches(MARKUP);
    if lead.chars().all(|c| c == '#') {
        return !announces(above);
    }
    if lead.matches('"').count() % 2 == 1 || lead.matches('“').count() > lead.matches('”').count()
    {
        return false;
    }
    if lead.ends_with(FULL_STOPS) {
        let is_list_number = lead
            .trim()
            .trim_end_matches('.')
            .chars()
            .all(|c| c.is_ascii_digit());
        return !is_list_number
            && !["e.g.", "i.e.", "..."]
                .iter()
                .any(|ending| lead.ends_with(ending));
    }
    let words = last_sentence(lead);
    let ends_on_word = lead
        .trim_end_matches([':', ',', '-', '–', '—', '*', '_', ' '])
        .ends_with(char::is_alphabetic);
    let closes = ends_on_word
        && words
            .last()
            .is_some_and(|word| CLOSING_WORDS.contains(&word.as_str()));
    (closes || lead.ends_with(is_emoji)) && !is_hedged(&words)
}

/// Whether a statement's line may go on like this.
fn may_follow(trail: &str) -> bool {
    let trail = trail.trim_start_matches(MARKUP).trim_end();
    let starts_sentence = trail.starts_with(|c: char| c.is_uppercase() || is_emoji(c));
    trail.is_empty()
        || starts_sentence
        || (trail.starts_with(FULL_STOPS) && !trail.starts_with(".."))
}

/// Whether the text leads into the tag as a plan: "When it works I will print:".
fn announces(above: &str) -> bool {
    let line = above
        .trim_end()
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .trim_end_matches(MARKUP);
    line.ends_with(':') && is_hedged(&last_sentence(line))
}

/// Whether the text starts by taking something back.
fn retracts(text: &str) -> bool {
    let start: String = text
        .chars()
        .skip_while(|c| !c.is_alphanumeric())
        .take(20)
        .collect();
    RETRACTIONS
        .iter()
        .any(|retraction| start.to_lowercase().starts_with(retraction))
}

/// The words of the last sentence, in lower case.
fn last_sentence(text: &str) -> Vec<String> {
    let sentence = [". ", "! ", "? "]
        .iter()
        .fold(text, |rest, stop| rest.rsplit(stop).next().unwrap_or(rest));
    let words = sentence.split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '’');
    words
        .filter(|word| !word.is_empty())
        .map(|word| word.to_lowercase().replace('’', "'"))
        .collect()
}

fn is_hedged(words: &[String]) -> bool {
    words.iter().any(|word| {
        HEDGES.contains(&word.as_str()) || word.ends_with("n't") || word.ends_with("'ll")
    })
}

fn is_emoji(c: char) -> bool {
    let is_refusal = matches!(c, '❌' | '⛔' | '🚫' | '✗' | '✘' | '❓');
    matches!(c, '\u{2600}'..='\u{27BF}' | '\u{2B50}' | '\u{FE0F}' | '\u{1F300}'..='\u{1FAFF}')
        && !is_refusal
}

/// Where the content of each fenced code block is.
///
/// A Markdown parser would find fewer, and so let a quoted tag count: it sees no fence below an HTML tag or after a
/// tab, and ends one in a list at a line that is not indented.
fn code_blocks(reply: &str) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    // The open fence, and where its content starts.
    let mut open: Option<(&str, usize)> = None;
    let mut end = 0;
    for line in reply.split_inclusive('\n') {
        end += line.len();
        let line = line.trim();
        let Some(mark @ ('`' | '~')) = line.chars().next() else {
            continue;
        };
        let info = line.trim_start_matches(mark);
        let fence = &line[..line.len() - info.len()];
        match open {
            None if fence.len() >= 3 && !info.contains(mark) => open = Some((fence, end)),
            Some((opening, start)) if fence.starts_with(opening) && info.is_empty() => {
                blocks.push(start..end);
                open = None;
            }
            _ => {}
        }
    }
    if let Some((_, start)) = open {
        blocks.push(start..reply.len());
    }
    blocks
}
