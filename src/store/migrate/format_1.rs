//! From format 1 to format 2. It works on JSON, so that later changes to the model cannot alter what it does.
//!
//! Format 1 wrote an empty string for an id that is absent, and kept a run's facts in each of its loops.

use serde_json::{Value, json};

pub fn upgrade(old: Value) -> Value {
    let work = &old["work"];
    json!({
        "format": 2,
        "revision": old["revision"],
        "id": old["id"],
        "project": old["project"],
        "task": old["task"],
        "settings": settings(&old["settings"]),
        "started": old["started"],
        "driver": old["seat"],
        "attachment": {
            "owner": old["owner"],
            "worker": old["worker"],
            "memory": old["memory"],
            "transcript": old["transcript"],
        },
        "worktree": unless_null(&old["variant"], worktree),
        "run": unless_null(&old["variant"], membership),
        "phase": phase(&old["state"]),
        "updated": old["updated"],
        "since": old["since"],
        "spent": with(&old["spent"], "by_others", or(&old["spent"]["by_rivals"], json!(0))),
        "turns": turns(&old),
        "tasks": tasks(&old),
        "work": {
            "snapshot": snapshot(&work["tree"]),
            "freshness": variant_name(&work["sight"]),
            "baseline": with(&work["ledger"], "tree", id(&work["ledger"]["base"])),
            "flags": work["flags"],
        },
        "proof": proof(work),
        "delivery": unless_null(&old["delivery"], |old| delivery(old, &work["tree"]["head"])),
        "repeats": unless_null(&old["delivery"], repeats).as_object().cloned().unwrap_or_default(),
        "failures": {
            "open": each(&old["faults"]["open"], open_failure),
            "flakes": each(&old["faults"]["flakes"], Value::clone),
            "reruns": each(&old["faults"]["reruns"], Value::clone),
        },
        "is_approved": old["approved"],
        "was_resumed": old["was_resumed"] == true,
        "warnings": old["warnings"],
    })
}

/// The run that a loop is part of, or null.
pub fn run(old: &Value) -> Value {
    unless_null(&old["variant"], |variant| {
        let id = variant["group"].as_str().unwrap_or_default();
        let numbers = 1..=variant["of"].as_u64().unwrap_or(1).min(99);
        let loop_id = |number| {
            if variant["number"] == number {
                old["id"].clone()
            } else {
                json!(format!("{id}{number:02}"))
            }
        };
        json!({
            "format": 2,
            "id": id,
            "kind": {"variants": {"all": variant["all"], "winner": null}},
            "jobs": variant["jobs"],
            "loops": numbers.map(loop_id).collect::<Vec<_>>(),
        })
    })
}

fn worktree(variant: &Value) -> Value {
    let is_unused = variant["is_prepared"] != true;
    json!({
        "home": variant["home"],
        "path": variant["worktree"],
        "branch": variant["branch"],
        "start": variant["start"],
        "checkout": if is_unused { json!("unused") } else { variant["checkout"].clone() },
        "diff": variant["diff"],
    })
}

fn membership(variant: &Value) -> Value {
    let has_rivals = variant["of"] != 1;
    json!({
        "id": variant["group"],
        "number": variant["number"],
        "of": variant["of"],
        "queued": variant["queued"],
        "place": has_rivals.then_some(&variant["place"]),
    })
}

fn phase(state: &Value) -> Value {
    match state["working"].as_str() {
        Some("rehearsing") => json!({"working": "running_local_ci"}),
        Some("updating_request") => json!({"working": "updating_pull_request"}),
        _ => state.clone(),
    }
}

fn turns(old: &Value) -> Value {
    let promised = or(
        &old["work"]["sight"]["after_turn"]["promised"],
        old["delivery"]["red"]["repair"]["offered"]["promised"].clone(),
    );
    let promise = match &old["doubt"] {
        _ if promised == true => json!("stated"),
        Value::Null => json!("absent"),
        doubt => json!({"doubtful": doubt}),
    };
    let pause = or(&old["state"]["waiting"]["pause"], json!("1s"));
    let last_failure = unless_null(&old["failed_turn"], |failed| {
        let next_try = unless_null(&failed["next_try"], |at| json!({"at": at, "pause": pause}));
        with(failed, "next_try", next_try)
    });
    json!({
        "iteration": old["iteration"],
        "finished": old["finished"],
        "role": old["role"],
        "promise": promise,
        "notes": old["notes"],
        "stalled": old["work"]["stalled"],
        "failures_in_a_row": old["failures_in_a_row"],
        "last_failure": last_failure,
    })
}

fn tasks(old: &Value) -> Value {
    let tasks = &old["tasks"];
    // Format 1 counted a turn, and took in its promise, only once it had looked at the files.
    let unseen_turn = &old["work"]["sight"]["after_turn"];
    let has_unseen_build = !unseen_turn.is_null() && old["role"] == "builder";
    if tasks.is_null() {
        return single_task(old, has_unseen_build);
    }
    let entries = each(&tasks["entries"], |entry| {
        let is_unseen = has_unseen_build && entry["key"] == tasks["current"]["key"];
        let is_claimed =
            is_unseen && unseen_turn["promised"] == true && entry["standing"] == "open";
        json!({
            "key": entry["key"],
            "title": entry["title"],
            "status": if is_claimed { json!("claimed") } else { entry["standing"].clone() },
            "attempts": entry["attempts"].as_u64().unwrap_or(0) + u64::from(is_unseen),
        })
    });
    json!({
        "entries": entries,
        "current": tasks["current"],
        "is_marked": tasks["is_marked"],
        "began_on": id(&tasks["began_on"]),
        "done_without_change": each(&tasks["done_idly"], Value::clone),
    })
}

/// The list of one that stands for a loop's own task.
fn single_task(old: &Value, has_unseen_build: bool) -> Value {
    let is_unproved =
        has_unseen_build || (old["role"] == "builder" && old["work"]["gate"] == "due");
    let status = match old["claimed"].as_bool() {
        Some(true) if is_unproved => "claimed",
        Some(true) => "done",
        _ => "open",
    };
    let task =
        json!({"key": "task", "title": "The task", "details": "", "status": status, "attempts": 0});
    json!({"entries": [task], "current": (status != "done").then_some(&task), "is_marked": true})
}

fn snapshot(tree: &Value) -> Value {
    let git = unless_null(
        &id(&tree["object"]),
        |object| json!({"tree": object, "head": id(&tree["head"]), "is_committed": tree["is_committed"], "inner": tree["inner"]}),
    );
    unless_null(
        &id(&tree["content"]),
        |content| json!({"content": content, "git": git}),
    )
}

fn proof(work: &Value) -> Value {
    let gate = &work["gate"];
    let stage = match gate.as_str() {
        Some("untried") => json!("not_started"),
        Some(_) => json!("started"),
        None => json!({"refused": gate["failed"]}),
    };
    let has_passed_in_part = gate == "passed" && work["scope"] == "changed";
    json!({
        "stage": stage,
        "passes": each(&work["passed"], |files| json!({"step": "checks", "files": files})),
        "partly_checked": has_passed_in_part.then_some(&work["tree"]["content"]),
        "checked_tree": id(&work["baseline"]),
        "rewrites": work["rewrites"],
        "nothing_to_check": work["idleness"],
    })
}

fn delivery(old: &Value, head: &Value) -> Value {
    let stages = [
        (
            "green",
            if old["presented"] == *head {
                "ready"
            } else {
                "green"
            },
        ),
        ("pushed", "in_pull_request"),
        ("rehearsed", "passed_local_ci"),
    ];
    let reached = stages.into_iter().find(|(field, _)| old[field] == *head);
    let repair = unless_null(&old["red"], |red| {
        let stage = if red["repair"] == "applied" {
            json!("committed")
        } else {
            variant_name(&red["repair"])
        };
        let feedback =
            json!({"kind": "red_ci", "commit": red["commit"], "failures": red["failures"]});
        json!({"commit": red["commit"], "feedback": feedback, "stage": stage})
    });
    json!({
        "branch": old["branch"],
        "base": old["base"],
        "remote": old["remote"],
        "start": old["start"],
        "next_commit": {"message": old["message"], "tasks_done": old["tasks_done"]},
        "push_is_due": old["push_is_due"],
        "reached": reached.map(|(_, stage)| json!({"commit": head, "stage": stage})),
        "watched": old["watched"],
        "unread": if old["is_read"] == true { json!([]) } else { old["watched"].clone() },
        "possible_flakes": [],
        "repair": repair,
        "pull_request": old["request"],
        "pull_request_trouble": old["request_trouble"],
    })
}

/// The loop goes on as it was started: its agent has not been asked to give reasons for changed tests.
fn settings(old: &Value) -> Value {
    let settings = with(old, "changed_tests", json!("allow"));
    with(&settings, "sealed", sealed(old))
}

/// Format 1 took every command with a token's marker for one that the token was taken out of.
fn sealed(settings: &Value) -> Value {
    let checks = settings["checks"].as_array().into_iter().flatten();
    let ci_commands = settings["ci"]["commands"].as_array().into_iter().flatten();
    checks
        .map(|check| &check["run"])
        .chain(ci_commands)
        .chain([&settings["setup"], &settings["on_event"]])
        .filter_map(Value::as_str)
        .filter(|line| line.contains("[redacted "))
        .collect()
}

fn repeats(delivery: &Value) -> Value {
    json!({"red_ci": delivery["repeats"], "commit": delivery["refusals"]})
}

fn open_failure(open: &Value) -> Value {
    let subject = if open["fault"]["origin"] == "check" {
        json!({"files": {"content": open["on"], "tree": id(&open["object"])}})
    } else {
        json!({"commit": open["on"]})
    };
    json!({"failure": open["fault"], "on": subject, "repair": open["repair"]})
}

/// An id, or null for the empty string.
fn id(old: &Value) -> Value {
    if old == "" { Value::Null } else { old.clone() }
}

/// The name of an enum's case, without its fields.
fn variant_name(old: &Value) -> Value {
    match old.as_object().and_then(|fields| fields.keys().next()) {
        Some(name) => json!(name),
        None => old.clone(),
    }
}

fn unless_null(old: &Value, convert: impl FnOnce(&Value) -> Value) -> Value {
    if old.is_null() {
        Value::Null
    } else {
        convert(old)
    }
}

fn or(old: &Value, default: Value) -> Value {
    if old.is_null() { default } else { old.clone() }
}

fn each(list: &Value, convert: impl Fn(&Value) -> Value) -> Value {
    list.as_array().into_iter().flatten().map(convert).collect()
}

/// An object with one more field.
fn with(object: &Value, name: &str, value: Value) -> Value {
    let mut object = object.clone();
    if let Some(fields) = object.as_object_mut() {
        fields.insert(name.to_owned(), value);
    }
    object
}
