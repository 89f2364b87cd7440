//! Secrets that are known by their shape: vendors' tokens, credentials in addresses and headers, private keys.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr2_iter, memchr3_iter, memmem, memrchr};

use super::SHORTEST_SECRET;

/// How vendors' tokens start. Each holds a `_` or `-`, which is what the search looks for.
const TOKEN_PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glcbt- gldt- gloas- glptt- glrt- CCIPAT_ \
                              CCIPRJ_ sk- sk_live_ rk_live_ xoxb- xoxp- xoxa- xapp- npm_ pypi- hf_ dckr_pat_";
/// How the names of query parameters end when their value opens a URL to anyone.
const SECRET_PARAMETERS: &[&str] = &[
    "signature",
    "credential",
    "token",
    "secret",
    "password",
    "api_key",
    "apikey",
    "accesskeyid",
];
/// No secret is taken to be longer, which keeps the search linear and a stream's memory bounded.
pub const LONGEST_SECRET: usize = 8 << 10;
const KEY_TITLE: &[u8] = b"PRIVATE KEY-----";

pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut search = |places: &mut dyn Iterator<Item = usize>,
                      shape: fn(&[u8], usize) -> Option<Range<usize>>| {
        let mut end = 0;
        for at in places {
            if let Some(secret) = (at >= end).then(|| shape(text, at)).flatten() {
                end = secret.end;
                found.push(secret);
            }
        }
    };
    search(&mut memchr2_iter(b'_', b'-', text), prefixed_token);
    search(&mut memchr3_iter(b'A', b'J', b'B', text), capital_token);
    search(&mut memmem::find_iter(text, "://"), url_password);
    search(&mut memchr2_iter(b'?', b'&', text), query_secret);
    search(&mut memmem::find_iter(text, KEY_TITLE), private_key);
    found
}

fn run(text: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    start
        ..start
            + text[start..]
                .iter()
                .take(LONGEST_SECRET)
                .take_while(|&&byte| belongs(byte))
                .count()
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn is_base64_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// Whether a word starts here, also right after a colour code or a `\n` in a JSON string.
fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'[' | b'0'..=b'9', b'm'] | [] => true,
        [.., last] => !is_token_byte(last),
    }
}

/// Tells a token from a name such as `npm_config_user_agent` or `sk-learn-2024-release-notes`.
pub fn looks_random(text: &[u8]) -> bool {
    let has_capitals =
        |part: &[u8]| part.iter().filter(|byte| byte.is_ascii_uppercase()).count() >= 3;
    let has_digits = |part: &[u8]| part.iter().filter(|byte| byte.is_ascii_digit()).count() >= 3;
    let mut parts = text.split(|byte| !byte.is_ascii_alphanumeric());
    parts.any(|part| part.len() >= 20 || part.len() >= 9 && has_capitals(part) && has_digits(part))
}

fn prefixed_token(text: &[u8], separator: usize) -> Option<Range<usize>> {
    static PREFIXES: LazyLock<Vec<&[u8]>> =
        LazyLock::new(|| TOKEN_PREFIXES.split(' ').map(str::as_bytes).collect());
    let head = &text[..=separator];
    text.get(separator + 1)
        .filter(|&&byte| is_token_byte(byte))?;
    let prefix = PREFIXES
        .iter()
        .find(|prefix| head.ends_with(prefix) && starts_word(text, head.len() - prefix.len()))?;
    // GitLab's tokens may go on after a dot, and are not always random to the eye.
    let is_gitlab = prefix.starts_with(b"gl");
    let mut body = run(text, head.len(), |byte| {
        is_token_byte(byte) || is_gitlab && byte == b'.'
    });
    while text[body.clone()].ends_with(b".") {
        body.end -= 1;
    }
    let is_distinct = is_gitlab || prefix.len() > 5 || prefix.starts_with(b"xox");
    (body.len() >= 20 && (is_distinct || looks_random(&text[body.clone()])))
        .then(|| head.len() - prefix.len()..body.end)
}

/// AWS and Google keys, JSON web tokens, and the credentials in an `Authorization` header.
fn capital_token(text: &[u8], at: usize) -> Option<Range<usize>> {
    const BASIC: &[u8] = b"Authorization: Basic ";
    let word = |start, belongs: fn(u8) -> bool| {
        starts_word(text, start).then(|| run(text, start, belongs))
    };
    match &text[at..] {
        [b'A', b'K' | b'S', b'I', b'A', ..] => word(at, is_token_byte).filter(|key| {
            key.len() == 20
                && text[key.clone()]
                    .iter()
                    .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        }),
        [b'A', b'I', b'z', b'a', ..] => word(at, is_token_byte).filter(|key| key.len() == 39),
        [b'J', ..] if text[..at].ends_with(b"ey") => word(at - 2, |byte| {
            is_token_byte(byte) || byte == b'.'
        })
        .filter(|token| token.len() >= 40 && memmem::find(&text[token.clone()], b".eyJ").is_some()),
        rest if rest.starts_with(b"Bearer ") => {
            let token = run(text, at + 7, |byte| {
                is_base64_byte(byte) || b"-_.~".contains(&byte)
            });
            (token.len() >= 16 && looks_random(&text[token.clone()])).then_some(token)
        }
        rest if rest
            .get(..BASIC.len())
            .is_some_and(|header| header.eq_ignore_ascii_case(BASIC)) =>
        {
            Some(run(text, at + BASIC.len(), is_base64_byte)).filter(|token| token.len() >= 12)
        }
        _ => None,
    }
}

fn is_url_byte(byte: u8) -> bool {
    byte.is_ascii_graphic() && !b"\"'`<>\\".contains(&byte)
}

/// `$TOKEN`, `{password}` and `***` stand for a secret and are not one.
fn is_placeholder(value: &[u8]) -> bool {
    value.first().is_none_or(|first| b"${[*(=".contains(first))
}

fn url_password(text: &[u8], scheme_end: usize) -> Option<Range<usize>> {
    let authority = run(text, scheme_end + 3, |byte| {
        is_url_byte(byte) && !b"/?#,".contains(&byte)
    });
    let user = &text[authority.start..authority.start + memrchr(b'@', &text[authority.clone()])?];
    let password = match memchr::memchr(b':', user) {
        Some(colon) if !looks_random(&user[..colon]) => colon + 1,
        _ => looks_random(user).then_some(0)?,
    };
    (!is_placeholder(&user[password..]))
        .then(|| authority.start + password..authority.start + user.len())
}

fn query_secret(text: &[u8], separator: usize) -> Option<Range<usize>> {
    let start = separator
        + if text[separator..].starts_with(b"&amp;") {
            5
        } else {
            1
        };
    // In `&token=x` after a space, the ampersand is code.
    text[..separator]
        .last()
        .filter(|&&byte| is_url_byte(byte))?;
    let name = run(text, start, is_token_byte);
    text.get(name.end).filter(|&&byte| byte == b'=')?;
    let lower = str::from_utf8(&text[name.clone()])
        .ok()?
        .to_ascii_lowercase();
    if !matches!(&*lower, "sig" | "jwt")
        && !SECRET_PARAMETERS
            .iter()
            .any(|ending| lower.ends_with(ending))
    {
        return None;
    }
    let value = run(text, name.end + 1, |byte| {
        is_url_byte(byte) && !b"&#),".contains(&byte)
    });
    (value.len() >= SHORTEST_SECRET && !is_placeholder(&text[value.clone()])).then_some(value)
}

/// Whether this text ends inside a private key, so that what follows is secret too.
pub fn opens_private_key(text: &[u8]) -> bool {
    memmem::rfind(text, KEY_TITLE).is_some_and(|title| {
        let body = key_body(text, title);
        body.is_some_and(|body| body.end == text.len())
    })
}

fn key_body(text: &[u8], title: usize) -> Option<Range<usize>> {
    memmem::find(&text[title.saturating_sub(24)..title], b"-----BEGIN ")?;
    Some(run(text, title + KEY_TITLE.len(), |byte| {
        is_base64_byte(byte) || byte.is_ascii_whitespace() || byte == b'\\'
    }))
}

fn private_key(text: &[u8], title: usize) -> Option<Range<usize>> {
    let body = key_body(text, title)?;
    let start = body.end - text[body.clone()].trim_ascii_start().len();
    let first_line = run(
        text,
        start
            + if text[start..].starts_with(b"\\n") {
                2
            } else {
                0
            },
        is_base64_byte,
    );
    let is_key = |&at: &usize| is_base64_byte(text[at]) && text[at - 1] != b'\\';
    let last = (first_line.start..body.end).rfind(is_key)?;
    (first_line.len() >= 20).then_some(first_line.start..last + 1)
}
