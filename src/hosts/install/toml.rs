//! Edits TOML by splicing its text. `toml_edit` finds the places.
//!
//! Its writer is not used: it drops CRLF, adds a final newline and regroups dotted keys, which no uninstall can undo.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail};
use toml_edit::{Item, Table};

use super::newline::newline_of;
use crate::sys::text::line_at;

const BEGIN: &str = "[ralph: begin]";
const END: &str = "[ralph: end]";

pub fn parse(text: &str) -> Result<Table> {
    let document = toml_edit::Document::parse(text).map_err(|error| {
        anyhow!(
            "line {}: {}",
            line_at(text, error.span().map_or(0, |span| span.start)),
            error.message()
        )
    })?;
    Ok(document.into_table())
}

/// The text of a TOML file under edit.
pub struct TomlEditor {
    pub text: String,
    /// The keys and tables that ralph added, in this run or an earlier one.
    pub added: BTreeSet<String>,
}

/// The four ways to write a TOML string.
#[derive(Clone, Copy)]
enum TomlQuotes {
    Basic,
    Literal,
    LongBasic,
    LongLiteral,
}

impl TomlQuotes {
    fn parse(raw: &str) -> Self {
        match raw.as_bytes() {
            [b'"', b'"', b'"', ..] => Self::LongBasic,
            [b'\'', b'\'', b'\'', ..] => Self::LongLiteral,
            [b'\'', ..] => Self::Literal,
            _ => Self::Basic,
        }
    }

    fn width(self) -> usize {
        if matches!(self, Self::Basic | Self::Literal) {
            1
        } else {
            3
        }
    }

    /// Text as it must be written between these quotes. Literal strings have no escapes, so they get look-alikes.
    fn spell(self, text: &str, newline: &str) -> String {
        let escaped = || text.replace('\\', r"\\").replace('"', "\\\"");
        match self {
            Self::Basic => escaped().replace('\n', r"\n"),
            Self::LongBasic => escaped().replace('\n', newline),
            Self::Literal => text.replace('\'', "’").replace('\n', " "),
            Self::LongLiteral => text.replace("'''", "’’’").replace('\n', newline),
        }
    }
}

impl TomlEditor {
    /// Puts a marked passage at the end of a top-level string, or renews the one that is there.
    pub fn set_passage(&mut self, key: &str, passage: &str) -> Result<()> {
        let marked = format!("{BEGIN}\n{}\n{END}", passage.trim());
        let newline = self.newline();
        let Some(string) = self.string(key)? else {
            let line = format!(
                "{key} = \"\"\"{newline}{}\"\"\"",
                TomlQuotes::LongBasic.spell(&marked, newline)
            );
            return self.insert_top_level(&line);
        };
        let quotes = TomlQuotes::parse(&self.text[string.clone()]);
        let end = string.end - quotes.width();
        match self.passage(&string) {
            Some(old) => self
                .text
                .replace_range(old, &quotes.spell(&marked, newline)),
            None => self
                .text
                .insert_str(end, &quotes.spell(&format!("\n\n{marked}"), newline)),
        }
        Ok(())
    }

    /// Undoes [`Self::set_passage`].
    pub fn remove_passage(&mut self, key: &str) -> Result<()> {
        let Ok(Some(string)) = self.string(key) else {
            return Ok(());
        };
        let Some(passage) = self.passage(&string) else {
            return Ok(());
        };
        let quotes = TomlQuotes::parse(&self.text[string.clone()]);
        let before = &self.text[string.start + quotes.width()..passage.start];
        let gaps = ["\r\n", "\n"].map(|newline| quotes.spell("\n\n", newline));
        let gap = gaps
            .iter()
            .find(|gap| before.ends_with(gap.as_str()))
            .map_or(0, String::len);
        // Only a key that ralph added has no gap before the passage.
        if gap == 0 && before.trim().is_empty() && passage.end + quotes.width() == string.end {
            self.remove_lines(string);
        } else {
            self.text
                .replace_range(passage.start - gap..passage.end, "");
        }
        Ok(())
    }

    /// Sets `key = true` in a top-level table, unless it has a value.
    pub fn add_flag(&mut self, table: &str, key: &str) -> Result<()> {
        let root = parse(&self.text)?;
        let line = format!("{key} = true");
        let newline = self.newline();
        match root.get(table) {
            Some(item) if item.get(key).is_some() => return Ok(()),
            Some(Item::Table(found)) if found.is_dotted() => {
                self.insert_top_level(&format!("{table}.{line}"))?
            }
            Some(Item::Table(found)) if !found.is_implicit() => {
                self.insert_line_after(span(found.span())?.end, &line)
            }
            None | Some(Item::Table(_)) => {
                let end = self.text.trim_end().len();
                self.insert_line_after(end, &format!("{newline}[{table}]{newline}{line}"));
                self.added.insert(table.to_owned());
            }
            Some(item) => match item.as_inline_table() {
                Some(inline) => {
                    let comma = if inline.is_empty() { "" } else { "," };
                    self.text
                        .insert_str(span(item.span())?.start + 1, &format!(" {line}{comma}"));
                }
                None => bail!(
                    "line {}: {table} should be a table",
                    line_at(&self.text, span(item.span())?.start)
                ),
            },
        }
        self.added.insert(format!("{table}.{key}"));
        Ok(())
    }

    /// Undoes [`Self::add_flag`], if ralph added the flag and it is still true.
    pub fn withdraw_flag(&mut self, table: &str, key: &str) -> Result<()> {
        let added_flag = self.added.remove(&format!("{table}.{key}"));
        let added_table = self.added.remove(table);
        let root = parse(&self.text)?;
        let Some((parent, flag)) = root
            .get(table)
            .and_then(|parent| Some((parent, parent.get(key)?)))
        else {
            return Ok(());
        };
        if !added_flag || flag.as_bool() != Some(true) {
            return Ok(());
        }
        let value = span(flag.span())?;
        let Item::Table(found) = parent else {
            let key_start = span(
                parent
                    .as_inline_table()
                    .and_then(|inline| inline.key(key)?.span()),
            )?
            .start;
            let rest = &self.text[value.end..];
            let end = rest
                .trim_start()
                .strip_prefix(',')
                .map_or(value.end, |rest| self.text.len() - rest.len());
            let start = key_start - usize::from(self.text[..key_start].ends_with(' '));
            self.text.replace_range(start..end, "");
            return Ok(());
        };
        self.remove_lines(value);
        if added_table && !found.is_dotted() && found.get_values().len() == 1 {
            let header = span(found.span())?.start;
            let after_blank = self.text[..header].strip_suffix(self.newline());
            let blank = after_blank.filter(|before| before.is_empty() || before.ends_with('\n'));
            self.remove_lines(blank.map_or(header, str::len)..header + 1);
        }
        Ok(())
    }

    /// Where a top-level string lies, with its quotes.
    fn string(&self, key: &str) -> Result<Option<Range<usize>>> {
        let root = parse(&self.text)?;
        let Some(item) = root.get(key) else {
            return Ok(None);
        };
        if !item.is_str() {
            bail!(
                "line {}: {key} should be a string",
                line_at(&self.text, item.span().map_or(0, |span| span.start))
            );
        }
        span(item.span()).map(Some)
    }

    /// Where ralph's marked passage lies in a string.
    fn passage(&self, string: &Range<usize>) -> Option<Range<usize>> {
        let raw = &self.text[string.clone()];
        let end = raw.rfind(END)?;
        Some(string.start + raw[..end].rfind(BEGIN)?..string.start + end + END.len())
    }

    /// Adds a line before the first table. Editors want a `#:schema` line to stay first.
    fn insert_top_level(&mut self, line: &str) -> Result<()> {
        let root = parse(&self.text)?;
        let last = root
            .get_values()
            .iter()
            .filter_map(|(_, value)| value.span())
            .map(|span| span.end)
            .max();
        match last.or(self.text.starts_with("#:").then_some(1)) {
            Some(end) => self.insert_line_after(end, line),
            None => self.insert_line_after(0, line),
        }
        Ok(())
    }

    /// Adds a line after the one that holds `at`, or else, at 0, before all others.
    fn insert_line_after(&mut self, at: usize, line: &str) {
        let newline = self.newline();
        match at {
            0 => self.text.insert_str(0, &format!("{line}{newline}")),
            _ => self
                .text
                .insert_str(self.line_end(at), &format!("{newline}{line}")),
        }
    }

    /// Undoes [`Self::insert_line_after`], for the lines that a span touches.
    fn remove_lines(&mut self, span: Range<usize>) {
        let end = self.line_end(span.end);
        let cut = match self.text[..span.start].rfind('\n') {
            Some(newline) => newline - usize::from(self.text[..newline].ends_with('\r'))..end,
            None => {
                0..self.text[end..]
                    .find('\n')
                    .map_or(end, |newline| end + newline + 1)
            }
        };
        self.text.replace_range(cut, "");
    }

    fn line_end(&self, at: usize) -> usize {
        self.text[at..]
            .find(['\r', '\n'])
            .map_or(self.text.len(), |length| at + length)
    }

    fn newline(&self) -> &'static str {
        newline_of(&self.text)
    }
}

fn span(span: Option<Range<usize>>) -> Result<Range<usize>> {
    span.context("its layout is one that ralph cannot edit")
}
