//! Edits JSON with comments by splicing its text, so that taking out what was put in gives back the same bytes.
//!
//! `jsonc-parser` finds the places. Its CST is not used: it reformats one-line containers, which no removal can undo.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::common::Ranged;
use jsonc_parser::{ParseOptions, ast, parse_to_ast};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use super::newline::newline_of;

/// JSON with comments and nothing more: the CLIs reject the rest, and an edit would hide the fault.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The value of a text; null if it holds none.
pub fn parse(text: &str) -> Result<Value> {
    Ok(tree(text)?.map_or(Value::Null, Value::from))
}

fn tree(text: &str) -> Result<Option<ast::Value<'_>>> {
    match parse_to_ast(text, &Default::default(), &SYNTAX) {
        Ok(parsed) => Ok(parsed.value),
        Err(error) => bail!("line {}: {}", error.line_display(), error.kind()),
    }
}

/// The text of a JSON file under edit. Places in it are JSON pointers, such as `/hooks/Stop/0`.
pub struct JsonEditor {
    pub text: String,
    /// The places that ralph added, in this run or an earlier one.
    pub added: BTreeSet<String>,
}

/// Where an object or array lies in the text.
struct JsonContainer {
    span: Range<usize>,
    /// Each member's key, or each element's index, with its span.
    items: Vec<(String, Range<usize>)>,
}

impl JsonEditor {
    pub fn get(&self, place: &str) -> Result<Option<Value>> {
        Ok(parse(&self.text)?.pointer(place).cloned())
    }

    /// Sets a value, with any objects above it, unless the place has one.
    pub fn add(&mut self, place: &str, value: &Value) -> Result<()> {
        match place.rsplit_once('/') {
            None if tree(&self.text)?.is_none() => self
                .text
                .insert_str(0, &format!("{value}{}", self.newline())),
            Some((parent, key)) if self.get(place)?.is_none() => {
                self.add(parent, &json!({}))?;
                self.append(parent, Some(key), value)?;
            }
            _ => return Ok(()),
        }
        self.added.insert(place.to_owned());
        Ok(())
    }

    /// Undoes [`Self::add`]: removes what ralph added, if it still has that value.
    pub fn withdraw(&mut self, place: &str, value: &Value) -> Result<()> {
        if self.added.contains(place) && self.get(place)?.as_ref() == Some(value) {
            self.remove(place)?;
        }
        // What stays has become the user's, unless it is a container that may yet empty.
        if self
            .get(place)?
            .is_none_or(|left| !left.is_object() && !left.is_array())
        {
            self.added.remove(place);
        }
        match place.rsplit_once('/') {
            Some((parent, _)) => self.withdraw(parent, &json!({})),
            None => Ok(()),
        }
    }

    /// Adds to the end of a list, making the list if need be.
    pub fn push(&mut self, list: &str, value: &Value) -> Result<()> {
        self.add(list, &json!([]))?;
        self.append(list, None, value)
    }

    /// Replaces an element of a list, where it stands.
    pub fn replace(&mut self, place: &str, value: &Value) -> Result<()> {
        let (container, index) = self.item(place)?;
        let span = container.items[index].1.clone();
        let spread = self.text[span.clone()].contains('\n');
        let text = if spread {
            self.pretty(value, self.indent_at(span.start))?
        } else {
            value.to_string()
        };
        self.text.replace_range(span, &text);
        Ok(())
    }

    /// Removes a value, with its comma and the white space that came with it.
    pub fn remove(&mut self, place: &str) -> Result<()> {
        if place.is_empty() {
            let root = format!("{{}}{}", self.newline());
            self.text = self
                .text
                .strip_prefix(&root)
                .unwrap_or(&self.text)
                .to_owned();
            return Ok(());
        }
        let (JsonContainer { span, items }, index) = self.item(place)?;
        let item = items[index].1.clone();
        let previous_end = index.checked_sub(1).map(|previous| items[previous].1.end);
        let mut cut = self.text[..item.start].trim_end().len()..item.end;
        let comma = match (previous_end, items.get(index + 1)) {
            (_, Some(_)) => Some(self.comma_after(item.end)?),
            (Some(end), None) => Some(self.comma_after(end)?),
            (None, None) => {
                let closing = format!("{}{}", self.newline(), self.indent_at(span.start));
                if self.text[item.end..].starts_with(&closing) {
                    cut.end += closing.len();
                }
                None
            }
        };
        let mut text = self.text.clone();
        if let Some(comma) = comma.filter(|&comma| comma >= cut.end) {
            text.remove(comma);
        }
        // A `//` comment before the item must not swallow what follows the item.
        let gap = &text[previous_end.unwrap_or(span.start)..cut.start];
        let rest_of_line = text[cut.end..].lines().next().unwrap_or_default();
        if ends_in_line_comment(gap) && !rest_of_line.trim().is_empty() {
            cut.start = item.start;
        }
        text.replace_range(cut.clone(), "");
        if let Some(comma) = comma.filter(|&comma| comma < cut.start) {
            text.remove(comma);
        }
        self.text = text;
        Ok(())
    }

    /// Adds a member to an object or, with no key, an element to a list, in the container's own layout.
    fn append(&mut self, place: &str, key: Option<&str>, value: &Value) -> Result<()> {
        let JsonContainer { span, items } = self.container(place)?;
        let (bracket, kind) = if key.is_some() {
            ('{', "an object")
        } else {
            ('[', "a list")
        };
        ensure!(
            self.text[span.start..].starts_with(bracket),
            self.wrong_kind(place, span.start, kind)
        );

        let label = key
            .map(|key| format!("{}: ", json!(key)))
            .unwrap_or_default();
        let newline = self.newline();
        let outer = self.indent_at(span.start);
        let last = items.last().map(|(_, last)| last.clone());
        let is_spread = match last {
            Some(_) => self.text[span.clone()].contains('\n'),
            None => place.is_empty() || self.text[self.container("")?.span].contains('\n'),
        };
        let addition = if is_spread {
            let indent = match &last {
                Some(last) if self.text[span.start..last.start].contains('\n') => {
                    self.indent_at(last.start).to_owned()
                }
                _ => format!("{outer}{}", self.indent_unit()),
            };
            let closing = if last.is_none() {
                format!("{newline}{outer}")
            } else {
                String::new()
            };
            format!(
                "{newline}{indent}{label}{}{closing}",
                self.pretty(value, &indent)?
            )
        } else {
            format!("{}{label}{value}", if last.is_some() { " " } else { "" })
        };
        // After any comments, which belong to what is already there.
        let end = self.text[..span.end - 1].trim_end().len();
        self.text.insert_str(end, &addition);
        if let Some(last) = last {
            self.text.insert(last.end, ',');
        }
        Ok(())
    }

    fn container(&self, place: &str) -> Result<JsonContainer> {
        let missing = || format!("it has no {place}");
        let mut node = tree(&self.text)?.with_context(missing)?;
        for key in place.split('/').skip(1) {
            // Of two members with one name, the CLIs take the last.
            let child = match node {
                ast::Value::Object(object) => object
                    .properties
                    .into_iter()
                    .rfind(|member| member.name.as_str() == key)
                    .map(|member| member.value),
                ast::Value::Array(array) => key
                    .parse()
                    .ok()
                    .and_then(|index| array.elements.into_iter().nth(index)),
                _ => None,
            };
            node = child.with_context(missing)?;
        }
        let span = |node: &dyn Ranged| node.range().start..node.range().end;
        let items = match &node {
            ast::Value::Object(object) => object
                .properties
                .iter()
                .map(|member| (member.name.as_str().to_owned(), span(member)))
                .collect(),
            ast::Value::Array(array) => array
                .elements
                .iter()
                .enumerate()
                .map(|(index, element)| (index.to_string(), span(element)))
                .collect(),
            _ => Vec::new(),
        };
        Ok(JsonContainer {
            span: span(&node),
            items,
        })
    }

    fn item(&self, place: &str) -> Result<(JsonContainer, usize)> {
        let (parent, key) = place.rsplit_once('/').unwrap_or_default();
        let container = self.container(parent)?;
        let index = container.items.iter().rposition(|(name, _)| name == key);
        Ok((
            container,
            index.with_context(|| format!("it has no {place}"))?,
        ))
    }

    fn comma_after(&self, end: usize) -> Result<usize> {
        let mut scanner = jsonc_parser::Scanner::new(&self.text[end..], &Default::default());
        while scanner.scan()?.context("a comma is missing")? != jsonc_parser::tokens::Token::Comma {
        }
        Ok(end + scanner.token_start())
    }

    fn wrong_kind(&self, place: &str, at: usize, kind: &str) -> String {
        let name = if place.is_empty() {
            "the file".into()
        } else {
            place[1..].replace('/', ".")
        };
        format!(
            "line {}: {name} should be {kind}",
            crate::sys::text::line_at(&self.text, at)
        )
    }

    fn pretty(&self, value: &Value, indent: &str) -> Result<String> {
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(self.indent_unit().as_bytes());
        value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter))?;
        Ok(String::from_utf8(bytes)?.replace('\n', &format!("{}{indent}", self.newline())))
    }

    fn newline(&self) -> &'static str {
        newline_of(&self.text)
    }

    /// The file's own unit of indentation.
    fn indent_unit(&self) -> &str {
        let members = self
            .text
            .lines()
            .filter(|line| line.trim_start().starts_with('"'));
        members
            .map(indent_of)
            .find(|indent| !indent.is_empty())
            .unwrap_or("  ")
    }

    fn indent_at(&self, at: usize) -> &str {
        indent_of(&self.text[self.text[..at].rfind('\n').map_or(0, |newline| newline + 1)..])
    }
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn ends_in_line_comment(gap: &str) -> bool {
    let mut scanner = jsonc_parser::Scanner::new(gap, &Default::default());
    let last = std::iter::from_fn(|| scanner.scan().ok().flatten()).last();
    matches!(last, Some(jsonc_parser::tokens::Token::CommentLine(_)))
}
