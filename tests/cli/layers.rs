//! The layers in `docs/architecture.md` are the real ones.

use std::fs;
use std::path::Path;

use regex::bytes::Regex;

fn matches(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(&format!("(?-u){pattern}")).unwrap();
    pattern
        .captures_iter(text.as_bytes())
        .map(|found| String::from_utf8_lossy(&found[1]).into())
        .collect()
}

fn source_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| source_of(&entry.unwrap().path()))
            .collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn a_module_uses_only_those_listed_after_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = source_of(&root.join("docs/architecture.md"));
    let table = page
        .split("## The layers")
        .nth(1)
        .unwrap()
        .split("\n## ")
        .next()
        .unwrap();
    let rows: String = table.lines().filter(|line| line.starts_with('|')).collect();
    let listed = matches(r"`(\w+(?:/|\.rs))`", &rows);
    let names: Vec<_> = listed
        .iter()
        .map(|file| file.split(['/', '.']).next().unwrap())
        .collect();

    let mut sorted = names.clone();
    sorted.sort();
    assert_eq!(
        sorted,
        matches(r"mod (\w+);", &source_of(&root.join("src/lib.rs"))),
        "list each module once"
    );

    for (place, file) in listed.iter().enumerate() {
        let source = source_of(&root.join("src").join(file));
        let used = matches(r"crate::(\w+|\{[^}]*\})", &source).join(" ");
        let above = matches(r"(\w+)", &used)
            .into_iter()
            .find(|name| names[..place].contains(&name.as_str()));
        assert_eq!(above, None, "{file} uses a module above it");
    }
}
