//! What one line says, judged by words and marks that tools of every ecosystem share.

/// How much a line tells about a failure, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A test that passed, a download, a crate that compiled.
    Routine,
    Plain,
    Warning,
    /// The start of a step or command.
    Command,
    /// A place in a source file.
    Location,
    /// A word of trouble in passing.
    Trouble,
    /// What was expected, and what came.
    Detail,
    /// An error, or a test that failed.
    Failure,
    /// A count of failures.
    Summary,
    /// A command's exit code, or a CI service's last word.
    Exit,
}

use Severity::*;

impl Severity {
    pub const COUNT: usize = Exit as usize + 1;

    pub fn parse(line: &str) -> Self {
        let line = line.trim_ascii_start();
        let mut words = Words {
            line: line.as_bytes(),
            at: 0,
        }
        .peekable();
        let mut severity = by_marks(line);
        if matches!(severity, Routine | Command) {
            return severity;
        }
        let mut previous = Word::NONE;
        let mut place = 0;
        let mut has_passed = false;
        let mut is_warning = false;
        while let Some(word) = words.next() {
            let next = *words.peek().unwrap_or(&Word::NONE);
            match word.severity(previous, next, place) {
                Routine => has_passed |= severity < Failure,
                Warning => is_warning |= severity < Failure,
                found => severity = severity.max(found),
            }
            if !word.is_number() {
                place += 1;
            }
            previous = word;
        }
        match severity {
            Summary | Exit => severity,
            _ if has_passed => Routine,
            _ if is_warning => Warning,
            _ => severity,
        }
    }
}

/// Whether a line that was overwritten only showed progress.
pub fn is_progress(line: &str) -> bool {
    Severity::parse(line) < Location
}

/// What the marks at the start or end of a line say.
fn by_marks(line: &str) -> Severity {
    let starts = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    match line.as_bytes() {
        [b'$' | b'+', b' ', b'a'..=b'z' | b'.' | b'/', ..] => Command,
        [b'#', ..] if starts(&["##[group]Run ", "##[command]"]) => Command,
        [b'E', b' ', b' ', ..] | [b'e', b':', b' ', ..] | [b'E', b':', b' ', ..] => Failure,
        [b'n', ..] if starts(&["not ok ", "npm ERR!"]) => Failure,
        [b'1'..=b'9', b')', b' ', ..] | [b'1'..=b'9', b'0'..=b'9', b')', b' ', ..] => Failure,
        [b'-', ..] if line.ends_with(" stdout ----") => Failure,
        [b'_', b'_' | b' ', .., b'_']
            if line.contains("_ ") && line.contains(char::is_alphabetic) =>
        {
            Failure
        }
        [b'>', b' ', b' ' | b'0'..=b'9', ..] => Detail,
        [b'o', b'k', b' ' | b'\t', ..] => Routine,
        [b'=', ..] if starts(&["=== RUN", "=== PAUSE", "=== CONT"]) => Routine,
        [b'W', ..] if line == "WARNING: DATA RACE" => Failure,
        [b'd' | b'D' | b'W', ..] if starts(&["diff --git ", "Diff in ", "Would reformat"]) => {
            Detail
        }
        _ if line.ends_with(" ... ok") || line.ends_with(" PASSED") => Routine,
        _ if line.is_ascii() => Plain,
        _ => by_symbol(line),
    }
}

/// The tick or cross before a test's name, which a workspace tool may have put its own prefix in front of.
fn by_symbol(line: &str) -> Severity {
    match line.chars().take(80).find(|c| !c.is_ascii()) {
        Some('✓' | '✔' | '√' | '✅' | '○') => Routine,
        Some('✕' | '✗' | '✘' | '✖' | '❌' | '⨯' | '●') if !line.ends_with("● Console") => {
            Failure
        }
        Some('×') if line.starts_with('×') || line.contains("  × ") => Failure,
        _ => Plain,
    }
}

/// A run of letters, digits and underscores, with the bytes on each side.
#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a [u8],
    before: u8,
    rest: &'a [u8],
}

/// The words of a line.
struct Words<'a> {
    line: &'a [u8],
    at: usize,
}

impl<'a> Iterator for Words<'a> {
    type Item = Word<'a>;

    fn next(&mut self) -> Option<Word<'a>> {
        let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let start = self.at + self.line[self.at..].iter().position(is_inside)?;
        self.at = start
            + self.line[start..]
                .iter()
                .take_while(|byte| is_inside(byte))
                .count();
        let before = self.line[..start].last().copied().unwrap_or(b' ');
        Some(Word {
            text: &self.line[start..self.at],
            before,
            rest: &self.line[self.at..],
        })
    }
}

impl Word<'_> {
    const NONE: Self = Self {
        text: b"",
        before: b' ',
        rest: b"",
    };

    fn is_number(self) -> bool {
        self.text.first().is_some_and(u8::is_ascii_digit)
    }

    fn is(self, words: &[&str]) -> bool {
        words
            .iter()
            .any(|word| self.text.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// Whether it is only part of a path, flag or package name, as in `src/error.rs` or `--fail-fast`.
    fn is_in_name(self) -> bool {
        matches!(self.before, b'/' | b'\\' | b'-' | b'@')
            || matches!(
                self.rest,
                [
                    b'/' | b'\\' | b'-' | b'.' | b'@',
                    b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9',
                    ..,
                ]
            )
            || self.rest.starts_with(b"::")
    }

    /// Whether it is followed as `error:` and `error[E0308]` are.
    fn is_label(self) -> bool {
        matches!(
            self.rest,
            [b':' | b'[' | b']' | b'!', ..] | [b' ', b' ' | b':' | b'[', ..] | []
        )
    }

    /// What this word says between its neighbours. `place` is the number of words before it, numbers aside.
    fn severity(self, previous: Self, next: Self, place: usize) -> Severity {
        if self.before == b'.' && self.is_location() {
            return Location;
        }
        if self.is_number() || self.text.len() < 3 || self.is_in_name() {
            return Plain;
        }
        let mut lower = [0; 12];
        let Some(lower) = lower.get_mut(..self.text.len()) else {
            return self.as_type_name();
        };
        lower
            .iter_mut()
            .zip(self.text)
            .for_each(|(lower, byte)| *lower = byte.to_ascii_lowercase());
        let is_shouted = || !self.text.iter().any(u8::is_ascii_lowercase);
        match &*lower {
            b"error" | b"errors" | b"err" | b"fail" | b"failed" | b"failing" | b"failure"
            | b"failures" | b"problem" | b"problems" | b"offense" | b"offenses" => {
                self.as_failure(previous, next, place)
            }
            b"fatal" | b"panic" | b"exception" | b"critical"
                if self.is_label() || is_shouted() || place == 0 =>
            {
                Failure
            }
            b"panicked" | b"traceback" | b"segfault" | b"segmentation" | b"sigsegv"
            | b"sigabrt" | b"sigkill" => Failure,
            b"timeout" | b"conflict" | b"aborted"
                if is_shouted() && !self.rest.starts_with(b"=") =>
            {
                Failure
            }
            b"caused" if place == 0 => Failure,
            b"wrong" if previous.is(&["went"]) => Failure,
            b"code" | b"status"
                if previous.is(&["exit", "with"]) && next.is_number() && next.text != b"0" =>
            {
                Exit
            }
            b"expected" | b"received" | b"actual" | b"left" | b"right" | b"got" | b"want"
                if self.is_label() =>
            {
                Detail
            }
            b"expected" | b"assert" | b"assertion" | b"expect" if place < 3 => Detail,
            b"found" | b"such"
                if previous.is(&["not", "no"]) || place < 4 && self.rest.starts_with(b",") =>
            {
                Trouble
            }
            b"not" if previous.is(&["could", "can", "did", "does"]) => Trouble,
            b"out"
                if previous.is(&["timed"])
                    || next.is(&["of"]) && next.rest.starts_with(b" memory") =>
            {
                Trouble
            }
            b"cannot" | b"couldn" | b"unable" | b"denied" | b"refused" | b"undefined"
            | b"unresolved" | b"invalid" | b"unexpected" | b"missing" | b"mismatch" | b"killed"
            | b"aborted" | b"unauthorized" | b"forbidden" | b"conflict" | b"exceeded"
            | b"fatal" | b"panic" | b"exception" | b"deadlock" | b"crashed" | b"expected"
            | b"unhandled" | b"uncaught" => Trouble,
            b"line" if next.is_number() && previous.rest.starts_with(b"\",") => Location,
            b"warning" | b"warn" if self.is_label() || is_shouted() || place < 2 => Warning,
            b"pass" | b"passed" | b"skip" | b"skipped" | b"xfail" | b"xpass" if is_shouted() => {
                Routine
            }
            b"compiling" | b"checking" | b"downloading" | b"downloaded" | b"collecting"
            | b"unpacking" | b"installing" | b"fetching" | b"extracting" | b"resolving"
            | b"receiving"
                if place == 0 && !self.rest.ends_with(b"FAILED") =>
            {
                Routine
            }
            _ => self.as_type_name(),
        }
    }

    /// Whether it is the `rs` of `main.rs:12`, or the `ts` of `app.ts(3,7)`.
    fn is_location(self) -> bool {
        self.text.len() <= 6
            && !self.is_number()
            && matches!(
                self.rest,
                [b':' | b'(', b'1'..=b'9', ..] | [b':', b'[', b'1'..=b'9', ..]
            )
    }

    /// What it says as the name of an error's type: `TypeError: ...`, `java.io.IOException`.
    fn as_type_name(self) -> Severity {
        let is_error = self.text.ends_with(b"Error") || self.text.ends_with(b"Exception");
        match is_error {
            true if self.is_label() || self.rest.starts_with(b" at ") => Failure,
            true => Trouble,
            false => Plain,
        }
    }

    /// What a word such as `error` or `failed` says: a count, a label, or only a mention.
    fn as_failure(self, previous: Self, next: Self, place: usize) -> Severity {
        let is_counted_before =
            previous.is_number() && previous.rest.len() == self.text.len() + self.rest.len() + 1;
        let is_counted_after = next.is_number()
            && matches!(self.rest, [b':' | b'=', ..])
            && !self.is(&["error", "err"]);
        let is_count = |word: Self| {
            word.text.iter().all(u8::is_ascii_digit) && !matches!(word.before, b':' | b'.')
        };
        let is_shouted = !self.text.iter().any(u8::is_ascii_lowercase);
        let is_member = self.before == b'.' && !previous.rest.starts_with(b"..");
        let count = if is_counted_after {
            Some(next)
        } else {
            is_counted_before.then_some(previous)
        };
        match count.filter(|&count| is_count(count) && !is_shouted) {
            Some(count) if count.text == b"0" => Plain,
            Some(_) => Summary,
            None if previous.is(&["no", "without"]) => Plain,
            None if self.is(&["failed"]) && previous.is(&["test", "tests", "build", "job"]) => {
                Summary
            }
            None if is_shouted || self.is_label() && !is_member => Failure,
            None if self.is(&["error", "failed"])
                && (place == 0 || previous.rest.starts_with(b": ")) =>
            {
                Failure
            }
            None if self.is(&["error"]) && previous.rest.starts_with(b" - ") => Failure,
            None => Trouble,
        }
    }
}
