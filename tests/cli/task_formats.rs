//! The lists of other tools, and what ralph says of a list that it does not wholly understand.

use ralph::files::Encoding;
use ralph::tasks::TaskList;

use crate::sandbox::{Sandbox, assert_has, assert_lacks};
use crate::tasks::{File, read, run};

const PLAN: &str = "\
# CSV

Keep the public API.

### Task 1: Quote commas

- [x] **Step 1: Write the failing test**

```md
### Task 7: An example
- [ ] no step
```

- [ ] **Step 2: Make it pass**

Run the tests.

#### Notes
- [ ] Commit

### Task 2: Write the guide
Say how to quote.

## Success criteria
- [ ] It is fast
";

const TASK_MASTER: &str = r#"{"tasks": [
 {"id": 1, "title": "a", "status": "done", "dependencies": [], "priority": "low", "subtasks": []},
 {"id": 2, "title": "b", "status": "pending", "dependencies": [1], "priority": "high", "subtasks": []},
 {"id": 10, "title": "c", "status": "pending", "dependencies": [], "priority": "high", "subtasks": []},
 {"id": 9, "title": "d", "status": "pending", "dependencies": [], "priority": "high", "subtasks": []},
 {"id": 5, "title": "e", "status": "cancelled", "dependencies": [], "priority": "high", "subtasks": []},
 {"id": 6, "title": "f", "status": "in-progress", "dependencies": [2], "priority": "low",
  "subtasks": [{"id": 1, "title": "part", "status": "pending"}, {"id": 2, "title": "later", "status": "deferred"}]},
 {"id": 7, "title": "g", "status": "pending", "dependencies": ["6.1"], "priority": "medium", "subtasks": []}
]}"#;

const PHASES: &str = r#"{"phases": [
 {"name": "Base", "status": "pending", "tasks": [{"id": 1, "title": "a", "status": "completed"},
   {"id": 2, "title": "b", "status": "pending", "priority": 5}]},
 {"name": "Top", "tasks": [{"id": 1, "title": "c", "status": "pending", "priority": 1}, {"id": 2, "title": "d", "status": "pending"}]}
]}"#;

const BEADS: &str = r#"{"id":"d-1","title":"epic","status":"open","priority":0,"issue_type":"epic","dependencies":[{"depends_on_id":"d-4","type":"blocks"}]}
{"id":"d-2","title":"child","description":"Mind tabs","status":"open","priority":0,"issue_type":"task","dependencies":[{"depends_on_id":"d-1","type":"parent-child"}]}
{"id":"d-3","title":"old","status":"open","priority":2,"issue_type":"bug","created_at":"2026-01-01T12:00:00+05:00","dependencies":[{"depends_on_id":"d-1","type":"related"}]}
{"id":"d-4","title":"new","status":"open","priority":2,"issue_type":"task","created_at":"2026-01-01T09:00:00Z"}
{"id":"d-5","title":"gone","status":"tombstone","priority":0,"issue_type":"task"}
{"id":"d-6","title":"later","status":"open","priority":0,"issue_type":"task","defer_until":"2999-01-01T00:00:00Z"}
{"id":"d-7","title":"past","status":"closed","priority":0,"issue_type":"task"}
{"_type":"memory","key":"k","value":"v"}
"#;

/// The text of a list once the task at this place is ticked.
fn ticked(list: &str, place: usize) -> String {
    String::from_utf8(File::new(list).set(place, true)).unwrap()
}

fn warnings(list: &str) -> String {
    run(list).ok().stderr
}

#[test]
fn a_marker_that_is_not_known_is_never_read_as_open() {
    assert_eq!(read(r#"[{"description": "A", "complete": true}]"#), "+A");
    assert_eq!(read("tasks:\n- {title: A, state: Finished}\n"), "+A");
    for (list, message) in [
        (
            "[{\"title\": \"A\",\n\"delivered\": true}]",
            "line 2: ralph cannot tell whether `delivered`",
        ),
        (
            r#"[{"title": "A", "stage": "done"}]"#,
            "line 1: ralph cannot tell whether `stage`",
        ),
        (
            "tasks:\n- title: A\n  status: fertig\n",
            "line 3: `status` is `fertig`",
        ),
    ] {
        run(list).exits(2).says(message);
    }
}

#[test]
fn cancelled_and_deferred_tasks_are_left_alone_and_blocked_ones_keep_the_list_open() {
    let list = "tasks:\n- {title: a, status: cancelled}\n- {title: b, status: deferred}\n- {title: c, status: todo}\n";
    let sandbox = Sandbox::new();
    sandbox.write("tasks.yaml", list);
    sandbox.agent("touch file-$N; claim");
    sandbox.ralph(&["tasks"]).ok().says("[ ] b (deferred)");
    sandbox.run_loop(&["--tasks=tasks.yaml"]).ok();
    assert_eq!(sandbox.read("tasks.yaml"), list.replace("todo", "done"));

    let held = "- {title: d, status: blocked}\n- {title: e, status: todo, dependsOn: [b]}\n";
    sandbox.write("tasks.yaml", format!("{list}{held}"));
    sandbox
        .run_loop(&["--tasks=tasks.yaml"])
        .exits(2)
        .says("line 5: the task is blocked")
        .says("line 6: the task waits for b, which is deferred")
        .says("1 of 3 tasks are done; the list holds back the rest");
    assert_eq!(sandbox.calls(), 2);
}

#[test]
fn a_tick_sets_every_marker_in_the_words_of_the_list() {
    let both = r#"[{"title": "a", "status": "pending", "passes": false}, {"title": "b", "status": "completed", "passes": true}]"#;
    assert_eq!(
        ticked(both, 0),
        both.replace("pending", "completed")
            .replace("false", "true")
    );
    let features = r#"{"features": [{"name": "a", "status": "failing"}]}"#;
    assert_eq!(ticked(features, 0), features.replace("failing", "passing"));
    let at_odds = r#"[{"title": "a", "status": "done", "passes": false}, {"title": "b", "status": "pending", "passes": true}]"#;
    assert_eq!(read(at_odds), ">a, +b");
    assert_has(
        &warnings(at_odds),
        "line 1: `status` is `done` but `passes` is false",
    );
}

#[test]
fn a_section_is_one_task_with_all_its_text() {
    assert_eq!(read(PLAN), ">Quote commas, Write the guide");
    assert_eq!(read("### Task 1: C#\n### Task 2: F# ###\n"), ">C#, F#");
    let tasks = run(PLAN).json();
    let details = tasks[0]["details"].as_str().unwrap();
    for text in [
        "Write the failing test",
        "- [ ] no step",
        "Run the tests.",
        "Commit",
    ] {
        assert_has(details, text);
    }
    assert_lacks(tasks[1]["details"].as_str().unwrap(), "fast");
    let parts = run("## Task 1: All\nMind tabs.\n### Task 1a: One\nDo it.\n").json();
    assert_has(
        parts[0]["details"].as_str().unwrap(),
        "Do it.\n\nPart of: Task 1: All\nMind tabs.",
    );
    assert_eq!(
        warnings(PLAN),
        "Warning: list, line 25: this box is in no `### Task` section, so it is no task.\n"
    );

    let sandbox = Sandbox::new();
    sandbox.write("plan.md", PLAN);
    sandbox.agent("touch file-$N; claim");
    let ran = sandbox.run_loop(&["--tasks=plan.md", "--check=true"]).ok();
    assert_lacks(&ran.stdout, "criteria");
    let done = PLAN
        .replace("[ ] **", "[x] **")
        .replace("[ ] Commit", "[x] Commit")
        .replace("guide\n", "guide\n\n- [x] Done\n\n");
    assert_eq!((sandbox.calls(), sandbox.read("plan.md")), (2, done));
}

#[test]
fn sections_say_in_many_ways_that_they_are_done() {
    for list in [
        "## Task 1 - a ✅\n## Task 2. b\n",
        "### Task 1: a\n**Status:** Complete\n### Task 2: b\nStatus: In progress\n",
        "### Task 1: a\nProse\n---\n- [x] s\n### Task 2: b\n",
        "### [x] a\n### [ ] b",
        "### [x] Task 1: a\n### [ ] Task 2: b\n",
        "### Iteration 1: a\n- [X] s\n- [ ] write `- [ ]` for a box\n### Iteration 2.5: b\n- [ ] s\n",
        "## Task 1: all\n### **Task 1a: a**\n- [x] s\n### Task 1b: b\n",
        "### Task A: a\n- [x] s\n### Task B: b\nFeatures:\nTasks: none",
        "- [x] a\n- [ ] b\n## Iteration 1: a log\n- [x] Ran\n",
    ] {
        assert!(read(list).starts_with("+a, >b"), "{list}");
        let file = File::new(list);
        file.set(0, false);
        assert_eq!(file.work_through(&[]), "a, b", "{list}");
    }
}

#[test]
fn markdown_may_say_what_depends_on_what() {
    for (list, rounds) in [
        (PLAN, "Quote commas | Write the guide"),
        (
            "### Task 1: a\nDepends on: none\n### Task 2: b\n**Depends on:** Task 1 (its API) and Task 3 being done\n\
             ### Task 3: c\nDepends on: nothing\n### Task 4: d\n",
            "a c | b | d",
        ),
        (
            "# Goal\n- [ ] 1. a\n  Depends on: none\n- [ ] 2. b\n  Depends on: 1\n- [ ] 3. c\n- [ ] 4. d (depends on 2, 3)\n",
            "a c | b | d (depends on 2, 3)",
        ),
    ] {
        assert_eq!(File::new(list).rounds(), rounds);
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "tasks.md",
        "- [ ] 1. a\n- [ ] 2. b\n  Depends on: 1\n- [ ] 3. c\n",
    );
    let listing = sandbox.ralph(&["tasks"]).ok();
    listing
        .says("2 b (after 1)")
        .says("2 can run together now: 1, 3");
    let tasks = sandbox.ralph(&["tasks", "--json"]).json();
    assert_eq!(
        [0, 1, 2].map(|place| tasks[place]["ready"] == true),
        [true, false, true]
    );
    assert_eq!(tasks[1]["after"][0], tasks[0]["key"]);
}

#[test]
fn a_plan_whose_dependency_names_no_task_is_asked_for_again() {
    let sandbox = Sandbox::new();
    sandbox.agent(r"printf '<tasks>\n# Goal\n- [ ] 1. A\n- [ ] 2. B\n  Depends on: %s\n</tasks>\n' $((N == 1 ? 7 : 1))");
    sandbox
        .ralph(&["plan", "Goal", "--agent-cmd=../agent"])
        .ok();
    assert_has(&sandbox.prompt(1), "Depends on:");
    assert_has(&sandbox.prompt(2), "line 3: this dependency names no task");
    sandbox.ralph(&["tasks"]).ok().says("2 B (after 1)");
}

#[test]
fn every_open_box_is_a_task_or_is_named_with_its_line() {
    for (second, after) in [("- **[ ]** Two", "- **[x]** Two"), ("- ☐ Two", "- ☑ Two")] {
        let list = format!("- [x] One\n{second}\n");
        assert_eq!(read(&list), "+One, >Two");
        assert_eq!(ticked(&list, 1), format!("- [x] One\n{after}\n"));
    }
    assert_eq!(ticked("- [ ][UI] One\n", 0), "- [x][UI] One\n");
    for second in [
        "### [ ] Two",
        "| [ ] | Two |",
        "  - [ ] Two",
        "- [o] Two",
        "- Two [ ]",
    ] {
        assert_has(
            &warnings(&format!("- [x] One\n{second}\n")),
            "list, line 2: ",
        );
    }
    assert_has(
        &warnings("- [X] T001 One\n- [ ] Two\n"),
        "line 2: this box has no id",
    );
    let hidden = "### Task 1: a\n```\n### Task 2: b\n```\n";
    assert_has(
        &warnings(hidden),
        "line 3: this task is inside a code fence",
    );
    let clean = "- [ ] One\n  - [ ] part\n\nWrite `- [ ]`.\n> - [ ] quoted\n- [1] a source\n```\n| [ ] |\n```\n";
    assert_eq!(warnings(clean), "");
}

#[test]
fn task_master_goes_in_its_own_order_with_and_without_tags() {
    let tagged = format!(r#"{{"other": {{"tasks": []}}, "master": {TASK_MASTER}}}"#);
    for list in [TASK_MASTER, &tagged] {
        assert_eq!(File::new(list).work_through(&[]), "f, d, c, b, g");
        let done = list
            .replace("in-progress", "done")
            .replace(r#""pending"}"#, r#""done"}"#);
        assert_eq!(ticked(list, 5), done);
    }
    let file = File::new(TASK_MASTER);
    let criteria = file.list().tasks()[5].criteria();
    file.set(5, true);
    assert_eq!(file.list().tasks()[5].criteria(), criteria);
    let unknown = TASK_MASTER.replace("[1]", "[99]");
    assert_has(&warnings(&unknown), "line 3: the task is blocked by 99");
}

#[test]
fn task_masters_current_tag_is_the_list() {
    let sandbox = Sandbox::new();
    let other = r#"{"tasks": [{"id": 1, "title": "other", "status": "pending"}]}"#;
    let list = format!(r#"{{"master": {TASK_MASTER}, "v2": {other}}}"#);
    sandbox.write(".taskmaster/tasks/tasks.json", list);
    let master = sandbox.ralph(&["tasks"]).ok();
    master
        .says("1 of 6 tasks")
        .says("line 10: only the tag `master` is read");
    sandbox.write(".taskmaster/state.json", r#"{"currentTag": "v2"}"#);
    sandbox
        .ralph(&["tasks", ".taskmaster"])
        .ok()
        .says("> [ ] 1 other");
}

#[test]
fn phases_go_in_order_and_are_ticked_with_their_last_task() {
    assert_eq!(File::new(PHASES).rounds(), "b | c d");
    let done = PHASES
        .replacen("pending", "done", 1)
        .replacen("pending", "completed", 1);
    assert_eq!(ticked(PHASES, 1), done);
    let yaml = "phases:\n- name: P\n  status: skipped\n  tasks:\n  - title: a\n- name: Q\n  tasks:\n  - title: b\n- name: R\n";
    assert_eq!(read(yaml), "?a, >b");
    assert_has(&warnings(yaml), "line 9: this phase has no list");
    run(yaml.replace("skipped", "done"))
        .exits(2)
        .says("line 5: this task does not say");
}

#[test]
fn beads_are_ticked_through_bd() {
    assert_eq!(read(BEADS), "epic, child, old, >new, ?later, +past");
    let sandbox = Sandbox::new();
    sandbox.write(".beads/issues.jsonl", BEADS);
    sandbox.write("../database", BEADS);
    sandbox.agent("touch file-$N; claim");
    let start = || sandbox.run_loop(&["--tasks=.beads/issues.jsonl"]);
    start().exits(2).says("with `bd`; install that");
    sandbox.script("../bin/bd", "echo no database >&2; exit 1");
    start()
        .exits(2)
        .says("`bd show -- d-4` exited with code 1: no database");
    assert_eq!(sandbox.calls(), 0);

    let bd = r#"case $1 in
        close) echo $3 >> ../closed; sed "/^{\"id\":\"$3\"/s/\"open\"/\"closed\"/" ../database > ../new; mv ../new ../database;;
        export) cat ../database;;
    esac"#;
    sandbox.script("../bin/bd", bd);
    let in_variants = sandbox.run_loop(&[
        "--tasks=.beads/issues.jsonl",
        "--variants=2",
        "--check=true",
    ]);
    in_variants.exits(2).says("go to a database");
    sandbox.write(".beads/hooks/on_close", "");
    start()
        .exits(2)
        .says("on_close, which ralph does not allow");
    std::fs::remove_file(sandbox.project.join(".beads/hooks/on_close")).unwrap();
    start().ok();
    assert_eq!(sandbox.read("../closed"), "d-4\nd-2\nd-1\nd-3\n");
    assert_eq!(
        sandbox.read(".beads/issues.jsonl"),
        sandbox.read("../database")
    );
    assert_has(&sandbox.prompt(2), "Mind tabs");
}

#[test]
fn backlog_md_has_a_task_in_each_file() {
    let sandbox = Sandbox::new();
    let task = |id: &str, status: &str, more: &str| {
        format!(
            "---\nid: task-{id}\ntitle: T{id}\nstatus: {status}\nassignee: [@me]\n{more}---\n\n\
             <!-- AC:BEGIN -->\n- [ ] #1 One\n- [ ] #2 Two\n"
        )
    };
    let path = |id: &str| format!("backlog/tasks/task-{id} - T.md");
    sandbox.write("backlog/config.yml", "statuses: [Offen, Prüfung, Fertig]\n");
    sandbox.write("backlog/completed/task-1 - T.md", task("1", "Fertig", ""));
    sandbox.write("backlog/tasks/readme.md", "- [ ] no task\n");
    for (id, status, more) in [
        ("2", "Fertig", ""),
        (
            "3",
            "Offen",
            "priority: high\ndependencies:\n  - task-010\n",
        ),
        ("4", "Offen", ""),
        ("4.1", "Offen", "parent_task_id: task-4\n"),
        ("10", "'Offen'", "dependencies: [task-1]\npriority: low\n"),
        ("11", "Prüfung", ""),
    ] {
        sandbox.write(path(id), task(id, status, more));
    }
    sandbox
        .ralph(&["tasks"])
        .ok()
        .says("1 of 6 tasks")
        .says("line 4: the task is Prüfung");
    sandbox.agent(
        "sed -n 's/.*The current task is: task-//p' ../prompt-$N >> ../order; touch file-$N; claim",
    );
    sandbox
        .run_loop(&["--tasks=backlog"])
        .exits(2)
        .says("5 of 6");
    assert_eq!(sandbox.read("../order"), "10 T10\n3 T3\n4.1 T4.1\n4 T4\n");
    assert_eq!(sandbox.read(path("4")), task("4", "Fertig", ""));
    assert_has(&sandbox.prompt(1), "- [ ] #2 Two");
    sandbox.write(path("04"), task("4", "Offen", ""));
    sandbox
        .ralph(&["tasks"])
        .ok()
        .says("another task has this id too");
}

#[test]
fn every_format_reads_and_ticks_alike_however_it_is_saved() {
    let backlog = "---\nid: task-1\ntitle: a\nstatus: To Do\ncreated_date: 2026-01-01\n---\nText\n";
    let utf16 = Encoding::Utf16 {
        big_endian: false,
        bom: true,
    };
    for (encoding, newline) in [
        (Encoding::Utf8Bom, "\r\n"),
        (utf16, "\r\n"),
        (Encoding::Utf8, "\r"),
    ] {
        let saved = |text: &str| encoding.encode(&text.replace('\n', newline));
        assert_eq!(run(saved(BEADS)).json(), run(BEADS).json());
        for (list, place) in [
            (PLAN, 0),
            (PLAN, 1),
            (TASK_MASTER, 5),
            (PHASES, 1),
            (backlog, 0),
        ] {
            assert_eq!(run(saved(list)).json(), run(list).json());
            assert_eq!(
                File::new(saved(list)).set(place, true),
                saved(&ticked(list, place))
            );
        }
    }
}

#[test]
fn a_damaged_list_is_refused_or_says_what_is_next_and_can_be_ticked() {
    let lists = [
        PLAN,
        TASK_MASTER,
        PHASES,
        BEADS,
        include_str!("../../fuzz/seeds/tasks/sections"),
        include_str!("../../fuzz/seeds/tasks/backlog"),
    ];
    let pieces = "\n|\r|\u{A0}|é|✅|#|## |**|[ ]|[x] |- ☐ |```|:|1|.|\"|\n---\n|Task 2: |\nStatus: done\n|\nDepends on: 1\n";
    let pieces: Vec<_> = pieces.split('|').collect();
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..300 {
        let mut text: Vec<_> = lists[round % lists.len()].chars().collect();
        for _ in 0..random.usize(1..5) {
            let at = random.usize(..text.len() - 3);
            let piece = pieces[random.usize(..pieces.len())];
            text.splice(at..at + random.usize(..3), piece.chars());
        }
        let text: String = text.into_iter().collect();
        let file = File::new(&text);
        let Ok(list) = TaskList::read(&file.path) else {
            continue;
        };
        match list.next(&[]) {
            Some(next) if list.is_only_files() => {
                for done in [true, false] {
                    let marked = TaskList::set_done(&file.path, &next.key, done);
                    assert!(marked.is_ok(), "{marked:?} in {text:?}");
                    assert_eq!(file.list().get(&next.key).unwrap().done, done);
                }
            }
            Some(_) => {}
            None => {
                let (done, all) = list.progress();
                assert!(done == all || !list.warnings().is_empty(), "{text:?}");
            }
        }
    }
}

#[test]
fn what_a_section_asks_for_is_not_taken_for_its_progress() {
    for (list, tasks) in [
        ("### Task 1: Show ✓ beside items\n", ">Show ✓ beside items"),
        ("### Task 1: a\n- status: completed\n", ">a"),
        ("### Task 1: a\n- [x] Type\n- [ ] Return []string\n", ">a"),
        (
            "### Task 1: a\n**Status:** Done in a1b2c3\n### Task 2: b\nStatus: Won't do\n",
            "+a, ?b",
        ),
        (
            "## Task 1: x\n- [x] a\n## Backlog\n- [ ] b\n- [ ] c\n",
            "+a, >b, c",
        ),
    ] {
        assert_eq!(read(list), tasks);
    }
    for unclear in [
        "Task 1: a\n**Status:** ✅",
        "Task 1: a (cancelled)",
        "Task 1: a — DONE",
        "~~Task 1: a~~",
    ] {
        assert_has(
            &warnings(&format!("### {unclear}\n")),
            "line 1: the task is marked in a way",
        );
    }
}
