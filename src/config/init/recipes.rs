//! The recipes of a justfile or a makefile.

use super::detected::{Candidate, ProjectFiles};

const RUNNERS: [(&str, &[&str]); 2] = [
    ("just", &["justfile", "Justfile", ".justfile", "JUSTFILE"]),
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
];

/// The usual names of recipes, best first. In GNU's convention, `check` runs the tests.
const USUAL: &str = "fmt format lint clippy vet typecheck type-check types mypy test tests check";

pub fn candidates(project: &ProjectFiles) -> Vec<Candidate> {
    let mut found = Vec::new();
    for name in USUAL.split(' ') {
        for (runner, files) in RUNNERS {
            if let (Some(file), Some(_)) = (project.first(files), body(runner, name, project)) {
                found.push(Candidate::new(format!("{runner} {name}"), file));
            }
        }
    }
    found
}

/// What a recipe runs: a call of each recipe that it depends on, and then its own lines.
pub fn body(runner: &str, name: &str, project: &ProjectFiles) -> Option<String> {
    let (_, files) = RUNNERS.iter().find(|(known, _)| *known == runner)?;
    let text = project.text(&[project.first(files)?]);
    let mut lines = text.lines();
    let needs = lines.find_map(|line| prerequisites(runner, line, name))?;
    let needs = needs.split(['#', ';']).next().unwrap_or_default();
    let calls = needs.split_whitespace().map(|needed| {
        let needed = needed.trim_matches(['(', ')', '\'', '"']);
        format!("{runner} {needed}\n")
    });
    let own = lines
        .take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '#']))
        .map(|line| format!("{}\n", line.trim_start().trim_start_matches(['@', '-'])));
    Some(calls.chain(own).collect())
}

/// What follows the colon, if the line starts a recipe of this name that runs without arguments.
fn prerequisites<'a>(runner: &str, line: &'a str, name: &str) -> Option<&'a str> {
    let (head, rest) = line.split_once(':')?;
    let rest = rest.trim_start_matches(':');
    if line.starts_with([' ', '\t', '#']) || rest.starts_with('=') {
        return None;
    }
    let mut words = head.trim_start_matches('@').split_whitespace();
    let is_defined = if runner == "just" {
        words.next() == Some(name)
            && words
                .next()
                .is_none_or(|word| word.starts_with('*') || word.contains('='))
    } else {
        // `test: FLAGS = -v` only sets a variable for the recipe.
        let sets_variable = rest.split('#').next().is_some_and(|it| it.contains('='));
        !head.contains('=') && !sets_variable && words.any(|word| word == name)
    };
    is_defined.then_some(rest)
}
