//! Line endings, so that an edit follows the file's own.

/// The line ending that a text uses.
pub fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
