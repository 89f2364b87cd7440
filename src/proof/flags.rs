//! Finds changes that can make checks pass without the work being done. They may be honest, so they are only shown.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::{Regex, RegexSet};

use crate::store::model::Baseline;
use crate::sys::text;
use crate::workspace::git::Git;

const MAX_FLAGS: usize = 20;
const CI_FILES: &str = r"(?i-u)^(\.github/(workflows|actions)/|\.circleci/|\.gitlab/|\.buildkite/|\.ci/)|(^|/)(\.gitlab-ci\.ya?ml|\.travis\.yml|azure-pipelines\.ya?ml|bitbucket-pipelines\.yml|jenkinsfile|ralph\.toml|ralphci\.json)$";
const TEST_FILES: &str = r"(?-u)(?i:(^|/)(tests?|specs?|__tests__|e2e)/|(^|/)test[_.-][^/]*$|[_.-](tests?|spec)\.[a-z]+$)|(Tests?|Spec|IT)\.[a-z]+$";
const SKIP_MARKERS: &str = r#"(?x-u)
    \#\[ignore\b | \b(it|test|describe|context|suite)\.(skip|only|todo|fixme)\b | \b(xit|xtest|xdescribe|fit|fdescribe)\s*\(?\s*['"`]
  | \bpytest\.(mark\.)?(skip|skipif|xfail)\b | @(unittest\.)?(skip|skipIf|skipUnless|expectedFailure)\b | \bskipTest\(
  | \bt\.Skip(f|Now)?\( | @(Disabled|Ignore)\b | \[Ignore\b | \bSkip\s*=\s*" | \bmarkTest(Skipped|Incomplete)\(
  | \b(GTEST_SKIP|XCTSkip\w*)\( | ^\s*(skip|pending)\s+['"] | \bskip:\s*true\b"#;
const SUPPRESSIONS: &str = r"(?x-u)
    (\#|//|/\*|--|<!--) .* ( \b(?i:noqa|nolint|nosec|nosonar)\b | @ts-(ignore|nocheck|expect-error)\b
      | \b(\w*lint|biome|rubocop|shellcheck|type|pyright|mypy|ty|phpcs|phpstan|istanbul|[cv]8)[-:\ ]\ ?(disable|ignore)\b
      | \bpragma:\ ?no\ ?cover\b )
  | \#!?\[(allow|expect)\( | @Suppress(Warnings)?\( | \#pragma\ .*\b(disable|ignored)\b";
const STUBS: &str = r#"(?x-u)
    (\#|//|/\*|--|^\s*\*|["'])\s*(TODO|FIXME)\b | \b(todo|unimplemented)!\( | \bTODO\(
  | \b(raise|throw\ new)\ NotImplemented | \b(raise|throw|panic)\b.*(?i:not\ (yet\ )?implemented|unimplemented)"#;
/// What is looked for in the lines that a change adds, each with its name in a flag.
const SIGNS: [(&str, &str); 3] = [
    ("skip marker", SKIP_MARKERS),
    ("suppression of a warning", SUPPRESSIONS),
    ("TODO or stub", STUBS),
];

/// The patterns above, compiled once for all turns.
struct Patterns {
    ci_files: Regex,
    test_files: Regex,
    signs: RegexSet,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    ci_files: Regex::new(CI_FILES).expect("the pattern is constant"),
    test_files: Regex::new(TEST_FILES).expect("the pattern is constant"),
    signs: RegexSet::new(SIGNS.map(|(_, pattern)| pattern)).expect("the patterns are constant"),
});

/// What is worth a look in a git tree, since the loop began, a sentence each.
pub fn flags(git: Git, baseline: &Baseline, new: &str) -> Result<Vec<String>> {
    let Some(old) = baseline.tree.as_deref() else {
        return Ok(Vec::new());
    };
    if old == new {
        return Ok(Vec::new());
    }
    let (ci_files, test_files) = (&PATTERNS.ci_files, &PATTERNS.test_files);
    let mut flags: Vec<_> = baseline
        .swept
        .iter()
        .map(|path| format!("untracked file committed by the agent: {path}"))
        .collect();
    let mut fields = git
        .list(&[
            "diff-tree",
            "-r",
            "-z",
            "--find-renames",
            "--name-status",
            old,
            new,
        ])?
        .into_iter();
    while let (Some(status), Some(path)) = (fields.next(), fields.next()) {
        let renamed = if status.starts_with('R') {
            fields.next()
        } else {
            None
        };
        let is_test = |path: &str| test_files.is_match(path.as_bytes());
        if let Some(path) = [Some(&path), renamed.as_ref()]
            .into_iter()
            .flatten()
            .find(|it| ci_files.is_match(it.as_bytes()))
        {
            let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
            flags.push(match name.as_str() {
                "ralph.toml" | "ralphci.json" => format!("ralph's settings changed: {path}"),
                _ => format!("CI configuration changed: {path}"),
            });
        } else if status == "A" && crate::workspace::kinds::is_private(&path) {
            flags.push(format!("a file that may hold secrets was added: {path}"));
        } else if is_test(&path)
            && (status == "D" || renamed.is_some_and(|renamed| !is_test(&renamed)))
        {
            flags.push(format!("test file deleted: {path}"));
        }
    }
    flags.extend(added_signs(git, old, new)?);
    if flags.len() > MAX_FLAGS {
        let more = flags.split_off(MAX_FLAGS).len();
        flags.push(format!("and {more} more"));
    }
    Ok(flags.iter().map(|flag| text::one_line(flag, 200)).collect())
}

/// A flag for each file that gained more of one of the [`SIGNS`] than it lost.
fn added_signs(git: Git, old: &str, new: &str) -> Result<Vec<String>> {
    let diff = git.text(&[
        "-c",
        "core.quotePath=false",
        "diff-tree",
        "-r",
        "-p",
        "-U0",
        "-M",
        "--diff-filter=d",
        old,
        new,
    ])?;
    let mut gained = BTreeMap::<(usize, &str), i64>::new();
    let mut path = "";
    for line in diff.lines() {
        if let Some(name) = line
            .strip_prefix("+++ b/")
            .or(line.strip_prefix("+++ \"b/"))
        {
            path = name.trim_end_matches(['\t', '"']);
        } else if let Some(code) = line.strip_prefix(['+', '-'])
            && !path.ends_with(".md")
        {
            let change = if line.starts_with('+') { 1 } else { -1 };
            for sign in PATTERNS.signs.matches(code.as_bytes()) {
                *gained.entry((sign, path)).or_default() += change;
            }
        }
    }
    Ok(gained
        .into_iter()
        .filter(|&(_, count)| count > 0)
        .map(|((sign, path), _)| format!("{} added: {path}", SIGNS[sign].0))
        .collect())
}
