//! Tests inside source files: Rust's test modules and functions, vitest's blocks, and doctests.

use std::collections::HashSet;
use std::ops::Range;

use super::compare::{Comparison, Effect};
use super::items::{self, Edits, Item, span_of};
use super::tokens::{Kind, Language, closing, tokenize};

/// What any file with such tests has in it, as a pattern for `git grep -E`.
pub const SIGNS: &str = r"#\[(cfg\(|[a-z_]+::)?test|>>> |import\.meta\.vitest|//[/!] ```";

/// Whether a source file may have tests in it. It saves reading most files.
pub fn may_have_tests(text: &str, language: Language) -> bool {
    match language {
        Language::Rust => text.contains("test") || text.contains("```"),
        Language::Python => text.contains(">>>"),
        Language::JavaScript => text.contains("vitest"),
        Language::Go | Language::Java => false,
    }
}

/// The effect of a change on the tests in a source file, and the new code with the old tests.
pub fn restore(old: &str, new: &str, language: Language) -> (Effect, String) {
    let old_tokens = tokenize(old, language);
    let new_tokens = tokenize(new, language);
    let old_items = items::parse(&old_tokens, language);
    let new_items = items::parse(&new_tokens, language);
    let mut edits = Edits::default();
    restore_doctests(&old_items, old, &new_items, new, &mut edits);
    let effect = if edits.is_empty() {
        Comparison::new(&old_tokens, &new_tokens, &new_items)
            .effect(tests_in(&old_items), tests_in(&new_items))
    } else {
        Effect::Alters
    };
    items::put_back(
        &old_items,
        old,
        &new_items,
        new.trim_end().len(),
        is_test,
        &mut edits,
    );
    (effect, edits.apply(new))
}

/// The outermost items that exist only for tests.
fn tests_in<'i, 't>(items: &'i [Item<'t>]) -> Vec<&'i Item<'t>> {
    let own_or_inner = |item: &'i Item<'t>| {
        if is_test(item) {
            vec![item]
        } else {
            tests_in(&item.members)
        }
    };
    items.iter().flat_map(own_or_inner).collect()
}

fn is_test(item: &Item) -> bool {
    if item.language != Language::Rust {
        return item.language == Language::JavaScript && item.is_vitest_block();
    }
    // `#![cfg(not(test))]` keeps every test of the file from being built.
    if item
        .code()
        .iter()
        .take(4)
        .map(|token| &*token.text)
        .eq(["#", "!", "[", "cfg"])
    {
        return item.code().iter().any(|token| token.is("test"))
            && item.code().iter().any(|token| token.is("not"));
    }
    let preamble = item.preamble();
    let attributes = (0..preamble.len()).filter(|&at| preamble[at].is("#"));
    attributes.into_iter().any(|at| {
        let inside = preamble
            .get(at + 2..closing(preamble, at + 1))
            .unwrap_or_default();
        let path = inside
            .iter()
            .take_while(|token| token.kind != Kind::Open)
            .last();
        match path.map(|token| &*token.text) {
            Some("cfg") => {
                let test = inside.iter().position(|token| token.is("test"));
                test.is_some_and(|at| {
                    !inside[..at]
                        .iter()
                        .any(|token| token.is_any(&["not", "any"]))
                })
            }
            Some(name) => ["test", "rstest", "test_case", "quickcheck", "proptest"].contains(&name),
            None => false,
        }
    })
}

/// A Rust file's test functions and their helpers, each as its tokens in one line, to tell whether they have only moved.
pub fn rust_test_functions(text: &str) -> HashSet<String> {
    let tokens = tokenize(text, Language::Rust);
    let items = items::parse(&tokens, Language::Rust);
    let mut functions = HashSet::new();
    for test in tests_in(&items) {
        // A module under any further condition may never be built.
        let conditions = test
            .preamble()
            .iter()
            .filter(|token| token.is_any(&["cfg", "all"]))
            .count();
        for item in test
            .descendants()
            .into_iter()
            .filter(|item| is_test(item) && !item.starts_with(&["mod", "use"]))
        {
            let words = super::tokens::essence(item.tokens, Language::Rust);
            let words: Vec<_> = words.iter().map(|token| &*token.text).collect();
            functions.insert(format!("{} {}", conditions.max(1), words.join(" ")));
        }
    }
    functions
}

/// The names that a Rust file declares, at any depth.
pub fn rust_names(text: &str) -> HashSet<String> {
    let tokens = tokenize(text, Language::Rust);
    let items = items::parse(&tokens, Language::Rust);
    let all = items.iter().flat_map(Item::descendants);
    all.filter_map(|item| Some(item.name()?.to_owned()))
        .collect()
}

/// The tests of a deleted Rust file, as a module for the file that has taken over its code.
pub fn rust_tests_as_module(text: &str, number: usize) -> String {
    let tokens = tokenize(text, Language::Rust);
    let items = items::parse(&tokens, Language::Rust);
    let tests: Vec<_> = items
        .iter()
        .filter(|item| is_test(item))
        .map(|item| &text[item.span()])
        .collect();
    let attributes = "#[cfg(test)]\n#[allow(unused_imports)]\n#[rustfmt::skip]";
    format!(
        "\n{attributes}\nmod original_tests_{number} {{\nuse super::*;\n{}\n}}\n",
        tests.join("\n")
    )
}

/// Where each doc comment or docstring is, by the keys of its item and of those around it.
fn docs(items: &[Item], within: &str, found: &mut Vec<(String, Range<usize>)>) {
    for item in items.iter().filter(|item| !is_test(item)) {
        let is_module_doc = item.name().is_none() && item.language == Language::Python;
        let key = if is_module_doc {
            within.to_owned()
        } else {
            format!("{within}/{}", item.key())
        };
        let span = match item.language {
            Language::Python => item.docstring(),
            _ if item.key() == "//!" => Some(item.span()),
            _ => {
                let preamble = item.preamble();
                let first = preamble
                    .iter()
                    .position(|token| token.kind == Kind::Comment);
                let last = preamble
                    .iter()
                    .rposition(|token| token.kind == Kind::Comment);
                let start = item.span().start;
                Some(first.zip(last).map_or(start..start, |(first, last)| {
                    span_of(&preamble[first..=last])
                }))
            }
        };
        // A class's docstring is also its first member.
        if let Some(span) = span
            && found.last().is_none_or(|(_, last)| *last != span)
        {
            found.push((key.clone(), span));
        }
        docs(&item.members, &key, found);
    }
}

fn restore_doctests(
    old_items: &[Item],
    old: &str,
    new_items: &[Item],
    new: &str,
    edits: &mut Edits,
) {
    let Some(language) = old_items.first().map(|item| item.language) else {
        return;
    };
    let mut old_docs = Vec::new();
    let mut new_docs = Vec::new();
    docs(old_items, "", &mut old_docs);
    docs(new_items, "", &mut new_docs);
    let mut homeless = String::new();
    for (number, (key, span)) in old_docs.into_iter().enumerate() {
        let doc = &old[span];
        let position = new_docs.iter().position(|(new_key, _)| *new_key == key);
        let counterpart = position.map(|at| new_docs.remove(at).1);
        let new_doc = counterpart.clone().map_or("", |span| &new[span]);
        if keeps_examples(doc, new_doc, language) {
            continue;
        }
        let name = key.split('/').nth(1).unwrap_or_default();
        match (counterpart, language) {
            (Some(span), _) if span.is_empty() => edits.replace(span, format!("{doc}\n")),
            (Some(span), _) => edits.replace(span, doc),
            (None, Language::Rust) if key == "///!" => edits.insert(0, format!("{doc}\n")),
            (None, Language::Python)
                if name.is_empty() || new_items.iter().any(|item| item.name() == Some(name)) =>
            {
                homeless.push_str(&format!("    \"original_{number}\": {doc},\n"));
            }
            // The code that it was about is gone.
            (None, _) => {}
        }
    }
    if !homeless.is_empty() {
        edits.insert(new.len(), format!("\n\n__test__ = {{\n{homeless}}}\n"));
    }
}

/// Whether the examples in `new` start with all of those in `old`.
pub fn keeps_examples(old: &str, new: &str, language: Language) -> bool {
    examples(new, language).starts_with(&examples(old, language))
}

/// The lines of a text that a doctest runner reads.
fn examples(doc: &str, language: Language) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut is_inside = false;
    for line in doc.lines() {
        if language == Language::Python {
            let line = line
                .trim()
                .trim_start_matches("r\"\"\"")
                .trim_matches(['"', '\'']);
            is_inside = line.starts_with(">>>") || (is_inside && !line.is_empty() && line != "```");
            lines.extend(is_inside.then_some(line));
        } else if language == Language::Rust {
            let line = line.trim().trim_start_matches(['/', '!', '*']).trim();
            let is_fence = line.starts_with("```");
            lines.extend((is_inside || is_fence).then_some(line));
            is_inside ^= is_fence;
        }
    }
    lines
}
