//! The `hooks` table that Gemini CLI, Claude Code and Codex share: events, then groups, then handlers.

use anyhow::Result;
use serde_json::{Value, json};

use super::json;
use super::json::JsonEditor;
use super::local_cli::LocalCli;

/// An asset's hooks file, with every handler pointing at this binary.
pub fn bind(cli: &LocalCli, asset: &str) -> Result<Value> {
    let mut file = json::parse(asset)?;
    let events = file["hooks"]
        .as_object_mut()
        .into_iter()
        .flat_map(|events| events.values_mut());
    let groups = events.filter_map(Value::as_array_mut).flatten();
    let handlers = groups
        .filter_map(|group| group["hooks"].as_array_mut())
        .flatten();
    for handler in handlers.filter_map(Value::as_object_mut) {
        cli.binary.bind_handler(cli.host, handler);
    }
    Ok(file)
}

/// One of ralph's handlers, and its place in a file.
pub struct HookHandler<'a> {
    pub event: &'a str,
    pub value: &'a Value,
    group: String,
    index: usize,
}

/// Ralph's handlers in a hooks or settings file, in order.
pub fn ours<'a>(cli: &LocalCli, file: &'a Value) -> Vec<HookHandler<'a>> {
    let list = |value: &'a Value| value.as_array().into_iter().flatten().enumerate();
    let mut found = Vec::new();
    for (event, groups) in file["hooks"].as_object().into_iter().flatten() {
        for (number, group) in list(groups) {
            for (index, value) in
                list(&group["hooks"]).filter(|(_, value)| cli.binary.owns(cli.host, value))
            {
                found.push(HookHandler {
                    event,
                    value,
                    group: format!("/hooks/{event}/{number}"),
                    index,
                });
            }
        }
    }
    found
}

/// Makes ralph's handlers in a user's file those of `wanted`. None moves, because Codex trusts a hook by position.
pub fn merge(cli: &LocalCli, editor: &mut JsonEditor, wanted: &Value) -> Result<()> {
    let file = json::parse(&editor.text)?;
    let mut missing = ours(cli, wanted);
    let mut surplus = Vec::new();
    for present in ours(cli, &file) {
        let place = missing
            .iter()
            .position(|handler| handler.event == present.event);
        match place.map(|at| missing.remove(at)) {
            Some(handler) if handler.value == present.value => {}
            Some(handler) => editor.replace(
                &format!("{}/hooks/{}", present.group, present.index),
                handler.value,
            )?,
            None => surplus.push(present),
        }
    }
    for HookHandler {
        event,
        group,
        index,
        ..
    } in surplus.into_iter().rev()
    {
        let is_alone = editor.get(&format!("{group}/hooks/1"))?.is_none();
        if is_alone {
            editor.remove(&group)?;
        } else {
            editor.remove(&format!("{group}/hooks/{index}"))?;
        }
        editor.withdraw(&format!("/hooks/{event}"), &json!([]))?;
    }
    for handler in missing {
        let mut group = wanted.pointer(&handler.group).cloned().unwrap_or_default();
        group["hooks"] = json!([handler.value]);
        editor.push(&format!("/hooks/{}", handler.event), &group)?;
    }
    Ok(())
}

/// Takes ralph's handlers out of a user's file.
pub fn remove(cli: &LocalCli, editor: &mut JsonEditor) -> Result<()> {
    merge(cli, editor, &Value::Null)
}
