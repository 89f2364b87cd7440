//! Translates `ralphci.json` into what a `ralph.toml` would say.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::keys::RalphCiKeys;
use super::{CONFIG, checks};
use crate::sys::span::Span;
use crate::workspace::git::Git;
use crate::{agents, forge};

pub const ONLY_GREEN: &str = "a loop with CI ends only on a green commit; --no-ci does without CI";
pub const ONLY_PASSED: &str = "ralph pushes only what has passed the checks";
pub const NO_SERVER: &str = "ralph starts no preview server";
const ALWAYS_DOCTOR: &str = "a red pipeline always goes to the CI Doctor";
const DIGEST: &str = "the Doctor gets a digest of each failed job's log";
const NO_SIDECAR: &str =
    "the checks run on this machine; `before_push` in ralph.toml rehearses CI before a push";

/// RalphCiKeys that ralph cannot act on: the name, the value that matches what ralph does, and what that is.
const IGNORED_KEYS: &[(&str, &str, &str)] = &[
    (
        "taskSelection",
        "first-incomplete",
        "ralph takes the first open task, by priority and dependencies",
    ),
    (
        "afk",
        "false",
        "an agent that asks for a person always stops the loop",
    ),
    ("preventSleep", "true", "the machine is always kept awake"),
    (
        "buildAgent.verbose",
        "true",
        "-v and -q choose how much is shown",
    ),
    (
        "preflightSurvey.enabled",
        "false",
        "every prompt lists the checks instead",
    ),
    ("git.pushOnLocalSuccess", "true", ONLY_PASSED),
    ("ci.pushOnLocalSuccess", "true", ONLY_PASSED),
    ("ci.doctor.enabled", "true", ALWAYS_DOCTOR),
    ("ciDoctor.enabled", "true", ALWAYS_DOCTOR),
    ("ci.doctor.maxLogLength", "0", DIGEST),
    ("ciDoctor.maxLogLength", "0", DIGEST),
    ("ci.doctor.logMode", "full", DIGEST),
    (
        "ci.doctor.maxInvocationsPerFailureFingerprint",
        "1",
        "the same failure three times running stops the loop",
    ),
    ("reviewGate.innerLoop", "local+sidecar", NO_SIDECAR),
    ("reviewGate.chunkSidecar.enabled", "false", NO_SIDECAR),
    ("serve.enabled", "false", NO_SERVER),
];
/// The wait for CI that RalphCI's scaffold writes, which counts as not set. RalphCI goes on after its wait and
/// ralph stops, so these five minutes would end runs that RalphCI finished.
const SCAFFOLD_WAIT: Span = Span::seconds(300);
/// How many turns RalphCI gives one task.
const ATTEMPTS: u32 = 12;

/// A `ralphci.json` in ralph's terms.
pub struct Translation {
    /// In the shape of `ralph.toml`.
    pub settings: Value,
    pub warnings: Vec<String>,
}

/// Translates the text of a project's `ralphci.json`.
pub fn translate(json: &str, project: &Path) -> Result<Translation> {
    let mut keys = RalphCiKeys::parse(json)?;
    let mut warnings = Vec::new();
    let mut refuse =
        |name: &str, instead: &str| warnings.push(format!("`{name}` is ignored: {instead}."));
    for (name, usual, instead) in IGNORED_KEYS {
        if keys.differs(name, usual)? {
            refuse(name, instead);
        }
    }
    let has_ci = keys.switch("ci.enabled")?.unwrap_or(true);
    for name in ["ci.waitForCI", "ci.requireGreenBeforeComplete"] {
        if keys.switch(name)? == Some(false) && has_ci {
            refuse(name, ONLY_GREEN);
        }
    }
    // Either way RalphCI ends with work that is ready for review, and neither waits nor deploys.
    keys.switch("ci.approvalGateEnabled")?;

    let mut settings = json!({
        "agent": keys.word("runner", &agents::names(agents::ALL))?.unwrap_or("claude"),
        "model": keys.text("model")?,
        "iteration_timeout": keys.time("buildAgent.timeoutMinutes", 60.0)?,
        "max_attempts": ATTEMPTS,
        "doctor": {"model": keys.text("ci.doctor.model ciDoctor.model")?},
        "git": git(&mut keys, project)?,
        "ci": {
            "enabled": has_ci,
            "provider": keys.word("ci.provider", &forge::names())?.unwrap_or("circleci"),
            "timeout": keys.time("ci.maxCIWaitSeconds", 1.0)?.filter(|wait| *wait != SCAFFOLD_WAIT),
        },
    });
    settings["check"] = checks::translate(&mut keys, project, &mut warnings)?.into();
    drop_nulls(&mut settings);
    warnings.extend(keys.leftovers());
    Ok(Translation {
        settings,
        warnings: warnings
            .iter()
            .map(|warning| format!("{CONFIG}: {warning}"))
            .collect(),
    })
}

/// Leaves out what is not set, since TOML has no null.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(table) => {
            table.retain(|_, value| !value.is_null());
            table.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The `[git]` table.
fn git(keys: &mut RalphCiKeys, project: &Path) -> Result<Value> {
    let push = match (
        keys.switch("git.autoPush ci.autoPush")?,
        keys.word("git.pushMode ci.pushMode", &["per-task", "epilogue"])?,
    ) {
        (Some(false), _) => "never",
        (_, Some("epilogue")) => "end",
        _ => "task",
    };
    let base = match keys.text("git.baseBranch")?.as_deref() {
        Some("current") => Git::around(project).and_then(|git| git.branch()),
        name => name.map(|name| name.trim_start_matches("origin/").to_owned()),
    };
    let id = keys.text("uniqueId")?;
    let folder = Git::around(project).and_then(|git| project.strip_prefix(git.top).ok());
    let folder = folder
        .filter(|it| it.file_name().is_some())
        .or(project.file_name().map(Path::new));
    let folder = crate::sys::paths::slashed(folder.unwrap_or(Path::new("ralph")));
    Ok(json!({
        "push": push,
        "pr": if id.is_some() { "draft" } else { "none" },
        "strategy": keys.word("ci.branchStrategy", &["feature-branch", "direct-to-main"])?.unwrap_or("feature-branch"),
        "base": base,
        "branch": id.map(|id| format!("{folder}__{id}")),
    }))
}
