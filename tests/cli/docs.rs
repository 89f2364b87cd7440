//! The manual's examples and links.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use pulldown_cmark::{CodeBlockKind, Event, Tag};

use crate::sandbox::Sandbox;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = pages
        .chain([root.join("README.md")])
        .filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// Every code block in a language, with its page.
fn examples(language: &str) -> Vec<(PathBuf, String)> {
    let mut examples = Vec::new();
    for (path, text) in pages() {
        let mut events = pulldown_cmark::Parser::new(&text);
        while let Some(event) = events.next() {
            if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) if *name == *language)
            {
                let lines = events.by_ref().map_while(|event| {
                    if let Event::Text(text) = event {
                        Some(text.to_string())
                    } else {
                        None
                    }
                });
                examples.push((path.clone(), lines.collect()));
            }
        }
    }
    assert!(examples.len() > 3, "found too few {language} examples");
    examples
}

#[test]
fn every_ralph_command_line_is_accepted() {
    let mut found = 0;
    for (page, example) in examples("sh") {
        for line in example
            .replace("\\\n", " ")
            .lines()
            .filter(|line| line.starts_with("ralph "))
        {
            found += 1;
            let words = shlex::split(line)
                .unwrap()
                .into_iter()
                .take_while(|word| !["|", ">", "&&"].contains(&word.as_str()));
            if let Err(error) = ralph::cli::Cli::try_parse_from(words) {
                assert!(!error.use_stderr(), "{}: {line}\n{error}", page.display());
            }
        }
    }
    assert!(found > 0, "found no ralph command line");
}

#[test]
fn every_slash_command_starts_a_loop() {
    let sandbox = Sandbox::new();
    let starts = examples("text")
        .into_iter()
        .filter(|(_, text)| text.starts_with("/ralph \"") || text.starts_with("$ralph \""));
    let starts: Vec<_> = starts.collect();
    assert!(!starts.is_empty(), "found no slash command");
    for (page, example) in starts {
        let typed = example.replacen('$', "/", 1);
        let typed = typed
            .split("\n/ralph")
            .next()
            .unwrap()
            .split("\n$ralph")
            .next()
            .unwrap();
        let event = serde_json::json!({"session_id": "A", "cwd": sandbox.project, "hook_event_name": "UserPromptSubmit", "prompt": typed});
        let reply = sandbox
            .ralph_with_input(&["hook", "claude"], event.to_string())
            .ok()
            .stdout;
        assert!(
            reply.contains("started loop") && reply.contains("at most 20"),
            "{}: {reply}",
            page.display()
        );
    }
}

#[test]
fn every_settings_file_is_accepted() {
    let sandbox = Sandbox::new();
    for (page, example) in examples("toml") {
        sandbox.write("../home/.config/ralph/config.toml", example);
        let check = sandbox.ralph(&["check", "--check=true"]);
        assert_eq!(check.code, Some(0), "{}: {}", page.display(), check.stderr);
    }
}

#[test]
fn every_link_within_the_project_leads_somewhere() {
    let mut found = 0;
    for (page, text) in pages() {
        for event in pulldown_cmark::Parser::new(&text) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            if dest_url.contains("://") {
                continue;
            }
            found += 1;
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            assert!(target.exists(), "{}: {dest_url}", page.display());
            let slug = |heading: &str| {
                heading
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let has_anchor = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .filter_map(|line| line.split_once("# "))
                    .any(|(_, heading)| slug(heading) == anchor)
            };
            assert!(
                anchor.is_empty() || has_anchor(),
                "{}: {dest_url}",
                page.display()
            );
        }
    }
    assert!(found > 0, "found no link");
}

/// The crate called `ralph` on crates.io is another program.
#[test]
fn no_page_installs_ralph_from_the_registry() {
    for (page, text) in pages() {
        for (_, rest) in text.lines().filter_map(|it| it.split_once("cargo install")) {
            let names_source = rest.contains("--path") || rest.contains("--git");
            assert!(names_source, "{}: {rest}", page.display());
        }
    }
}
