//! Keeps tokens and passwords out of prompts, logs and state. It runs on the hook path, so it uses no regex.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock};

use memchr::{memchr2_iter, memchr3_iter, memmem, memrchr};

/// Every variable that a CI token is read from, or that holds one.
pub const TOKEN_VARIABLES: &[&str] = &[
    "CIRCLE_TOKEN",
    "CIRCLE_CLI_TOKEN",
    "CIRCLECI_CLI_TOKEN",
    "CIRCLECI_TOKEN",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "OAUTH_TOKEN",
    "CI_JOB_TOKEN",
];

const MARK: &str = "[redacted]";

/// Anything shorter is a placeholder, and hiding it would riddle ordinary text.
const SHORTEST_SECRET: usize = 6;

/// The last word of the name of a variable that holds a secret.
const SECRET_NAMES: &[&str] =
    &["TOKEN", "SECRET", "PASSWD", "PASS", "PASSPHRASE", "KEY", "APIKEY", "PAT", "CREDENTIALS", "AUTH"];

/// How vendors' tokens start. Each holds a `_` or `-`, which is what the search looks for.
const TOKEN_PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glcbt- gldt- gloas- glptt- glrt- CCIPAT_ \
                              CCIPRJ_ sk- sk_live_ rk_live_ xoxb- xoxp- xoxa- xapp- npm_ pypi- hf_ dckr_pat_";

/// How the names of query parameters end when their value opens a URL to anyone.
const SECRET_PARAMETERS: &[&str] =
    &["signature", "credential", "token", "secret", "password", "api_key", "apikey", "accesskeyid"];

static KNOWN: LazyLock<RwLock<Vec<String>>> = LazyLock::new(|| {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let secrets = variables.filter(|(name, value)| holds_secret(name, value));
    RwLock::new(secrets.flat_map(|(_, value)| spellings(&value)).collect())
});

/// Puts a token's name in the place of its value, so that the text can be stored and shown.
pub fn seal(text: &str) -> String {
    named_tokens().fold(text.to_owned(), |text, (name, value)| text.replace(&value, &name))
}

/// Undoes [`seal`], for a command that is about to run.
pub fn unseal(text: &str) -> String {
    named_tokens().fold(text.to_owned(), |text, (name, value)| text.replace(&name, &value))
}

fn named_tokens() -> impl Iterator<Item = (String, String)> {
    let named = |name| Some((format!("[redacted {name}]"), std::env::var(name).ok()?.trim().to_owned()));
    TOKEN_VARIABLES.iter().filter_map(named).filter(|(_, value)| value.len() >= 12)
}

/// Hides this token from now on. For tokens that do not come from the environment.
pub fn remember(token: &str) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    known.extend(spellings(token));
    known.sort();
    known.dedup();
}

/// The text with each secret replaced by `[redacted]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    let secrets = find(text.as_bytes());
    if secrets.is_empty() {
        return text.into();
    }
    String::from_utf8_lossy(&hide(text.as_bytes(), 0..text.len(), &secrets)).into_owned().into()
}

fn holds_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    if TOKEN_VARIABLES.contains(&name.as_str()) {
        return true;
    }
    let is_secret_name = name.rsplit('_').next().is_some_and(|word| SECRET_NAMES.contains(&word))
        || name.ends_with("PASSWORD")
        || name.split('_').any(|word| word == "SECRET") && !name.ends_with("_NAME");
    // `POSTGRES_PASSWORD=postgres` and `SSH_KEY=~/.ssh/id` are words that ordinary output has too.
    let is_word = value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    let is_path = value.starts_with("~/") || value.starts_with("./") || std::path::Path::new(value).is_absolute();
    is_secret_name && value.len() >= 8 && !is_word && (!is_path || looks_random(value.as_bytes()))
}

/// The forms in which a value shows up in output that is read line by line: as it is, and inside a JSON string.
fn spellings(value: &str) -> Vec<String> {
    let shortest = if value.trim().contains('\n') { 20 } else { SHORTEST_SECRET };
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= shortest && !line.starts_with("-----"));
    let mut forms: Vec<_> =
        lines.flat_map(|line| [line.to_owned(), line.replace('\\', "\\\\").replace('"', "\\\"")]).collect();
    forms.dedup();
    forms
}

/// Where the secrets are: in order, and not touching each other.
fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for value in KNOWN.read().unwrap_or_else(PoisonError::into_inner).iter() {
        found.extend(memmem::find_iter(text, value).map(|start| start..start + value.len()));
    }
    let mut search = |places: &mut dyn Iterator<Item = usize>, shape: fn(&[u8], usize) -> Option<Range<usize>>| {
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
    found.sort_by_key(|secret| secret.start);
    found.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        if touches {
            earlier.end = earlier.end.max(later.end);
        }
        touches
    });
    found
}

fn hide(text: &[u8], part: Range<usize>, secrets: &[Range<usize>]) -> Vec<u8> {
    let (mut safe, mut from) = (Vec::with_capacity(part.len()), part.start);
    for secret in secrets.iter().filter(|secret| secret.end > part.start && secret.start < part.end) {
        safe.extend(&text[from..secret.start.max(from)]);
        safe.extend(MARK.as_bytes());
        from = secret.end.min(part.end);
    }
    safe.extend(&text[from..part.end]);
    safe
}

/// No secret is taken to be longer, which keeps the search linear and a stream's memory bounded.
const LONGEST_SECRET: usize = 8 << 10;

fn run(text: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    start..start + text[start..].iter().take(LONGEST_SECRET).take_while(|&&byte| belongs(byte)).count()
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
fn looks_random(text: &[u8]) -> bool {
    let has_capitals = |part: &[u8]| part.iter().filter(|byte| byte.is_ascii_uppercase()).count() >= 3;
    let has_digits = |part: &[u8]| part.iter().filter(|byte| byte.is_ascii_digit()).count() >= 3;
    let mut parts = text.split(|byte| !byte.is_ascii_alphanumeric());
    parts.any(|part| part.len() >= 20 || part.len() >= 9 && has_capitals(part) && has_digits(part))
}

fn prefixed_token(text: &[u8], separator: usize) -> Option<Range<usize>> {
    static PREFIXES: LazyLock<Vec<&[u8]>> = LazyLock::new(|| TOKEN_PREFIXES.split(' ').map(str::as_bytes).collect());
    let head = &text[..=separator];
    text.get(separator + 1).filter(|&&byte| is_token_byte(byte))?;
    let prefix =
        PREFIXES.iter().find(|prefix| head.ends_with(prefix) && starts_word(text, head.len() - prefix.len()))?;
    // GitLab's tokens may go on after a dot, and are not always random to the eye.
    let is_gitlab = prefix.starts_with(b"gl");
    let mut body = run(text, head.len(), |byte| is_token_byte(byte) || is_gitlab && byte == b'.');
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
    let word = |start, belongs: fn(u8) -> bool| starts_word(text, start).then(|| run(text, start, belongs));
    match &text[at..] {
        [b'A', b'K' | b'S', b'I', b'A', ..] => word(at, is_token_byte).filter(|key| {
            key.len() == 20 && text[key.clone()].iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        }),
        [b'A', b'I', b'z', b'a', ..] => word(at, is_token_byte).filter(|key| key.len() == 39),
        [b'J', ..] if text[..at].ends_with(b"ey") => word(at - 2, |byte| is_token_byte(byte) || byte == b'.')
            .filter(|token| token.len() >= 40 && memmem::find(&text[token.clone()], b".eyJ").is_some()),
        rest if rest.starts_with(b"Bearer ") => {
            let token = run(text, at + 7, |byte| is_base64_byte(byte) || b"-_.~".contains(&byte));
            (token.len() >= 16 && looks_random(&text[token.clone()])).then_some(token)
        }
        rest if rest.get(..BASIC.len()).is_some_and(|header| header.eq_ignore_ascii_case(BASIC)) => {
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
    let authority = run(text, scheme_end + 3, |byte| is_url_byte(byte) && !b"/?#,".contains(&byte));
    let user = &text[authority.start..authority.start + memrchr(b'@', &text[authority.clone()])?];
    let password = match memchr::memchr(b':', user) {
        Some(colon) if !looks_random(&user[..colon]) => colon + 1,
        _ => looks_random(user).then_some(0)?,
    };
    (!is_placeholder(&user[password..])).then(|| authority.start + password..authority.start + user.len())
}

fn query_secret(text: &[u8], separator: usize) -> Option<Range<usize>> {
    let start = separator + if text[separator..].starts_with(b"&amp;") { 5 } else { 1 };
    // In `&token=x` after a space, the ampersand is code.
    text[..separator].last().filter(|&&byte| is_url_byte(byte))?;
    let name = run(text, start, is_token_byte);
    text.get(name.end).filter(|&&byte| byte == b'=')?;
    let lower = str::from_utf8(&text[name.clone()]).ok()?.to_ascii_lowercase();
    if !matches!(&*lower, "sig" | "jwt") && !SECRET_PARAMETERS.iter().any(|ending| lower.ends_with(ending)) {
        return None;
    }
    let value = run(text, name.end + 1, |byte| is_url_byte(byte) && !b"&#),".contains(&byte));
    (value.len() >= SHORTEST_SECRET && !is_placeholder(&text[value.clone()])).then_some(value)
}

const KEY_TITLE: &[u8] = b"PRIVATE KEY-----";

/// Whether this text ends inside a private key, so that what follows is secret too.
pub fn opens_private_key(text: &[u8]) -> bool {
    memmem::rfind(text, KEY_TITLE).is_some_and(|title| {
        let body = key_body(text, title);
        body.is_some_and(|body| body.end == text.len())
    })
}

fn key_body(text: &[u8], title: usize) -> Option<Range<usize>> {
    memmem::find(&text[title.saturating_sub(24)..title], b"-----BEGIN ")?;
    Some(run(text, title + KEY_TITLE.len(), |byte| is_base64_byte(byte) || byte.is_ascii_whitespace() || byte == b'\\'))
}

fn private_key(text: &[u8], title: usize) -> Option<Range<usize>> {
    let body = key_body(text, title)?;
    let start = body.end - text[body.clone()].trim_ascii_start().len();
    let first_line = run(text, start + if text[start..].starts_with(b"\\n") { 2 } else { 0 }, is_base64_byte);
    let is_key = |&at: &usize| is_base64_byte(text[at]) && text[at - 1] != b'\\';
    let last = (first_line.start..body.end).rfind(is_key)?;
    (first_line.len() >= 20).then_some(first_line.start..last + 1)
}

/// Redacts what passes through it. It holds back an unfinished line, which `flush` does not release, since the
/// rest of a secret may follow; [`Self::finish`] does, and so does dropping it.
pub struct Redacting<W: Write> {
    inner: W,
    held: Vec<u8>,
    /// How much of `held` has been passed on already, and stays only to show what the rest follows.
    sent: usize,
}

impl<W: Write> Redacting<W> {
    const MOST_HELD: usize = 8 * LONGEST_SECRET;
    const CONTEXT: usize = 256;

    pub fn new(inner: W) -> Self {
        Self { inner, held: Vec::new(), sent: 0 }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.send(self.held.len(), 0)?;
        self.inner.flush()
    }

    /// Passes on the text up to `end`, or to the end of a secret that lies across it.
    fn send(&mut self, end: usize, context: usize) -> io::Result<()> {
        let secrets = find(&self.held);
        let end = secrets.iter().find(|secret| secret.start < end && end < secret.end).map_or(end, |secret| secret.end);
        let safe = hide(&self.held, self.sent..end, &secrets);
        self.held.drain(..end - context);
        self.sent = context;
        self.inner.write_all(&safe)
    }
}

impl<W: Write> Write for Redacting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(Self::MOST_HELD)];
        let line_end = memrchr(b'\n', bytes).map(|newline| self.held.len() + newline + 1);
        self.held.extend(bytes);
        if let Some(end) = line_end.filter(|&end| !opens_private_key(&self.held[..end])) {
            self.send(end, 0)?;
        }
        if self.held.len() > Self::MOST_HELD {
            self.send(self.held.len() - LONGEST_SECRET - Self::CONTEXT, Self::CONTEXT)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<W: Write> Drop for Redacting<W> {
    fn drop(&mut self) {
        // As with `BufWriter`, only `finish` can report an error.
        let _ = self.send(self.held.len(), 0);
    }
}
