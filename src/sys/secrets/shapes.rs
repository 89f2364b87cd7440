//! Secrets that are known by their shape: vendors' tokens, credentials in addresses and headers, private keys.
//!
//! Compiling a regex costs about as much as a whole hook call. So one quick search looks for every shape's literal
//! hints, and a pattern is compiled only once a text has held a hint of it.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem;
use regex::bytes::Regex;

/// The longest secret that is sure to be hidden whole in a stream, in bytes.
pub const MAX_SECRET_LENGTH: usize = 8 << 10;

/// One kind of secret.
struct Shape {
    /// Literals of which every match holds one. Letter case is ignored.
    hints: &'static [&'static str],
    place: Place,
    /// An ASCII regex, whose first group is the secret.
    pattern: &'static str,
    /// What the pattern cannot tell about that group.
    is_secret: fn(&[u8]) -> bool,
}

/// Where a shape's hint has to stand.
#[derive(Clone, Copy)]
enum Place {
    Anywhere,
    /// At the start of a word, so that `task-` is no `sk-`.
    WordStart,
    /// Before the `user@` of an address.
    BeforeUser,
}

/// `$TOKEN`, `{password}` and `***` only stand for a secret, so no value in an address starts with one of `${[*(=`.
const SHAPES: &[Shape] = &[
    // Tokens whose prefix is enough to know them by.
    Shape {
        hints: &[
            "github_pat_",
            "CCIPAT_",
            "CCIPRJ_",
            "sk_live_",
            "rk_live_",
            "dckr_pat_",
            "xox",
        ],
        place: Place::WordStart,
        pattern: r"((?:github_pat_|CCIPAT_|CCIPRJ_|[sr]k_live_|dckr_pat_|xox[bpa]-)[\w-]{20,})",
        is_secret: |_| true,
    },
    // Tokens whose prefix starts ordinary names too.
    Shape {
        hints: &[
            "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "sk-", "xapp-", "npm_", "pypi-", "hf_",
        ],
        place: Place::WordStart,
        pattern: r"((?:gh[pousr]_|sk-|xapp-|npm_|pypi-|hf_)[\w-]{20,})",
        is_secret: looks_random,
    },
    // GitLab's tokens, which may go on after a dot.
    Shape {
        hints: &["glpat-", "glcbt-", "gldt-", "gloas-", "glptt-", "glrt-"],
        place: Place::WordStart,
        pattern: r"(gl(?:pat|cbt|dt|oas|ptt|rt)-[\w-][\w.-]{18,}[\w-])",
        is_secret: |_| true,
    },
    // AWS and Google keys.
    Shape {
        hints: &["AKIA", "ASIA", "AIza"],
        place: Place::WordStart,
        pattern: r"(A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35})(?:[^\w-]|$)",
        is_secret: |_| true,
    },
    // JSON web tokens.
    Shape {
        hints: &["eyJ"],
        place: Place::WordStart,
        pattern: r"(eyJ[\w.-]*\.eyJ[\w.-]*)",
        is_secret: |token| token.len() >= 40,
    },
    // The credentials in an `Authorization` header.
    Shape {
        hints: &["Bearer "],
        place: Place::Anywhere,
        pattern: r"Bearer ([\w+/=.~-]{16,})",
        is_secret: looks_random,
    },
    Shape {
        hints: &["Authorization: Basic "],
        place: Place::Anywhere,
        pattern: r"(?i:Authorization: Basic )([[:alnum:]+/=]{12,})",
        is_secret: |_| true,
    },
    // The password in an address.
    Shape {
        hints: &["://"],
        place: Place::BeforeUser,
        pattern: r#"(?x) :// [^[:^graph:]"'`<>\\/?\#,:]* :
            ( [^[:^graph:]"'`<>\\/?\#,${\[*(=] [^[:^graph:]"'`<>\\/?\#,]* ) @"#,
        is_secret: |_| true,
    },
    // A token in the place of an address's user name.
    Shape {
        hints: &["://"],
        place: Place::BeforeUser,
        pattern: r#"(?x) :// ( [^[:^graph:]"'`<>\\/?\#,${\[*(=] [^[:^graph:]"'`<>\\/?\#,]* ) @"#,
        is_secret: |user| {
            user.split(|&byte| byte == b':')
                .next()
                .is_some_and(looks_random)
        },
    },
    // A query parameter that opens an address to anyone. After a space, `&token=x` is code.
    Shape {
        hints: &[
            "sig=",
            "jwt=",
            "signature=",
            "credential=",
            "token=",
            "secret=",
            "password=",
            "api_key=",
            "apikey=",
            "accesskeyid=",
        ],
        place: Place::Anywhere,
        pattern: r#"(?x) [^[:^graph:]"'`<>\\] (?: \? | &amp; | & )
            (?i: sig | jwt | [\w-]* (?:signature|credential|token|secret|password|api_?key|accesskeyid) ) =
            ( [^[:^graph:]"'`<>\\&\#),${\[*(=] [^[:^graph:]"'`<>\\&\#),]{5,} )"#,
        is_secret: |_| true,
    },
    // The body of a private key, also in a JSON string, where the `n` of a last `\n` is no part of it.
    Shape {
        hints: &[KEY_TITLE],
        place: Place::Anywhere,
        pattern: r"(?x) -----BEGIN\x20 (?s:.{0,13}) PRIVATE\x20KEY----- \s* (?:\\n)?
            ( [[:alnum:]+/=]{20,} (?: [[:alnum:]+/=\s\\]* [[:alnum:]+/=\s] [[:alnum:]+/=] )? )",
        is_secret: |_| true,
    },
];

const KEY_TITLE: &str = "PRIVATE KEY-----";

/// What comes before a word, as [`starts_word`] has it.
const WORD_START: &str = r"(?:^|[^\w-]|\\[nrt]|[\[0-9]m)";

/// A search for the hints of all shapes at once.
struct Hints {
    searcher: AhoCorasick,
    /// For each hint, the index of its shape in [`SHAPES`].
    shapes: Vec<usize>,
}

static HINTS: LazyLock<Hints> = LazyLock::new(|| {
    let mut literals = Vec::new();
    let mut shapes = Vec::new();
    for (index, shape) in SHAPES.iter().enumerate() {
        literals.extend_from_slice(shape.hints);
        shapes.resize(literals.len(), index);
    }
    let searcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        // Far quicker to build than the default.
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(literals)
        .expect("the hints are constant");
    Hints { searcher, shapes }
});

/// Where a text holds secrets of a known shape. The ranges are in no order, and may overlap.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    static REGEXES: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];
    let mut is_searched = [false; SHAPES.len()];
    let mut found = Vec::new();
    for hint in HINTS.searcher.find_overlapping_iter(text) {
        let index = HINTS.shapes[hint.pattern().as_usize()];
        let shape = &SHAPES[index];
        if !is_searched[index] && shape.place.fits(text, hint.range()) {
            is_searched[index] = true;
            let regex = REGEXES[index].get_or_init(|| shape.compile());
            found.extend(shape.find(regex, text));
        }
    }
    found
}

impl Shape {
    fn compile(&self) -> Regex {
        let start = match self.place {
            Place::WordStart => WORD_START,
            Place::Anywhere | Place::BeforeUser => "",
        };
        Regex::new(&format!("(?-u){start}{}", self.pattern)).expect("the patterns are constant")
    }

    fn find(&self, regex: &Regex, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut from = 0;
        while let Some(group) = regex
            .captures_at(text, from)
            .and_then(|groups| groups.get(1))
        {
            if (self.is_secret)(group.as_bytes()) {
                found.push(group.range());
            }
            // What leads into the next secret, such as `Bearer`, may be the end of this one.
            from = group
                .end()
                .saturating_sub("Bearer".len())
                .max(group.start() + 1);
        }
        found
    }
}

impl Place {
    fn fits(self, text: &[u8], hint: Range<usize>) -> bool {
        match self {
            Self::Anywhere => true,
            Self::WordStart => starts_word(text, hint.start),
            Self::BeforeUser => text[hint.end..]
                .iter()
                .take_while(|&&byte| byte.is_ascii_graphic() && byte != b'/')
                .any(|&byte| byte == b'@'),
        }
    }
}

/// Whether a word starts here, also right after a colour code or a `\n` in a JSON string.
fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'[' | b'0'..=b'9', b'm'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric() && last != b'_' && last != b'-',
    }
}

/// Tells a token from a name such as `npm_config_user_agent` or `sk-learn-2024-release-notes`.
pub fn looks_random(text: &[u8]) -> bool {
    let mut parts = text.split(|byte| !byte.is_ascii_alphanumeric());
    parts.any(|part| {
        let capitals = part.iter().filter(|byte| byte.is_ascii_uppercase()).count();
        let digits = part.iter().filter(|byte| byte.is_ascii_digit()).count();
        part.len() >= 20 || (part.len() >= 9 && capitals >= 3 && digits >= 3)
    })
}

/// Whether this text ends inside a private key, so that what follows is secret too.
pub fn opens_private_key(text: &[u8]) -> bool {
    let Some(title) = memmem::rfind(text, KEY_TITLE.as_bytes()) else {
        return false;
    };
    let is_opening = memmem::find(&text[title.saturating_sub(24)..title], b"-----BEGIN ").is_some();
    let body = &text[title + KEY_TITLE.len()..];
    let is_key_byte = |byte: &u8| {
        byte.is_ascii_alphanumeric() || byte.is_ascii_whitespace() || b"+/=\\".contains(byte)
    };
    is_opening && body.len() <= MAX_SECRET_LENGTH && body.iter().all(is_key_byte)
}
