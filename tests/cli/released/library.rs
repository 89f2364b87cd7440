//! Every item that another crate can name in release 0.1.0, with its signature. This file only has to compile.
//!
//! A `_` stands for a type that the release did not export, so that no caller can have named it.
#![expect(dead_code, reason = "nothing here runs")]
#![allow(clippy::type_complexity, reason = "signatures are spelt out in full")]

use std::borrow::Cow;
use std::fmt::Debug;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, process};

use anyhow::Result;
use serde_json::Value;

fn is_clone<T: Clone + Debug>() {}
fn is_default<T: Clone + Debug + Default>() {}
fn is_eq<T: Clone + Debug + Eq>() {}
fn is_copy<T: Copy + Debug + Eq>() {}
fn is_write<T: Write>() {}

fn cli() {
    fn is_parser<T: clap::Parser + clap::Args>() {}
    is_parser::<ralph::cli::Cli>();
    let _: fn() -> process::ExitCode = ralph::cli::main;
}

fn digest() {
    use ralph::digest::{self, Digest};
    let _: usize = digest::BUDGET;
    let _: fn(usize) -> Digest = Digest::new;
    let _: fn(Digest) -> String = Digest::finish;
    let _: fn(&str, usize) -> String = digest::shrink;
    let _: fn(&str) -> &str = digest::gist;
    let _: fn(&str) -> String = digest::signature;
    is_write::<Digest>();
}

fn engine(turn: ralph::engine::Turn, decision: ralph::engine::Decision) {
    use ralph::engine::{self, Decision, Extent, Turn};
    match turn {
        Turn::Replied(text, extent) => drop::<(String, Extent)>((text, extent)),
        Turn::Failed(message) | Turn::Overloaded(message) | Turn::Refused(message) => {
            drop::<String>(message)
        }
        Turn::Limited { message, until } => {
            drop::<(String, Option<jiff::Timestamp>)>((message, until))
        }
    }
    match decision {
        Decision::Continue | Decision::Finish(_) | Decision::Superseded => {}
    }
    is_clone::<Turn>();
    is_eq::<Decision>();
    let _: fn(&mut _) -> Result<Decision> = engine::advance;
    let _: fn(&mut _, Turn) -> Result<Decision> = engine::after_turn;
    let _: fn(&mut _, _) = engine::spend;
    let _: fn(&_, &str) -> bool = engine::is_final_word;
    let _: fn(&mut _) -> Result<Option<String>> = engine::limit_reached;
    let _: fn() -> Option<_> = engine::interruption;
    let _: fn(&mut _, &_) = engine::report_ending;
    let _: fn(&_, fn(&str) -> bool) -> String = engine::task_branch;
    let _: fn(&mut _, _) -> Result<bool> = engine::cancel;
    let _: fn(&mut [_], &_) -> Result<usize> = engine::cancel_all;
    let _: fn(&_) -> Result<()> = engine::require_resumable;
    let _: fn(&mut _, _, Option<_>, fn(&mut _)) -> Result<()> = engine::resume;
    let _: fn(Option<u32>, bool) -> u32 = engine::reruns;
    let _: fn(_) -> Result<_> = engine::create;
    let _: fn(&mut _) -> Result<()> = engine::move_in;
    let _: fn(&mut _) -> Result<()> = engine::read_task;
    let _: fn(Option<f64>, &str, bool, &str) -> Result<()> = engine::require_cost;
    let _: fn(&str, &_) -> Result<()> = engine::require_task;
}

fn promise(reading: ralph::engine::promise::Reading, extent: ralph::engine::Extent) {
    use ralph::engine::promise::{self, Extent, Reading};
    match reading {
        Reading::Stated | Reading::Doubtful(_) | Reading::Absent => {}
    }
    match extent {
        Extent::FinalMessage | Extent::WholeTurn => {}
    }
    is_copy::<Reading>();
    is_copy::<Extent>();
    let _: fn(&str, &str, Extent) -> Reading = promise::read;
    let _: fn(&str, &[&str], Extent) -> Reading = promise::read_any;
    let _: fn(&str) -> String = promise::defuse;
}

fn prompt() {
    use ralph::engine::prompt::{self, Shape};
    let shape = Shape {
        task_is_shown: true,
        is_escaped: true,
        limit: Some(1_usize),
    };
    let _ = [shape, shape];
    is_default::<Shape>();
    let _: fn(&_, Shape) -> Result<String> = prompt::render;
    let _: fn(&_) -> Result<String> = prompt::list_task;
    let _: fn(&_, &str, Option<&str>) -> Result<String> = prompt::plan;
    let _: fn(&_) -> Result<()> = prompt::check_overrides;
}

fn reply(reply: ralph::engine::reply::Reply) {
    use ralph::engine::promise::{Extent, Reading};
    use ralph::engine::reply::Reply;
    let _: Reading = reply.promise;
    let _: [Option<String>; 3] = [reply.plea, reply.note, reply.commit_message];
    let _: fn(&str, Extent, &str, &[&str]) -> Reply = Reply::read;
}

fn files(encoding: ralph::files::Encoding) {
    use ralph::files::{self, Encoding, TextFile};
    match encoding {
        Encoding::Utf8
        | Encoding::Utf8Bom
        | Encoding::Utf16 {
            big_endian: true | false,
            bom: true | false,
        } => {}
    }
    let _ = TextFile {
        text: String::new(),
        encoding,
    };
    is_copy::<Encoding>();
    is_default::<Encoding>();
    is_default::<TextFile>();
    let _: fn(&[u8]) -> Encoding = Encoding::of;
    let _: fn(Encoding, &str) -> Vec<u8> = Encoding::encode;
    let _: fn(&Path, u64) -> Result<TextFile> = TextFile::read;
    let _: fn(&Path, u64) -> Result<Option<TextFile>> = TextFile::read_if_present;
    let _: fn(&[u8]) -> Result<TextFile> = TextFile::decode;
    let _: fn(&Path, u64) -> io::Result<(String, fs::Metadata)> = files::tail;
    let _: fn(&Path, &[u8]) -> Result<()> = files::replace;
}

fn hosts() {
    use ralph::hosts::{self, Adapter, gemini, payload};
    fn is_value_enum<T: clap::ValueEnum>() {}
    is_value_enum::<&'static Adapter>();
    let _: &[&Adapter] = hosts::ALL;
    let adapter: &Adapter = &gemini::ADAPTER;
    let _: &'static _ = adapter.host;
    let _: &'static _ = adapter.setup;
    let _: fn(&str) -> Result<Option<Value>> = adapter.answer;
    let _: fn(&str) -> Value = adapter.notice;
    let _: fn(&Adapter) = hosts::hook;
    let _: fn(&[&Adapter]) -> Result<Vec<_>> = hosts::sites;
    let _: fn(&str) -> Option<String> = gemini::typed_line;
    let _: fn(&[u8]) -> String = payload::clean;
}

fn slash<'a>(command: ralph::hosts::slash::Command<'a>, start: ralph::hosts::slash::Start<'a>) {
    use ralph::hosts::slash::{Command, Start};
    let _: &'a str = match command {
        Command::Start(arguments) | Command::Resume(arguments) => arguments,
        Command::Cancel | Command::Status | Command::Help => "",
    };
    is_copy::<Command>();
    let _: &dyn Debug = &start;
    let _: (&'a str, &_, Option<&'a str>) = (start.task, &start.options, start.stray_option);
    let _: fn(&'a str) -> Option<Command<'a>> = Command::parse;
    let _: fn(&'a str) -> Option<Command<'a>> = Command::parse_slash;
    let _: fn(&'a str) -> Result<Start<'a>> = Start::parse;
}

fn secrets<W: Write>() {
    use ralph::secrets::{self, Redacting};
    let _: &[&str] = secrets::TOKEN_VARIABLES;
    let _: fn(&[u8]) -> bool = secrets::opens_private_key;
    let _: [fn(&str) -> String; 3] = [secrets::seal, secrets::unseal, secrets::shown];
    let _: fn(&mut process::Command, &[String]) = secrets::withhold;
    let _: fn(&str) = secrets::remember;
    let _: fn(&str) -> Cow<'_, str> = secrets::redact;
    let _: fn(&str, usize) -> String = secrets::line;
    let _: fn(W) -> Redacting<W> = Redacting::new;
    let _: fn(Redacting<W>) -> io::Result<()> = Redacting::finish;
    is_write::<Redacting<W>>();
}

fn tasks(list: &ralph::tasks::TaskList, task: ralph::tasks::Task) {
    use ralph::tasks::{self, Task, TaskList};
    let _: Vec<&Task> = list.awaited_by(&task).collect();
    let _: [String; 3] = [task.key, task.title, task.details];
    let _: (Option<String>, bool, bool, PathBuf, usize) =
        (task.id, task.done, task.optional, task.file, task.line);
    is_default::<Task>();
    is_default::<TaskList>();
    let _: fn(&Task) -> bool = Task::is_due;
    let _: fn(&Path) -> Result<TaskList> = TaskList::read;
    let _: fn(&TaskList) -> &[Task] = TaskList::tasks;
    let _: for<'a> fn(&'a TaskList, &str) -> Option<&'a Task> = TaskList::get;
    let _: for<'a> fn(&'a TaskList, &[String]) -> Option<&'a Task> = TaskList::next;
    let _: fn(&TaskList) -> (usize, usize) = TaskList::progress;
    let _: fn(&TaskList) -> Option<&str> = TaskList::branch;
    let _: fn(&Path, &str, bool) -> Result<()> = TaskList::set_done;
    let _: fn(&Path) -> Result<PathBuf> = tasks::find;
}

fn text<Number: TryInto<u64>, Bytes: AsRef<[u8]>, Name: AsRef<str>, const N: usize>() {
    use ralph::text;
    let _: fn(&str) -> Cow<'_, str> = text::printable;
    let _: fn(&str, usize) -> Cow<'_, str> = text::clip;
    let _: fn(&str, usize) -> String = text::one_line;
    let _: fn(Number, &str) -> String = text::count;
    let _: fn(u64) -> String = text::size;
    let _: fn(Bytes) -> String = text::fingerprint;
    let _: fn(&str, usize) -> &str = text::tail;
    let _: fn(&str) -> &str = text::short_sha;
    let _: fn(&[Name]) -> String = text::listing;
    let _: fn(&str) -> String = text::fenced;
    let _: fn(Bytes, usize) -> usize = text::line_at;
    let _: fn(&[[String; N]], Range<usize>) -> String = text::columns;
    let _: fn(String, &str) -> String = text::with_detail;
}
