//! Tells whether a change to test code can alter the verdict of the tests that were there.
//!
//! In doubt it says that it can, which costs one more run of the checks, and no turn.

use std::collections::HashSet;

use super::items::{self, Item};
use super::tokens::{Kind, Language, Token, tokenize};

/// How the names start that a runner calls by itself, or that a test inherits.
const HOOKS: [&str; 15] = [
    "setup",
    "teardown",
    "asyncsetup",
    "asyncteardown",
    "pytest",
    "load_tests",
    "collect_ignore",
    "testmain",
    "assert",
    "fail",
    "skip",
    "before",
    "after",
    "__",
    "_call",
];
const TEST_CALLS: [&str; 6] = ["test", "it", "describe", "suite", "context", "specify"];

/// What a change does to a file's tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Only layout, comments or unused imports differ.
    None,
    /// It adds tests, or helpers that nothing used before.
    Adds,
    Alters,
}

/// The effect of a change to a file of tests. A new file has an empty `old`.
pub fn effect_on_file(old: &str, new: &str, language: Language) -> Effect {
    let old = tokenize(old, language);
    let new = tokenize(new, language);
    let old_items = items::parse(&old, language);
    let new_items = items::parse(&new, language);
    Comparison::new(&old, &new, &new_items)
        .effect(old_items.iter().collect(), new_items.iter().collect())
}

/// Whether a file has code that could reach tests in other files.
pub fn has_leak(text: &str, language: Language) -> bool {
    let tokens = tokenize(text, language);
    let items = items::parse(&tokens, language);
    let comparison = Comparison::new(&[], &tokens, &items);
    items.iter().any(|item| comparison.leaks(item))
}

/// Two versions of a file.
pub struct Comparison<'t> {
    old_words: HashSet<&'t str>,
    new_words: HashSet<&'t str>,
    /// The names that the new version imports.
    imported: HashSet<String>,
}

impl<'t> Comparison<'t> {
    pub fn new(old: &'t [Token], new: &'t [Token], new_items: &[Item]) -> Self {
        let words = |tokens: &'t [Token]| {
            let words = tokens.iter().filter(|token| token.kind == Kind::Word);
            words.map(|token| &*token.text).collect()
        };
        let imports = new_items
            .iter()
            .flat_map(Item::descendants)
            .filter_map(imports)
            .flatten();
        Self {
            old_words: words(old),
            new_words: words(new),
            imported: imports.filter_map(|import| import.name).collect(),
        }
    }

    /// The effect of having the items `new` in place of `old`.
    pub fn effect(&self, old: Vec<&Item>, new: Vec<&Item>) -> Effect {
        let mut effect = self.effect_of_imports(&old, &new);
        let mut old = old
            .into_iter()
            .filter(|item| imports(item).is_none())
            .peekable();
        for item in new.into_iter().filter(|item| imports(item).is_none()) {
            let own = if old.next_if(|old| old.is_same(item)).is_some() {
                Effect::None
            } else if let Some(old) = old.next_if(|old| old.has_same_frame(item)) {
                self.effect(old.members.iter().collect(), item.members.iter().collect())
            } else if self.stands_alone(item) {
                Effect::Adds
            } else {
                return Effect::Alters;
            };
            effect = effect.max(own);
        }
        if old.next().is_some() {
            Effect::Alters
        } else {
            effect
        }
    }

    fn effect_of_imports(&self, old: &[&Item], new: &[&Item]) -> Effect {
        let all = |items: &[&Item]| -> HashSet<Import> {
            items
                .iter()
                .filter_map(|item| imports(item))
                .flatten()
                .collect()
        };
        let old = all(old);
        let new = all(new);
        // A runner also collects the tests that a file imports.
        let is_unused = |name: &String| {
            !self.new_words.contains(&**name) && !name.to_lowercase().contains("test")
        };
        let is_fresh = |import: &Import| match &import.name {
            Some(name) => !self.old_words.contains(&**name) && !is_hook(name),
            None => self.old_words.is_empty(),
        };
        if !old
            .difference(&new)
            .all(|import| import.name.as_ref().is_some_and(is_unused))
        {
            Effect::Alters
        } else if new.is_subset(&old) {
            Effect::None
        } else if self.old_words.is_empty() || new.difference(&old).all(is_fresh) {
            Effect::Adds
        } else {
            Effect::Alters
        }
    }

    /// Whether a new item is a test, or a declaration that nothing old can have meant.
    fn stands_alone(&self, item: &Item) -> bool {
        let code = item.code();
        let is_new_file = self.old_words.is_empty();
        let is_hook_by_attribute = item.preamble().iter().any(|token| {
            let is_word = token.kind == Kind::Word;
            is_word
                && (token.is_any(&[
                    "autouse",
                    "name",
                    "Rule",
                    "ClassRule",
                    "RegisterExtension",
                    "ctor",
                ]) || token.text.starts_with("Before")
                    || token.text.starts_with("After"))
        });
        if self.leaks(item) || is_hook_by_attribute {
            return false;
        }
        if item.starts_with(&["package"])
            || code
                .iter()
                .all(|token| token.kind == Kind::Literal || token.is(";"))
        {
            return is_new_file;
        }
        if item.starts_with(&["if"]) {
            return item.is_vitest_block()
                || (is_new_file && code.get(1).is_some_and(|it| it.is("__name__")));
        }
        match item.name() {
            Some(name) => !self.old_words.contains(name) && !is_hook(name),
            None => {
                item.language == Language::JavaScript
                    && item.starts_with(&TEST_CALLS)
                    && !code.get(2).is_some_and(|it| is_hook(&it.text))
            }
        }
    }

    /// Whether running the item could end the run, narrow it, or change what other tests see.
    fn leaks(&self, item: &Item) -> bool {
        const WORDS: [&str; 16] = [
            "exit",
            "_exit",
            "Exit",
            "halt",
            "fit",
            "fdescribe",
            "globals",
            "global",
            "globalThis",
            "builtins",
            "modules",
            "prototype",
            "defineProperty",
            "__dict__",
            "setAccessible",
            "atexit",
        ];
        let tokens = item.tokens;
        let is = |at: usize, text: &str| tokens.get(at).is_some_and(|token| token.is(text));
        let imports_locally = tokens
            .iter()
            .any(|token| token.is_any(&["import", "require", "__import__"]));
        tokens.iter().enumerate().any(|(at, token)| {
            let is_member = at > 0 && is(at - 1, ".");
            if token.is_any(&WORDS) || token.is(if is_member { "only" } else { "setattr" }) {
                return true;
            }
            if token.is("only") && is(at + 1, ":")
                || token.is("patch") && tokens[at..].iter().any(|it| it.is("start"))
            {
                return true;
            }
            let is_module =
                token.is("Object") || self.imported.contains(&*token.text) || imports_locally;
            let mut end = at + 1;
            while !is_member && is_module && is(end, ".") {
                end += 2;
            }
            end > at + 1 && (is(end - 1, "assign") || is(end, "=") && !is(end + 1, "="))
        })
    }
}

fn is_hook(name: &str) -> bool {
    let name = name.to_lowercase();
    ["_", "init", "run", "runtest", "subtest"].contains(&&*name)
        || HOOKS.iter().any(|hook| name.starts_with(hook))
}

/// One thing that a file imports.
#[derive(PartialEq, Eq, Hash)]
struct Import {
    /// `None` for a wildcard, and for a module that is imported for its effects.
    name: Option<String>,
    text: String,
}

/// What an item imports, or `None` if it does anything else.
fn imports(item: &Item) -> Option<Vec<Import>> {
    let code = item.code();
    let has_attribute = item
        .preamble()
        .iter()
        .any(|token| !matches!(token.kind, Kind::Indent(_)));
    let position = |text: &str| code.iter().position(|token| token.is(text));
    let (source, names) = match item.language {
        _ if has_attribute || code.iter().rev().skip(1).any(|token| token.is(";")) => return None,
        Language::Python if item.starts_with(&["from"]) => code.split_at(position("import")?),
        Language::JavaScript if item.starts_with(&["import", "const", "let", "var"]) => {
            let is_import = item.starts_with(&["import"]);
            let at = if is_import {
                position("from").unwrap_or(1)
            } else {
                position("=")?
            };
            let source: Vec<_> = code
                .get(at..)?
                .iter()
                .filter(|token| !token.is(";"))
                .collect();
            if !is_import && (source.len() != 5 || !source[1].is("require")) {
                return None;
            }
            (&code[at..], &code[1..at.max(1)])
        }
        Language::Rust if item.starts_with(&["use"]) => {
            let last_separator = code
                .iter()
                .rposition(|token| token.is(":"))
                .map(|at| at + 1);
            code.split_at(position("{").or(last_separator).unwrap_or(1))
        }
        Language::Python | Language::Java | Language::Go if item.starts_with(&["import"]) => {
            code.split_at(1)
        }
        _ => return None,
    };
    let text = |tokens: &[Token]| -> String {
        let kept = tokens.iter().filter(|it| {
            !matches!(it.kind, Kind::Open | Kind::Close) && !it.is_any(&[";", ",", "import"])
        });
        kept.map(|token| format!("{} ", token.text)).collect()
    };
    let import = |piece: &[Token]| {
        let is_wildcard =
            !piece.iter().any(|it| it.is("as")) && piece.iter().any(|it| it.is_any(&["*", "_"]));
        let word = piece
            .iter()
            .rfind(|it| it.kind == Kind::Word)
            .map(|it| &*it.text);
        let package = piece
            .iter()
            .rfind(|it| it.kind == Kind::Literal)
            .and_then(|it| it.text.trim_matches('"').rsplit('/').next());
        Import {
            name: if is_wildcard {
                None
            } else {
                word.or(package).map(str::to_owned)
            },
            text: text(source) + &text(piece),
        }
    };
    let pieces = names.split_inclusive(|token| token.is(",") || token.kind == Kind::Literal);
    let mut all: Vec<_> = pieces
        .filter(|piece| !text(piece).is_empty())
        .map(import)
        .collect();
    if all.is_empty() {
        all.push(import(&[]));
    }
    Some(all)
}
