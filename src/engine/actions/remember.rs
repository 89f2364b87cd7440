//! Follows each failure to its end, a fix or a flake, and tells the project's memory.

use jiff::Timestamp;

use super::with_git;
use crate::proof::memory;
use crate::proof::memory::{Fate, Fix, Memory};
use crate::store::Record;
use crate::store::model::{Event, Failure, OpenFailure, Origin};
use crate::sys::{secrets, text};

const MAX_OPEN: usize = 30;
const MAX_FLAKES: usize = 20;

/// What a check or CI has judged. See [`OpenFailure`].
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub on: &'a str,
    pub object: &'a str,
}

impl<'a> Judged<'a> {
    pub fn commit(sha: &'a str) -> Self {
        Self {
            on: sha,
            object: sha,
        }
    }
}

/// The same failure of the same files counts once, however often it is seen.
pub fn failed(record: &mut Record, fault: Failure, judged: Judged) {
    let open = &mut record.faults.open;
    if open
        .iter()
        .any(|it| it.fault.is_like(&fault) && it.on == judged.on)
    {
        return;
    }
    // While a check keeps failing, only its latest failure can be said to be mended by what comes next.
    let is_replaced = |it: &mut OpenFailure| {
        let is_same_check = fault.origin == Origin::Check
            && it.fault.origin == Origin::Check
            && it.fault.job == fault.job;
        it.fault.is_like(&fault) || (is_same_check && it.on != judged.on)
    };
    let replaced: Vec<_> = open.extract_if(.., is_replaced).collect();
    open.push(OpenFailure {
        fault: fault.clone(),
        on: judged.on.into(),
        object: judged.object.into(),
        repair: None,
    });
    open.drain(..open.len().saturating_sub(MAX_OPEN));

    let vain = replaced
        .iter()
        .find(|it| it.repair.is_some())
        .map(|it| fix(record, it, judged, Fate::DidNotWork));
    update(record, |memory, record| {
        memory.note_failure(&fault, record);
        vain.into_iter()
            .for_each(|fix| memory.note_fix(&fault, fix));
    });
}

/// Closes the failures that a pass speaks for.
pub fn passed(record: &mut Record, judged: Judged, is_covered: impl Fn(&OpenFailure) -> bool) {
    for open in record
        .faults
        .open
        .extract_if(.., |open| is_covered(open))
        .collect::<Vec<_>>()
    {
        if open.on == judged.on {
            update(record, |memory, _| memory.note_flake(&open.fault));
            let flakes = &mut record.faults.flakes;
            if flakes.len() < MAX_FLAKES && !flakes.contains(&open.fault) {
                flakes.push(open.fault.clone());
            }
            record.log(Event::Flaked(open.fault));
        } else if open.fault.origin == Origin::Check || open.repair.is_some() {
            let fix = fix(record, &open, judged, Fate::Worked);
            update(record, |memory, _| memory.note_fix(&open.fault, fix));
        }
    }
}

fn fix(record: &Record, open: &OpenFailure, judged: Judged, fate: Fate) -> Fix {
    let git = |arguments: &[&str]| with_git(record, |git| git.list(arguments)).unwrap_or_default();
    let (subject, files) = match &open.repair {
        Some(sha) => (
            git(&["log", "-1", "-z", "--no-show-signature", "--format=%s", sha]).pop(),
            git(&[
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                "--no-commit-id",
                sha,
            ]),
        ),
        None => (
            record
                .delivery
                .as_ref()
                .and_then(|delivery| Some(delivery.message.as_ref()?.lines().next()?.to_owned())),
            git(&[
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                &open.object,
                judged.object,
            ]),
        ),
    };
    Fix {
        at: Timestamp::now(),
        by: record.id.clone(),
        commit: open.repair.clone(),
        subject: subject
            .map(|subject| secrets::line(&subject, 160))
            .filter(|subject| !subject.is_empty()),
        files: secrets::line(&text::listing(&files), 400),
        fate,
    }
}

fn update(record: &mut Record, change: impl FnOnce(&mut Memory, &Record)) {
    if let Err(error) = memory::update(&record.project, |memory| change(memory, record)) {
        super::warn(
            record,
            &format!("The failure memory is not up to date: {error:#}"),
        );
    }
}
