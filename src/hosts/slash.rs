//! Reads ralph's commands out of what a user typed in a CLI. No shell is involved, and the task stays as typed.

use anyhow::{Result, anyhow, bail};
use clap::{CommandFactory, Parser};

use crate::config::Options;

/// Each opening quote, with the quotes that may close it.
const QUOTES: &[(char, &[char])] = &[
    ('"', &['"', '”']),
    ('\'', &['\'', '’']),
    ('“', &['”', '"']),
    ('‘', &['’', '\'']),
    ('„', &['“', '”']),
];
/// How many bytes at the end of a task are searched for options.
const MAX_TRAILING_OPTIONS: usize = 8 << 10;

/// One of ralph's commands, as typed in a CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command<'a> {
    /// With the task and options, still as typed.
    Start(&'a str),
    /// With the loop's id, or nothing.
    Resume(&'a str),
    Cancel,
    Status,
    Help,
}

impl<'a> Command<'a> {
    /// The command that a message starts with: `/ralph …`, `/ralph:cancel`, `$ralph cancel`, `/prompts:ralph …`.
    pub fn parse(message: &'a str) -> Option<Self> {
        let (name, arguments) = split_word(message.trim());
        let name = name
            .strip_prefix("/prompts:")
            .or_else(|| name.strip_prefix(['/', '$']))?;
        match name.strip_prefix("ralph")? {
            "" | ":ralph" => {
                let (verb, rest) = split_word(arguments);
                let id = ResumeArguments::parse(rest).id;
                let is_id = id.len() <= 8 && id.chars().all(|c| c.is_ascii_hexdigit());
                let is_verb = rest.is_empty() || (verb == "resume" && is_id);
                match Self::named(verb, rest) {
                    Some(command) if is_verb => Some(command),
                    _ => Some(Self::Start(arguments)),
                }
            }
            suffix => Self::named(suffix.strip_prefix(':')?, arguments),
        }
    }

    /// Like [`Self::parse`], for a CLI in which `$ralph` is only text.
    pub fn parse_slash(message: &'a str) -> Option<Self> {
        if !message.trim_start().starts_with('/') {
            return None;
        }
        Self::parse(message)
    }

    fn named(verb: &str, rest: &'a str) -> Option<Self> {
        match verb.to_ascii_lowercase().as_str() {
            "cancel" | "stop" => Some(Self::Cancel),
            "status" => Some(Self::Status),
            "resume" => Some(Self::Resume(rest)),
            "help" | "--help" | "-h" => Some(Self::Help),
            _ => None,
        }
    }
}

/// The arguments of [`Command::Resume`].
pub(super) struct ResumeArguments {
    /// Empty if none was given.
    pub id: String,
    pub reload: bool,
    pub trust: bool,
}

impl ResumeArguments {
    pub fn parse(arguments: &str) -> Self {
        let is_flag = |word: &&str| ["--reload", "--trust"].contains(word);
        let (flags, rest): (Vec<_>, Vec<_>) = arguments.split_whitespace().partition(is_flag);
        Self {
            id: rest.join(" "),
            reload: flags.contains(&"--reload"),
            trust: flags.contains(&"--trust"),
        }
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The arguments of [`Command::Start`].
#[derive(Debug)]
pub struct Start<'a> {
    pub task: &'a str,
    pub options: Options,
    /// One of ralph's options in the middle of a bare task, where it is only text.
    pub stray_option: Option<&'a str>,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct SlashOptions {
    #[command(flatten)]
    options: Options,
}

impl<'a> Start<'a> {
    pub fn parse(arguments: &'a str) -> Result<Self> {
        let reader = OptionReader(SlashOptions::command());
        let (mut words, rest) = reader.options(arguments.trim());
        let (task, trailing, stray_option) = match reader.quoted_task(rest) {
            Some((task, trailing)) => (task, trailing, None),
            None => {
                let (task, trailing) = reader.bare_task(rest);
                let stray = task
                    .split_whitespace()
                    .find(|word| reader.known(word).is_some());
                (task, trailing, stray)
            }
        };
        if let Some(verb) = mistyped_verb(arguments.trim()) {
            bail!("did you mean `{verb}`? To make that one word the task, put it in quotes");
        }
        let (more, unknown) = reader.options(trailing);
        words.extend(more);
        words.extend(unknown.split_whitespace().map(str::to_owned));
        let options = SlashOptions::try_parse_from(words)
            .map_err(|error| anyhow!(summary(&error)))?
            .options;
        Ok(Self {
            task,
            options,
            stray_option,
        })
    }
}

/// The verb that a word is one typo away from, since `$ralph cancle` must not start a loop.
fn mistyped_verb(word: &str) -> Option<&'static str> {
    let is_close = |verb: &&str| {
        word.len() <= 8 && strsim::damerau_levenshtein(verb, &word.to_lowercase()) == 1
    };
    ["cancel", "status", "resume", "help", "stop"]
        .into_iter()
        .find(is_close)
}

/// Clap's message, without the usage of a program that the user did not run.
fn summary(error: &clap::Error) -> String {
    let message = error.render().to_string();
    let lines = message
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:"));
    let lines = lines.filter(|line| {
        !line.is_empty() && !line.starts_with("For more") && !line.contains("'-- -")
    });
    lines
        .map(|line| {
            line.trim_start_matches("error: ")
                .trim_start_matches("tip: ")
        })
        .collect::<Vec<_>>()
        .join("; ")
}

/// Tells options from the task, by clap's own list of them.
struct OptionReader(clap::Command);

impl OptionReader {
    /// Reads options from the start of `text`. Gives them as arguments for clap, and the rest of the text.
    fn options<'a>(&self, mut text: &'a str) -> (Vec<String>, &'a str) {
        let mut words = Vec::new();
        loop {
            let (word, after_word) = split_word(text);
            let Some(name) = option_name(word) else { break };
            let takes_value = match self.known(word) {
                Some(option) => option.get_action().takes_values(),
                None if self.is_typo(name) => true,
                None => break,
            };
            let value = match word.find('=') {
                Some(equals) => Some(take_value(&text[equals + 1..])),
                None if takes_value && !after_word.is_empty() && !after_word.starts_with("--") => {
                    Some(take_value(after_word))
                }
                None => None,
            };
            // `cargo fmt --check` at the end of a task is no option of ours.
            if value.is_none() && takes_value && !name.contains('-') && self.known(word).is_some() {
                break;
            }
            match value {
                Some((value, rest)) => {
                    words.push(format!("--{name}={value}"));
                    text = rest;
                }
                None => {
                    words.push(format!("--{name}"));
                    text = after_word;
                }
            }
        }
        (words, text)
    }

    fn is_all_options(&self, text: &str) -> bool {
        text.len() <= MAX_TRAILING_OPTIONS && self.options(text).1.is_empty()
    }

    /// The task inside its quotes, and what follows them. Quotes within it need no escape.
    fn quoted_task<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let (inside, closers) = open_quote(text)?;
        let splits = || closing_quotes(inside, closers);
        let (first_part, after_first) = splits().next()?;
        // In `"a" should be "b"` the first quote closes before another opens, so the quotes belong to the task.
        let has_no_inner_quote = !first_part.contains(closers) && !first_part.contains(['“', '‘']);
        if has_no_inner_quote
            && !first_part.ends_with(' ')
            && !after_first.is_empty()
            && !after_first.starts_with(DASHES)
        {
            return None;
        }
        let clean = splits().find(|(_, rest)| self.is_all_options(rest));
        clean.or_else(|| splits().filter(|(_, rest)| rest.starts_with(DASHES)).last())
    }

    /// The task, and the run of options that ends the text.
    fn bare_task<'a>(&self, text: &'a str) -> (&'a str, &'a str) {
        let is_lone_option = text.starts_with("--") && !text.contains(char::is_whitespace);
        if is_lone_option {
            return ("", text);
        }
        let mut starts = text.match_indices(DASHES).map(|(at, _)| at);
        let start = starts.find(|&at| {
            text[..at].ends_with(char::is_whitespace) && self.is_all_options(&text[at..])
        });
        let (task, options) = text.split_at(start.unwrap_or(text.len()));
        (task.trim_end(), options)
    }

    /// The option of ralph's that a word names.
    fn known(&self, word: &str) -> Option<&clap::Arg> {
        let name = option_name(word)?;
        self.0
            .get_arguments()
            .find(|option| option.get_long() == Some(name))
    }

    /// Whether a name is close to one of ralph's options. Only long names count, since short ones such as `ci` are a
    /// typo away from too many other programs' flags.
    fn is_typo(&self, name: &str) -> bool {
        let letters = |name: &str| name.replace(['-', '_'], "").to_lowercase();
        let typed = letters(name);
        let mut long_names = self
            .0
            .get_arguments()
            .filter_map(clap::Arg::get_long)
            .map(letters);
        typed == "max"
            || long_names.any(|known| {
                let is_part =
                    typed.len() >= 7 && (known.starts_with(&typed) || known.ends_with(&typed));
                is_part
                    || (known.len() >= 7
                        && strsim::damerau_levenshtein(&known, &typed) <= known.len() / 5)
            })
    }
}

/// What may start an option. Editors turn `--` into one of the long dashes.
const DASHES: [char; 3] = ['-', '–', '—'];

/// The name in a word that looks like a long option.
fn option_name(word: &str) -> Option<&str> {
    let name = word
        .strip_prefix(DASHES)?
        .trim_start_matches('-')
        .split('=')
        .next()?;
    let is_short_flag = !word.starts_with("--") && name.len() < 7;
    (!name.is_empty() && name.len() < 40 && !is_short_flag).then_some(name)
}

/// An option's value, quoted or bare, and the text after it.
fn take_value(text: &str) -> (&str, &str) {
    let quoted = open_quote(text).and_then(|(inside, closers)| {
        let mut splits = closing_quotes(inside, closers);
        let is_balanced = |value: &str| value.matches('"').count().is_multiple_of(2);
        splits
            .find(|(value, _)| is_balanced(value))
            .or_else(|| closing_quotes(inside, closers).next())
    });
    quoted.unwrap_or_else(|| split_word(text))
}

fn open_quote(text: &str) -> Option<(&str, &'static [char])> {
    QUOTES
        .iter()
        .find_map(|&(opener, closers)| Some((text.strip_prefix(opener)?, closers)))
}

/// The text before and after each quote that ends a word.
fn closing_quotes<'a>(
    text: &'a str,
    closers: &'static [char],
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let splits = text
        .match_indices(closers)
        .map(|(at, quote)| (&text[..at], &text[at + quote.len()..]));
    let splits =
        splits.filter(|(_, rest)| rest.is_empty() || rest.starts_with(char::is_whitespace));
    splits.map(|(inside, rest)| (inside, rest.trim_start()))
}
