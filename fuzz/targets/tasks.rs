//! Task lists in every format: read one, tick its next task, and see that nothing else has changed.
#![no_main]

use std::fs;

use ralph::tasks::TaskList;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().expect("no temporary folder");
    let path = folder.path().join("tasks");
    fs::write(&path, bytes).expect("cannot write the list");
    let Ok(before) = TaskList::read(&path) else {
        return;
    };
    let warnings = before.warnings();
    let Some(next) = before.next(&[]) else {
        return assert!(
            !before.tasks().iter().any(|task| task.is_due()) || !warnings.is_empty(),
            "tasks are open, none is next, and nothing says why"
        );
    };
    assert_eq!(before.ready(&[], &[])[0].key, next.key);
    // A tick would start another program.
    if !before.is_only_files() {
        return;
    }

    if TaskList::set_done(&path, &next.key, true).is_err() {
        return assert_eq!(
            fs::read(&path).expect("the list is gone"),
            bytes,
            "a refusal changed the list"
        );
    }
    let after = TaskList::read(&path).expect("ticking broke the list");
    assert_eq!(after.tasks().len(), before.tasks().len());
    for (old, new) in before.tasks().iter().zip(after.tasks()) {
        assert_eq!(
            (&new.key, new.done),
            (&old.key, old.done || old.key == next.key)
        );
    }
});
