//! The keys of `ralphci.json`, by dotted name. Each is taken once, so what is left over is what ralph does not know.

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value};

use crate::sys::span::Span;
use crate::sys::text;

const MAX_DEPTH: usize = 20;

/// The keys of one `ralphci.json`: those still to be read, and the names that were asked for.
pub struct RalphCiKeys {
    /// Each name as the file spells it.
    left: Vec<(String, Value)>,
    taken: Vec<String>,
}

impl RalphCiKeys {
    pub fn parse(json: &str) -> Result<Self> {
        let mut keys = Self {
            left: Vec::new(),
            taken: Vec::new(),
        };
        match jsonc_parser::parse_to_ast(json, &Default::default(), &Default::default())?
            .value
            .map(Value::from)
        {
            Some(Value::Object(object)) => keys.add("", object, 0),
            _ => bail!("it must hold one object, such as {{\"runner\": \"claude\"}}"),
        }
        Ok(keys)
    }

    fn add(&mut self, prefix: &str, object: Map<String, Value>, depth: usize) {
        for (name, value) in object
            .into_iter()
            .filter(|(name, _)| !name.starts_with(['$', '/', '_']))
        {
            match value {
                Value::Object(inner) if depth < MAX_DEPTH => {
                    self.add(&format!("{prefix}{name}."), inner, depth + 1)
                }
                Value::Null => {}
                value => self.left.push((format!("{prefix}{name}"), value)),
            }
        }
    }

    /// The value of the first of several spellings, which are set apart by spaces, as `read` makes it out.
    fn take<T>(
        &mut self,
        names: &str,
        wanted: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        for name in names.split(' ') {
            self.taken.push(name.to_owned());
            let own = plain(name);
            // `"ci": false` must not pass for a table that says nothing.
            if let Some((table, _)) = self
                .left
                .iter()
                .find(|(other, _)| own.starts_with(&(plain(other) + ".")))
            {
                bail!(
                    "`{}` must be an object, with keys such as `{name}`",
                    text::one_line(table, 80)
                );
            }
            found = found.or(self
                .left
                .extract_if(.., |(other, _)| plain(other) == own)
                .last());
        }
        let Some((name, value)) = found.filter(|(_, value)| value != "") else {
            return Ok(None);
        };
        let written = value
            .as_str()
            .map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        let read = if value.is_array() {
            None
        } else {
            read(&written)
        };
        read.map(Some).ok_or_else(|| {
            anyhow!(
                "`{name}` is {}; give {wanted}",
                text::clip(&value.to_string(), 80)
            )
        })
    }

    pub fn text(&mut self, names: &str) -> Result<Option<String>> {
        self.take(names, "a string", |text| Some(text.to_owned()))
    }

    pub fn switch(&mut self, names: &str) -> Result<Option<bool>> {
        self.take(names, "true or false", |text| {
            text.to_lowercase().parse().ok()
        })
    }

    pub fn word(&mut self, names: &str, words: &[&'static str]) -> Result<Option<&'static str>> {
        self.take(names, &words.join(" or "), |text| {
            words
                .iter()
                .copied()
                .find(|word| plain(word) == plain(text))
        })
    }

    /// A number of `unit`s of seconds. Zero leaves ralph's own default.
    pub fn time(&mut self, names: &str, unit: f64) -> Result<Option<Span>> {
        let read = |text: &str| match text.parse::<f64>().ok().filter(|number| *number >= 0.0)? {
            0.0 => Some(None),
            number => format!("{}s", (number * unit).ceil())
                .parse()
                .ok()
                .map(Some),
        };
        Ok(self.take(names, "a number of 0 or more", read)?.flatten())
    }

    /// Takes a key that ralph cannot act on. True if it asks for anything but `usual`, which ralph does anyway.
    pub fn differs(&mut self, name: &str, usual: &str) -> Result<bool> {
        Ok(self
            .take(name, "a single value", |text| {
                Some(plain(text) != plain(usual))
            })?
            .unwrap_or(false))
    }

    /// A warning for each key that nobody took.
    pub fn leftovers(self) -> Vec<String> {
        let warn = |(name, _): &(String, Value)| {
            let likeness =
                |known: &String| strsim::normalized_levenshtein(&plain(name), &plain(known));
            let closest = self
                .taken
                .iter()
                .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            let hint = closest
                .filter(|it| likeness(it) > 0.8)
                .map_or(".".into(), |it| format!("; did you mean `{it}`?"));
            format!(
                "`{}` is not supported, and is ignored{hint}",
                text::one_line(name, 80)
            )
        };
        self.left.iter().map(warn).collect()
    }
}

/// A name without its letter case and separators.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}
