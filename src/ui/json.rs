//! JSON as ralph prints it.

use serde_json::{Value, json};

use crate::store::model::Entry;

/// JSON in printable ASCII, which no terminal or code page can misread. Gemini corrupts long replies in raw UTF-8.
pub fn json(value: &Value) -> String {
    let mut ascii = String::new();
    for c in value.to_string().chars() {
        if c <= '~' {
            ascii.push(c);
        } else {
            ascii.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    ascii
}

/// An event as a line of JSON. Where the events of several loops are mixed, `id` says whose it is.
pub fn event_json(entry: &Entry, id: Option<&str>) -> String {
    let mut value = json!(entry);
    if let Some(id) = id {
        value["loop"] = json!(id);
    }
    json(&value)
}
