//! Groups tokens into items: the statements and declarations of a file, and of the classes and suites in it.

use std::ops::Range;

use super::tokens::{Kind, Language, Token, closing, essence};

/// Deeper than this, a class or a suite is one item with no members.
const MAX_NESTING: usize = 12;
const DECLARATIONS: [&str; 17] = [
    "def",
    "class",
    "fn",
    "func",
    "function",
    "mod",
    "struct",
    "enum",
    "trait",
    "interface",
    "record",
    "type",
    "const",
    "let",
    "var",
    "static",
    "macro_rules",
];
const SUITES: [&str; 3] = ["describe", "suite", "context"];

/// A statement or a declaration, with its attributes, decorators and doc comments.
pub struct Item<'t> {
    pub tokens: &'t [Token<'t>],
    pub language: Language,
    /// How many of the tokens are attributes, decorators and comments.
    preamble: usize,
    /// Which of the tokens are the members of a class, module or suite.
    body: Option<Range<usize>>,
    pub members: Vec<Item<'t>>,
}

/// The items of a file.
pub fn parse<'t>(tokens: &'t [Token<'t>], language: Language) -> Vec<Item<'t>> {
    parse_nested(tokens, language, 0)
}

fn parse_nested<'t>(
    mut tokens: &'t [Token<'t>],
    language: Language,
    nesting: usize,
) -> Vec<Item<'t>> {
    let mut items = Vec::new();
    while !tokens.is_empty() {
        let preamble = preamble_length(tokens, language);
        let (own, rest) = tokens.split_at(item_length(tokens, preamble, language));
        let mut item = Item {
            tokens: own,
            language,
            preamble: preamble.min(own.len()),
            body: None,
            members: Vec::new(),
        };
        if nesting < MAX_NESTING
            && let Some(body) = item.find_body()
        {
            item.members = parse_nested(&own[body.clone()], language, nesting + 1);
            item.body = Some(body);
        }
        items.push(item);
        tokens = rest;
    }
    items
}

fn is_inner_doc(token: &Token) -> bool {
    token.kind == Kind::Comment && (token.text.starts_with("//!") || token.text.starts_with("/*!"))
}

fn preamble_length(tokens: &[Token], language: Language) -> usize {
    let is = |at: usize, text: &str| tokens.get(at).is_some_and(|token| token.is(text));
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        at = match (language, token.kind) {
            (_, Kind::Comment) if !is_inner_doc(token) => at + 1,
            (_, Kind::Indent(_)) => at + 1,
            (Language::Rust, _) if is(at, "#") && is(at + 1, "[") => closing(tokens, at + 1) + 1,
            (Language::Python, _) if is(at, "@") => {
                let line = tokens[at..]
                    .iter()
                    .position(|it| matches!(it.kind, Kind::Indent(_)));
                line.map_or(tokens.len(), |length| at + length)
            }
            (Language::Java, _) if is(at, "@") && is(at + 2, "(") => closing(tokens, at + 2) + 1,
            (Language::Java, _) if is(at, "@") => at + 2,
            _ => break,
        };
    }
    at.min(tokens.len())
}

/// How many of the tokens make the first item. At least one.
fn item_length(tokens: &[Token], preamble: usize, language: Language) -> usize {
    const CONTINUATIONS: [&str; 7] = ["else", "elif", "except", "catch", "finally", ";", "."];
    if is_inner_doc(&tokens[0]) {
        return tokens
            .iter()
            .take_while(|token| is_inner_doc(token))
            .count();
    }
    let is_inner_attribute = tokens.len() > 1 && tokens[0].is("#") && tokens[1].is("!");
    let mut at = preamble;
    while at < tokens.len() {
        if tokens[at].kind == Kind::Open {
            at = closing(tokens, at);
        }
        let last = &tokens[at];
        at += 1;
        let Some(next) = tokens.get(at) else { break };
        let ends = match language {
            Language::Python => {
                next.kind == tokens[0].kind
                    && matches!(next.kind, Kind::Indent(_))
                    && !tokens
                        .get(at + 1)
                        .is_some_and(|it| it.is_any(&CONTINUATIONS))
            }
            _ if last.is(";") => true,
            _ if next.is_any(&CONTINUATIONS) => false,
            Language::Rust | Language::Java => last.is("}") || (is_inner_attribute && last.is("]")),
            Language::JavaScript | Language::Go => {
                last.kind != Kind::Symbol
                    && next.starts_line
                    && matches!(next.kind, Kind::Word | Kind::Comment)
            }
        };
        if ends {
            break;
        }
    }
    at.clamp(1, tokens.len())
}

impl<'t> Item<'t> {
    /// Its attributes, decorators and comments.
    pub fn preamble(&self) -> &'t [Token<'t>] {
        &self.tokens[..self.preamble]
    }

    /// What follows its preamble.
    pub fn code(&self) -> &'t [Token<'t>] {
        &self.tokens[self.preamble..]
    }

    pub fn starts_with(&self, words: &[&str]) -> bool {
        self.code().first().is_some_and(|token| token.is_any(words))
    }

    /// Where it is in the file's text.
    pub fn span(&self) -> Range<usize> {
        span_of(self.tokens)
    }

    /// Where its last member ends, or would.
    pub fn end_of_members(&self) -> Option<usize> {
        let body = self.body.as_ref()?;
        Some(self.tokens.get(body.end.checked_sub(1)?)?.span.end)
    }

    /// Whether the two differ in layout at most.
    pub fn is_same(&self, other: &Item) -> bool {
        essence(self.tokens, self.language) == essence(other.tokens, other.language)
    }

    /// Whether both have members, and are the same but for those.
    pub fn has_same_frame(&self, other: &Item) -> bool {
        let (Some(own), Some(others)) = (&self.body, &other.body) else {
            return false;
        };
        let is_same = |a, b| essence(a, self.language) == essence(b, self.language);
        is_same(&self.tokens[..own.start], &other.tokens[..others.start])
            && is_same(&self.tokens[own.end..], &other.tokens[others.end..])
    }

    /// The name that it declares.
    pub fn name(&self) -> Option<&'t str> {
        let code = self.code();
        let word = |at: usize| {
            code.get(at)
                .filter(|it| it.kind == Kind::Word)
                .map(|it| &*it.text)
        };
        if self.language == Language::Go && self.starts_with(&["func"]) && word(1).is_none() {
            return word(closing(code, 1) + 1);
        }
        if self.language == Language::Python && !self.starts_with(&["def", "class", "async"]) {
            let is_assignment =
                code.get(1)?.is_any(&["=", ":"]) && !self.starts_with(&["try", "else"]);
            return if is_assignment { word(0) } else { None };
        }
        let mut at = 0;
        while let Some(token) = code.get(at) {
            let is_keyword = |at: usize| code.get(at).is_some_and(|it| it.is_any(&DECLARATIONS));
            let is_modifier = self.language == Language::Java && token.is("static");
            if is_keyword(at) && !is_keyword(at + 1) && !is_modifier {
                return word(at + 1).or(word(at + 2).filter(|_| token.is("macro_rules")));
            }
            at = match self.language {
                Language::Rust if at == 1 && token.is("(") => closing(code, at) + 1,
                Language::Java if token.is_any(&["(", "=", ";"]) => {
                    return word(at.checked_sub(1)?);
                }
                _ if token.is_any(&["(", "{", "=", "."]) && self.language != Language::Java => {
                    return None;
                }
                _ if token.is("{") => return None,
                _ => at + 1,
            };
        }
        None
    }

    /// What tells it from its neighbours in two versions of a file: its name, or else the code before its body.
    pub fn key(&self) -> String {
        let head = self.code().iter().take_while(|token| !token.is("{"));
        match self.name() {
            Some(name) => name.to_owned(),
            None if is_inner_doc(&self.tokens[0]) => "//!".to_owned(),
            None => head.map(|token| &*token.text).collect::<Vec<_>>().join(" "),
        }
    }

    /// The docstring of a Python function or class, or the item itself if it is one.
    pub fn docstring(&self) -> Option<Range<usize>> {
        let code = self.code();
        let start = match code
            .iter()
            .position(|it| matches!(it.kind, Kind::Indent(_)))
        {
            Some(line) if self.starts_with(&["def", "class", "async"]) => line + 1,
            _ => 0,
        };
        let prefix = usize::from(code.get(start)?.is_any(&["r", "u", "R"]));
        let literal = code
            .get(start + prefix)
            .filter(|it| it.kind == Kind::Literal)?;
        Some(code[start].span.start..literal.span.end)
    }

    fn find_body(&self) -> Option<Range<usize>> {
        let code = self.code();
        if self.language == Language::Python {
            let line = code
                .iter()
                .position(|it| matches!(it.kind, Kind::Indent(_)))?;
            return self
                .starts_with(&["class"])
                .then(|| self.preamble + line..self.tokens.len());
        }
        let open = code.iter().position(|token| token.is("{"))?;
        let has_members = match self.language {
            Language::Rust => {
                let mut head = code[..open].iter();
                let keyword = head.find(|it| it.is_any(&["mod", "impl", "trait", "fn"]));
                keyword.is_some_and(|it| !it.is("fn"))
            }
            Language::Java => code[..open].iter().any(|it| it.is("class")),
            Language::JavaScript => {
                self.is_vitest_block() || code[..open].iter().take(3).any(|it| it.is_any(&SUITES))
            }
            Language::Go | Language::Python => false,
        };
        let close = closing(code, open);
        (has_members && close > open).then(|| self.preamble + open + 1..self.preamble + close)
    }

    /// Whether it is `if (import.meta.vitest) { … }`.
    pub fn is_vitest_block(&self) -> bool {
        self.starts_with(&["if"])
            && self
                .code()
                .iter()
                .take_while(|it| !it.is("{"))
                .any(|it| it.is("vitest"))
    }

    /// It and its members, at any depth.
    pub fn descendants(&self) -> Vec<&Item<'t>> {
        let members = self.members.iter().flat_map(Item::descendants);
        [self].into_iter().chain(members).collect()
    }
}

/// Where the tokens are in the file's text.
pub fn span_of(tokens: &[Token]) -> Range<usize> {
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => first.span.start..last.span.end,
        _ => 0..0,
    }
}

/// Replacements for parts of a text.
#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, span: Range<usize>, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The edited text. Of two edits that overlap, the first counts.
    pub fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(span, _)| span.start);
        let mut edited = String::new();
        let mut done = 0;
        for (span, replacement) in self.0 {
            if span.start >= done {
                edited.push_str(&text[done..span.start]);
                edited.push_str(&replacement);
                done = span.end;
            }
        }
        edited + &text[done..]
    }
}

/// The edits that make the chosen items of `new` those of `old_text`. Any that are missing go in at `end`.
pub fn put_back(
    old: &[Item],
    old_text: &str,
    new: &[Item],
    end: usize,
    is_chosen: fn(&Item) -> bool,
    edits: &mut Edits,
) {
    let mut unmatched: Vec<_> = old.iter().collect();
    for item in new {
        let key = item.key();
        let is_counterpart = |old: &&Item| {
            is_chosen(old) == is_chosen(item)
                && (is_chosen(item) || old.body.is_some())
                && old.key() == key
        };
        let has_role = is_chosen(item) || item.body.is_some();
        let position = if has_role {
            unmatched.iter().position(is_counterpart)
        } else {
            None
        };
        let counterpart = position.map(|at| unmatched.remove(at));
        match (counterpart, item.end_of_members()) {
            (Some(old), _) if old.is_same(item) => {}
            (Some(old), _) if is_chosen(item) => edits.replace(item.span(), &old_text[old.span()]),
            (None, _) if is_chosen(item) => edits.replace(item.span(), ""),
            (old, Some(end)) => {
                let members = old.map_or(&[][..], |old| &old.members);
                put_back(members, old_text, &item.members, end, is_chosen, edits);
            }
            _ => {}
        }
    }
    for old in unmatched.into_iter().filter(|old| is_chosen(old)) {
        edits.insert(end, format!("\n\n{}", &old_text[old.span()]));
    }
}
