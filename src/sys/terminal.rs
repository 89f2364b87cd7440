//! Prints what people read. Everything that passes here is redacted, so no caller has to remember that.

use std::io::{self, Write};

use super::secrets;

/// Writes a line to `stream`, without its secrets. Unlike `println!`, it returns the error of a closed pipe.
pub fn write_line(mut stream: impl Write, line: &str) -> io::Result<()> {
    writeln!(stream, "{}", secrets::redact(line))
}

/// Prints a line to stderr, without its secrets. If stderr is closed, there is nobody to tell.
pub fn print_error(line: &str) {
    let _ = write_line(io::stderr(), line);
}
