//! Splits code into tokens, so that two files are equal if only a formatter stands between them.

use std::borrow::Cow;
use std::ops::Range;

/// A language whose tests ralph can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
    Go,
    Java,
    Rust,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" => Some(Self::Python),
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Some(Self::JavaScript),
            "go" => Some(Self::Go),
            "java" => Some(Self::Java),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// A string, a character or a regular expression.
    Literal,
    /// A comment that a tool reads. No other comment is a token.
    Comment,
    /// The start of a Python statement, with its depth of indentation.
    Indent(usize),
    Open,
    Close,
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// The same for each way to write it.
    pub text: Cow<'a, str>,
    pub span: Range<usize>,
    pub starts_line: bool,
}

impl PartialEq for Token<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.text == other.text
    }
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.kind != Kind::Literal && self.text == text
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }
}

/// The tokens of any text. What is not valid code gives tokens too, which then differ from those of valid code.
pub fn tokenize(text: &str, language: Language) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut indents = vec![0];
    let mut depth = 0_usize;
    let mut starts_line = true;
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        if language == Language::Python
            && let Some(joined) = rest.strip_prefix("\\\n").or(rest.strip_prefix("\\\r\n"))
        {
            at = text.len() - joined.len();
            continue;
        }
        if first.is_whitespace() || first == '\u{FEFF}' {
            starts_line |= first == '\n';
            at += first.len_utf8();
            continue;
        }
        let (kind, length) = scan(rest, first, language, tokens.last());
        let span = at..at + length;
        let written = &rest[..length];
        at = span.end;
        if kind == Kind::Comment && !is_read_by_tools(written, language) {
            starts_line |= written.contains('\n');
            continue;
        }
        let mut push = |kind, text, span| {
            tokens.push(Token {
                kind,
                text,
                span,
                starts_line,
            })
        };
        if language == Language::Python && starts_line && depth == 0 {
            let column = text[..span.start]
                .rfind('\n')
                .map_or(0, |end| span.start - end - 1);
            indents.retain(|&indent| indent < column);
            indents.push(column);
            push(
                Kind::Indent(indents.len() - 1),
                "".into(),
                span.start..span.start,
            );
        }
        match kind {
            Kind::Open => depth += 1,
            Kind::Close => depth = depth.saturating_sub(1),
            _ => {}
        }
        let normal = match kind {
            Kind::Literal => normal_literal(written, language),
            Kind::Comment => written
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .into(),
            // A line break here ends the statement, and so makes dead code of what follows.
            Kind::Word
                if language == Language::JavaScript
                    && written == "return"
                    && ends_line(&text[at..]) =>
            {
                "return;".into()
            }
            _ => written.into(),
        };
        push(kind, normal, span);
        starts_line = false;
    }
    tokens
}

fn ends_line(rest: &str) -> bool {
    let rest = rest.trim_start_matches([' ', '\t']);
    rest.starts_with(['\r', '\n', ';', '/'])
}

/// The kind and the length of the token that `rest` starts with.
fn scan(rest: &str, first: char, language: Language, before: Option<&Token>) -> (Kind, usize) {
    let up_to = |end: &str, from: usize| {
        rest[from..]
            .find(end)
            .map_or(rest.len(), |at| from + at + end.len())
    };
    let is_python = language == Language::Python;
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    if rest.starts_with(if is_python { "#" } else { "//" }) {
        return (Kind::Comment, rest.find(['\r', '\n']).unwrap_or(rest.len()));
    }
    if !is_python && rest.starts_with("/*") {
        return (Kind::Comment, up_to("*/", 2));
    }
    if language == Language::Rust
        && let Some(raw) = rest.strip_prefix('r').or(rest.strip_prefix("br"))
    {
        let body = raw.trim_start_matches('#');
        if body.starts_with('"') {
            let end = format!("\"{}", &raw[..raw.len() - body.len()]);
            return (Kind::Literal, up_to(&end, rest.len() - body.len() + 1));
        }
    }
    let has_long_strings = is_python || language == Language::Java;
    match first {
        '"' | '\''
            if has_long_strings && (rest.starts_with("\"\"\"") || rest.starts_with("'''")) =>
        {
            (Kind::Literal, quoted(rest, &rest[..3], true))
        }
        // A lifetime.
        '\'' if language == Language::Rust
            && !rest.starts_with("'\\")
            && rest.chars().nth(2) != Some('\'') =>
        {
            (Kind::Symbol, 1)
        }
        '`' if language == Language::Go => (Kind::Literal, up_to("`", 1)),
        '"' | '\'' | '`' => (
            Kind::Literal,
            quoted(rest, &rest[..1], first == '`' || language == Language::Rust),
        ),
        '/' if language == Language::JavaScript && before.is_none_or(starts_expression) => {
            (Kind::Literal, quoted(rest, "/", false))
        }
        '(' | '[' | '{' => (Kind::Open, 1),
        ')' | ']' | '}' => (Kind::Close, 1),
        _ if is_in_word(first) => (
            Kind::Word,
            rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
        ),
        _ => (Kind::Symbol, first.len_utf8()),
    }
}

fn starts_expression(before: &Token) -> bool {
    before.kind == Kind::Open || before.is_any(&[",", "=", ":", "!", "&", "|", "?", ";", "return"])
}

/// The length of the literal that `rest` starts with.
fn quoted(rest: &str, quote: &str, spans_lines: bool) -> usize {
    let mut characters = rest.char_indices().skip(quote.len());
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' if !spans_lines => return at,
            _ if rest[at..].starts_with(quote) => return at + quote.len(),
            _ => {}
        }
    }
    rest.len()
}

/// A string in double quotes and with Unix line ends, where the language makes no difference.
fn normal_literal(written: &str, language: Language) -> Cow<'_, str> {
    let has_both_quotes = matches!(language, Language::Python | Language::JavaScript);
    if !has_both_quotes || !written.starts_with(['"', '\'']) {
        return written.replace("\r\n", "\n").into();
    }
    let is_long = written.starts_with("\"\"\"") || written.starts_with("'''");
    let width = if is_long { 3 } else { 1 };
    let inside = written
        .get(width..written.len().saturating_sub(width))
        .unwrap_or(written);
    let inside = inside
        .replace("\\'", "'")
        .replace("\\\"", "\"")
        .replace("\r\n", "\n");
    format!("\"{inside}\"").into()
}

fn is_read_by_tools(comment: &str, language: Language) -> bool {
    match language {
        // Build constraints, and the output of examples.
        Language::Go => true,
        Language::Rust => ["///", "//!", "/**", "/*!", "//~"]
            .iter()
            .any(|start| comment.starts_with(start)),
        Language::JavaScript => comment.contains('@') || comment.contains("$Expect"),
        Language::Python | Language::Java => false,
    }
}

/// Where the bracket that opens at `open` closes, or the end.
pub fn closing(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0_usize;
    for (at, token) in tokens.iter().enumerate().skip(open) {
        match token.kind {
            Kind::Open => depth += 1,
            Kind::Close if depth <= 1 => return at,
            Kind::Close => depth -= 1,
            _ => {}
        }
    }
    tokens.len().saturating_sub(1)
}

/// The tokens without the punctuation that formatters add and remove.
pub fn essence<'t, 'a>(tokens: &'t [Token<'a>], language: Language) -> Vec<&'t Token<'a>> {
    let mut is_kept = vec![true; tokens.len()];
    // Each open bracket, with the number of commas directly in it.
    let mut brackets: Vec<(usize, usize)> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if token.kind == Kind::Open {
            brackets.push((at, 0));
        } else if token.is(",")
            && let Some((_, commas)) = brackets.last_mut()
        {
            *commas += 1;
        } else if token.is(";") && language == Language::JavaScript {
            is_kept[at] = false;
        } else if token.kind == Kind::Close
            && let Some((open, commas)) = brackets.pop()
        {
            let before = open.checked_sub(1).map(|before| &tokens[before]);
            let follows_keyword =
                before.is_none_or(|it| it.is_any(&["assert", "return", "in", "=", ","]));
            let is_call = !follows_keyword
                && before
                    .is_some_and(|it| matches!(it.kind, Kind::Word | Kind::Close) || it.is("!"));
            let is_tuple_of_one =
                commas == 1 && token.is(")") && !is_call && language != Language::JavaScript;
            if tokens[at - 1].is(",") && !is_tuple_of_one {
                is_kept[at - 1] = false;
            }
            let after = tokens.get(at + 1);
            let ends_statement =
                after.is_none_or(|it| matches!(it.kind, Kind::Indent(_)) || it.is_any(&[";", ","]));
            let is_parameter = at == open + 2
                && after.is_some_and(|it| it.is("="))
                && tokens.get(at + 2).is_some_and(|it| it.is(">"));
            if token.is(")")
                && commas == 0
                && at > open + 1
                && ((follows_keyword && ends_statement) || is_parameter)
            {
                is_kept[open] = false;
                is_kept[at] = false;
            }
        }
    }
    let kept = tokens.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept);
    kept.map(|(token, _)| token).collect()
}
