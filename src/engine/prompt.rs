//! Builds a turn's prompt: the task, then the fixed rules, then what varies, so that providers' prompt caches hit.

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use crate::files;
use crate::store::Record;

const TEMPLATES: &[(&str, &str)] = &[
    ("build.md", include_str!("../../prompts/build.md")),
    ("finish.md", include_str!("../../prompts/finish.md")),
    ("turn.md", include_str!("../../prompts/turn.md")),
    ("overflow.md", include_str!("../../prompts/overflow.md")),
];

/// What a host needs of a prompt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// The model sees the task in the user's own message, so the prompt need not repeat it.
    pub task_is_shown: bool,
    /// The host turns `<`, `>` and `&` into entities, so the tag must be spelt out in words too.
    pub is_escaped: bool,
    /// The host cuts anything longer than this many bytes.
    pub limit: Option<usize>,
}

pub fn render(record: &Record, shape: Shape) -> Result<String> {
    let prompt = whole(record, shape)?;
    if shape.limit.is_none_or(|limit| prompt.len() <= limit) {
        return Ok(prompt);
    }
    let path = record.folder().join("prompt.md");
    files::replace(&path, whole(record, Shape::default())?.as_bytes())?;
    let mut facts = facts(record, shape);
    facts["path"] = json!(path.to_string_lossy());
    fill("overflow.md", &facts)
}

fn whole(record: &Record, shape: Shape) -> Result<String> {
    let rules = fill("build.md", &facts(record, shape))?;
    Ok(if shape.task_is_shown { rules } else { format!("{}\n\n{rules}", record.task) })
}

fn facts(record: &Record, shape: Shape) -> Value {
    json!({
        "tag": record.settings.tag(),
        "promise": record.settings.promise,
        "escaped": shape.is_escaped,
        "task_is_shown": shape.task_is_shown,
        "in_conversation": record.seat.host().is_some(),
        "iteration": record.iteration,
        "max_iterations": record.settings.max_iterations,
        "retry": record.failures_in_a_row > 0,
        "doubt": record.doubt,
        "notes": record.notes,
        "steering": record.inbox().steering,
    })
}

fn fill(name: &str, facts: &Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
    for (name, source) in TEMPLATES {
        templates.add_template(name, source)?;
    }
    let prompt = templates.get_template(name).and_then(|template| template.render(Serde(facts)));
    Ok(prompt.with_context(|| format!("cannot fill in the prompt {name}"))?.trim().to_owned())
}
