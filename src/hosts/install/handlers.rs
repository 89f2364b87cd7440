//! The `hooks` table that Gemini CLI, Claude Code and Codex share: events, then groups, then handlers.

use anyhow::Result;
use serde_json::{Value, json};

use super::json::Document;
use super::{Site, json};

/// An asset's hooks file, with every handler pointing at this binary.
pub fn bind(site: &Site, asset: &str) -> Result<Value> {
    let mut file = json::parse(asset)?;
    let events = file["hooks"]
        .as_object_mut()
        .into_iter()
        .flat_map(|events| events.values_mut());
    let groups = events.filter_map(Value::as_array_mut).flatten();
    let handlers = groups
        .filter_map(|group| group["hooks"].as_array_mut())
        .flatten();
    handlers
        .filter_map(Value::as_object_mut)
        .for_each(|handler| site.binary.bind_handler(site.host, handler));
    Ok(file)
}

pub struct Handler<'a> {
    pub event: &'a str,
    pub value: &'a Value,
    group: String,
    index: usize,
}

/// Ralph's handlers in a hooks or settings file, in order.
pub fn ours<'a>(site: &Site, file: &'a Value) -> Vec<Handler<'a>> {
    let list = |value: &'a Value| value.as_array().into_iter().flatten().enumerate();
    let mut found = Vec::new();
    for (event, groups) in file["hooks"].as_object().into_iter().flatten() {
        for (number, group) in list(groups) {
            for (index, value) in
                list(&group["hooks"]).filter(|(_, value)| site.binary.owns(site.host, value))
            {
                found.push(Handler {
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
pub fn merge(site: &Site, document: &mut Document, wanted: &Value) -> Result<()> {
    let (file, mut missing) = (json::parse(&document.text)?, ours(site, wanted));
    let mut surplus = Vec::new();
    for present in ours(site, &file) {
        match missing
            .iter()
            .position(|handler| handler.event == present.event)
            .map(|at| missing.remove(at))
        {
            Some(handler) if handler.value == present.value => {}
            Some(handler) => document.replace(
                &format!("{}/hooks/{}", present.group, present.index),
                handler.value,
            )?,
            None => surplus.push(present),
        }
    }
    for Handler {
        event,
        group,
        index,
        ..
    } in surplus.into_iter().rev()
    {
        let is_alone = document.get(&format!("{group}/hooks/1"))?.is_none();
        document.remove(&if is_alone {
            group
        } else {
            format!("{group}/hooks/{index}")
        })?;
        document.withdraw(&format!("/hooks/{event}"), &json!([]))?;
    }
    for handler in missing {
        let mut group = wanted.pointer(&handler.group).cloned().unwrap_or_default();
        group["hooks"] = json!([handler.value]);
        document.push(&format!("/hooks/{}", handler.event), &group)?;
    }
    Ok(())
}

pub fn remove(site: &Site, document: &mut Document) -> Result<()> {
    merge(site, document, &Value::Null)
}
