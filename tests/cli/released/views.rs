//! What a release showed of a loop, and whether this build shows the same.

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::stage::Stage;

/// Deliberate changes of wording since a release: a regular expression for the old words, and their replacement.
/// They apply to the recorded text, to the strings in the recorded JSON, and to the facts of the recorded report.
const REWORDED: &[(&str, &str)] = &[
    (
        r"(?s)(Loop [^\n]*), in ralph run(\n.*?  Started    [^\n]*)",
        "${1}${2}, by `ralph run`",
    ),
    (
        r"(?s)(Loop [^\n]*)(, in [^\n]*)(\n.*?  Started    [^\n]*)",
        "${1}${3}${2}",
    ),
    ("\n  Review     ", "\n  Flag       "),
];

/// The lines that have been added to a loop's status and ending since.
const ADDED_LINES: &str = r"(?-u)\n(  Proof      |Proof: )[ -~]*";

/// Where the facts stand in the report of the release that is being recorded. Later pages may put them anywhere.
const REPORT_FACTS: &[&str] = &[
    r"<h1>([^<]+)",
    r#"<span class="state">([^<]+)"#,
    r"<div>[ \n]*<p>([^<]+)",
    r"<(?:code|pre|li)>([^<]+)",
    r"</time><span[^>]*>([^<]+)",
    r#"<td class="wide">([^<]+)"#,
    r#"<span class="chip">([^<]+)"#,
    r"<dd>(\$[^<]+)",
    r#"href="(http[^"]+)"#,
];

#[derive(Serialize, Deserialize)]
pub struct Views {
    status: String,
    status_json: Value,
    log: String,
    log_json: Value,
    memory_json: Value,
    report_facts: Vec<String>,
}

impl Views {
    pub fn read(stage: &Stage, id: &str) -> Self {
        let events = output(stage, &["log", id, "--json"]);
        // Variants start at the same moment, so "newest first" gives them no order.
        let mut loops = stage.loops();
        loops.sort_by_key(|it| it["variant"]["number"].as_u64());
        Self {
            status: output(stage, &["status"]),
            status_json: loops.into(),
            log: output(stage, &["log", id]),
            log_json: events
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap())
                .collect(),
            memory_json: stage.ralph(&["memory", "--json"]).ok().json(),
            report_facts: facts_in(&output(stage, &["report", id, "-o", "-"])),
        }
    }

    pub fn assert_shown_by(&self, stage: &Stage, id: &str) {
        let now = Self::read(stage, id);
        assert_same_text("status", &self.status, &now.status);
        assert_same_text("log", &self.log, &now.log);
        assert_keeps("status --json", &self.status_json, &now.status_json);
        assert_keeps("log --json", &self.log_json, &now.log_json);
        assert_keeps("memory --json", &self.memory_json, &now.memory_json);

        let page = unescape(&output(stage, &["report", id, "-o", "-"]));
        let page = Regex::new(r"(?s)<style>.*?</style>")
            .unwrap()
            .replace_all(&page, "");
        assert!(
            self.report_facts.len() > 3,
            "the recording holds too few facts"
        );
        for fact in self.report_facts.iter().map(|fact| reworded(fact)) {
            assert!(
                page.contains(&fact),
                "the report no longer says {fact:?}:\n{page}"
            );
        }
    }
}

/// The output of a command that has nothing to complain of.
fn output(stage: &Stage, args: &[&str]) -> String {
    let ran = stage.ralph(args).ok();
    assert_eq!(ran.stderr, "", "ralph {args:?}");
    ran.stdout
}

fn facts_in(page: &str) -> Vec<String> {
    let mut facts = Vec::new();
    for place in REPORT_FACTS {
        for found in Regex::new(place).unwrap().captures_iter(page) {
            let fact = unescape(found[1].trim());
            if !fact.is_empty() && !facts.contains(&fact) {
                facts.push(fact);
            }
        }
    }
    facts
}

fn unescape(html: &str) -> String {
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#x27;", "'"),
        ("&#x2f;", "/"),
        ("&amp;", "&"),
    ];
    entities
        .iter()
        .fold(html.to_owned(), |text, (entity, character)| {
            text.replace(entity, character)
        })
}

fn reworded(text: &str) -> String {
    let mut text = text.to_owned();
    for (old, new) in REWORDED {
        text = Regex::new(old)
            .unwrap()
            .replace_all(&text, *new)
            .into_owned();
    }
    text
}

fn assert_same_text(view: &str, released: &str, now: &str) {
    let ago = Regex::new(r"([0-9]+[a-z]+ )+ago").unwrap();
    let released = reworded(released);
    let added = Regex::new(ADDED_LINES).unwrap();
    let now = &*added.replace_all(now, "");
    let [released, now] =
        [released.as_str(), now].map(|text| ago.replace_all(text, "a while ago").into_owned());
    let diff = similar::TextDiff::from_lines(&released, &now)
        .unified_diff()
        .to_string();
    assert!(
        released == now,
        "`ralph {view}` has changed; if that is meant, add it to REWORDED:\n{diff}"
    );
}

/// Every released field must keep its value. New fields may be added.
fn assert_keeps(place: &str, released: &Value, now: &Value) {
    match (released, now) {
        (Value::Object(fields), Value::Object(new_fields)) => {
            for (name, value) in fields {
                let new_value = new_fields
                    .get(name)
                    .unwrap_or_else(|| panic!("{place}.{name} is gone from {now:#}"));
                assert_keeps(&format!("{place}.{name}"), value, new_value);
            }
        }
        (Value::Array(items), Value::Array(new_items)) if items.len() == new_items.len() => {
            for (index, (item, new_item)) in items.iter().zip(new_items).enumerate() {
                assert_keeps(&format!("{place}[{index}]"), item, new_item);
            }
        }
        (Value::String(text), Value::String(new_text)) => {
            assert_eq!(&reworded(text), new_text, "{place}")
        }
        _ => assert_eq!(released, now, "{place}"),
    }
}
