//! Reads the TOML of a settings file, in which a key may be spelled in any letter case and with `-` for `_`.

use anyhow::Result;
use serde::de::DeserializeOwned;
use toml_edit::{Item, TableLike};

use super::mistake;

/// Reads the text of a file. An error names the line and the fix.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let document = toml_edit::Document::parse(text)
        .map_err(|error| mistake::explain(text, error.span(), error.message()))?;
    let mut plain = text.to_owned();
    normalise_keys(document.as_table(), &mut plain);
    toml_edit::de::from_str(&plain)
        .map_err(|error| mistake::explain(text, error.span(), error.message()))
}

/// Turns `Max-Iterations` into `max_iterations` in place, so that errors still name the right line.
fn normalise_keys(table: &dyn TableLike, text: &mut String) {
    for (name, item) in table.iter() {
        let own_span = table.key(name).and_then(toml_edit::Key::span);
        // Of several `[[Check]]` headers, the key knows only the first.
        let headers = item
            .as_array_of_tables()
            .into_iter()
            .flatten()
            .filter_map(|table| {
                let start = table.span()?.start;
                Some(start..start + text.get(start..)?.find("]]")?)
            });
        for span in headers.chain(own_span).collect::<Vec<_>>() {
            let plain = text[span.clone()].to_ascii_lowercase().replace('-', "_");
            text.replace_range(span, &plain);
        }
        for inner in tables_in(item) {
            normalise_keys(inner, text);
        }
    }
}

/// The tables directly inside an item, however they are written.
fn tables_in(item: &Item) -> Vec<&dyn TableLike> {
    let listed = item
        .as_array_of_tables()
        .into_iter()
        .flatten()
        .map(|table| table as &dyn TableLike);
    let inline = item
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|value| Some(value.as_inline_table()? as _));
    item.as_table_like()
        .into_iter()
        .chain(listed)
        .chain(inline)
        .collect()
}
