//! Task lists: reading through the binary, and ticking through the library, as the engine does.

use ralph::files::Encoding;
use ralph::tasks::{Task, TaskList};

use crate::sandbox::{Ran, Sandbox, assert_has};

const STORIES: &str = r#"{"project": "Dates", "branchName": "ralph/dates",
 "userStories": [
  {"id": "US-1", "title": "Parse", "description": "Read them from CSV",
   "acceptanceCriteria": ["Leap years pass"], "priority": 7, "passes": false, "notes": ""},
  {"id": "US-2", "title": "Format", "priority": 6, "passes": false},
  {"id": "US-3", "title": "Print", "priority": 1, "passes": false, "dependsOn": ["US-1", "unknown"]}
 ]}"#;

const KIRO: &str = "\
# Plan

- [-] 1. Parsing
  - [x] 1.1 Add the parser
  - [ ]* 1.2 Write property tests
- [~] 1.3 Report bad input
  - _Requirements: 1.2_
- [ ] 2. Formatting
  - [ ]* 2.1 Write unit tests
- [ ] 3. Checkpoint
";

pub fn run(list: impl AsRef<[u8]>) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("list", list);
    sandbox.ralph(&["tasks", "list", "--json"])
}

/// The titles, with `+` for done, `>` for next and `?` for optional.
pub fn read(list: impl AsRef<[u8]>) -> String {
    let tasks = run(list).ok().json();
    let show = |task: &serde_json::Value| {
        let marks = [("done", "+"), ("next", ">"), ("optional", "?")]
            .into_iter()
            .filter(|(flag, _)| task[flag] == true);
        marks
            .map(|(_, mark)| mark)
            .chain(task["title"].as_str())
            .collect::<String>()
    };
    tasks
        .as_array()
        .unwrap()
        .iter()
        .map(show)
        .collect::<Vec<_>>()
        .join(", ")
}

pub struct File {
    pub path: std::path::PathBuf,
    _folder: tempfile::TempDir,
}

impl File {
    pub fn new(content: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = Self {
            path: folder.path().join("list"),
            _folder: folder,
        };
        std::fs::write(&file.path, content).unwrap();
        file
    }

    pub fn list(&self) -> TaskList {
        TaskList::read(&self.path).unwrap()
    }

    pub fn keys(&self) -> Vec<String> {
        self.list()
            .tasks()
            .iter()
            .map(|task| task.key.clone())
            .collect()
    }

    pub fn set(&self, place: usize, done: bool) -> Vec<u8> {
        TaskList::set_done(&self.path, &self.keys()[place], done).unwrap();
        std::fs::read(&self.path).unwrap()
    }

    /// The titles in the order that a loop would take them, when it sets aside the tasks at these places.
    pub fn work_through(&self, skip: &[usize]) -> String {
        let skip: Vec<_> = skip
            .iter()
            .map(|&place| self.keys()[place].clone())
            .collect();
        let take = || {
            let task = self.list().next(&skip)?.clone();
            TaskList::set_done(&self.path, &task.key, true).unwrap();
            Some(task.title)
        };
        std::iter::from_fn(take)
            .take(50)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The titles in the rounds in which they could run side by side.
    pub fn rounds(&self) -> String {
        let round = || {
            let list = self.list();
            let ready = list.ready(&[], &[]);
            assert_eq!(ready.first()?.key, list.next(&[])?.key);
            for task in &ready {
                TaskList::set_done(&self.path, &task.key, true).unwrap();
            }
            Some(titles(&ready))
        };
        let rounds: Vec<_> = std::iter::from_fn(round).take(50).collect();
        rounds.join(" | ")
    }
}

fn titles(tasks: &[&Task]) -> String {
    let titles: Vec<_> = tasks.iter().map(|task| &*task.title).collect();
    titles.join(" ")
}

#[test]
fn tasks_run_together_as_their_list_says() {
    let waves = "## Task Dependency Graph\n```json\n{\"waves\": [{\"tasks\": [\"1.1\", \"3\"]}, {\"tasks\": [\"1.2\"]}]}\n```\n";
    let kiro = "- [ ] 1. P\n  - [ ] 1.1 A\n  - [ ] 1.2 B\n- [ ] 2. C\n- [ ] 3. D\n";
    for (list, rounds) in [
        ("- [ ] a\n- [x] b\n- [ ] c\n", "a c"),
        (
            "## X\n- [ ] a\n- [ ] b\n## Y\n- [ ] c\n## X\n- [ ] d\n",
            "a b | c | d",
        ),
        (
            "## Low Priority\n- [ ] a\n## High Priority\n- [ ] b\n- [ ] c\n",
            "b c | a",
        ),
        (
            "## Phase 1\n- [ ] T001 a\n- [ ] T002 [P] b\n- [ ] T003 [P] c\n- [ ] T004 d\n- [ ] T005 [P] e\n\
             ## Phase 2\n- [ ] T006 [P] f\n- [ ] T007 [US1] [P] g\n",
            "a | b c | d | e | f g",
        ),
        (kiro, "A | B | C | D"),
        (&format!("{kiro}{waves}"), "A D | B | C"),
        (STORIES, "Format Parse | Print"),
        (
            "tasks:\n- {title: a, parallel_group: 1}\n- {title: b}\n- {title: c, parallel_group: 0}\n\
             - {title: d, parallel_group: 1}\n- {title: e, parallel_group: 2}\n",
            "a d | b | c | e",
        ),
    ] {
        assert_eq!(File::new(list).rounds(), rounds, "{list}");
    }
}

#[test]
fn what_may_start_depends_on_what_is_running_or_set_aside() {
    let ready = |list: &str, running: &[&str], skip: &[&str]| {
        let [running, skip] =
            [running, skip].map(|keys| keys.iter().map(|&key| key.into()).collect::<Vec<_>>());
        titles(&File::new(list).list().ready(&running, &skip))
    };
    let plain = "## X\n- [ ] a\n- [ ] b\n## Y\n- [ ] c\n- [ ] d\n";
    assert_eq!(ready(plain, &["a"], &[]), "b");
    assert_eq!(ready(plain, &["a"], &["b"]), "");
    assert_eq!(ready(plain, &[], &["a", "b"]), "c d");
    assert_eq!(ready(plain, &["c"], &[]), "d");
    assert_eq!(ready(STORIES, &["US-1"], &[]), "Format");
    assert_eq!(ready("- [ ] T001 a\n- [ ] T002 b\n", &["T001"], &[]), "");
}

#[test]
fn stories_go_by_priority_and_dependency() {
    assert_eq!(read(STORIES), "Parse, >Format, Print");
    assert_eq!(File::new(STORIES).work_through(&[]), "Format, Parse, Print");
    assert_eq!(File::new(STORIES).work_through(&[0]), "Format");
    assert_eq!(File::new(STORIES).list().branch(), Some("ralph/dates"));
    assert_eq!(
        run(STORIES).json()[0]["details"],
        "Read them from CSV\n\nAcceptance criteria:\n- Leap years pass"
    );
}

#[test]
fn ralph_tui_has_five_priorities_and_three_is_the_default() {
    let list = r#"{"name": "N", "userStories": [{"id": 1, "title": "a", "priority": 9}, {"id": 2, "title": "b", "priority": 5},
        {"id": 3, "title": "c"}, {"id": 4, "title": "d", "priority": "2"}]}"#;
    assert_eq!(File::new(list).work_through(&[]), "d, c, a, b");
}

#[test]
fn every_format_is_told_by_content() {
    let steps = r#"[{"category": "core", "description": "a", "steps": ["s"], "passes": true},
                    {"category": "core", "description": "b", "steps": [], "passes": false}]"#;
    for list in [
        steps,
        &format!("# Plan\n\n```json\n{steps}\n```\n"),
        "// mine\n{\"Tasks\": [{\"Title\": \"a\", \"Completed\": \"TRUE\"}, {\"Title\": \"b\"},]}",
        r#"{"tasks": [{"title": "a", "status": "done"}, {"title": "b", "status": "in-progress"}]}"#,
        "---\n# mine\ntasks:\n  - title: a\n    completed: yes\n  - title: b\n    description: |\n      - [ ] detail\n",
        "- title: a\n  completed: true\n- title: b\n",
        "Tasks:\n- [X] a\n- [ ] b\n  - [ ] detail\n",
        "- [x] a\n- [ ] b\n\nTasks: two\n",
        "```yaml\ntasks:\n- title: no\n```\n- [x] a\n- [ ] b\n```\nx\n```\n",
        "```yaml\ntasks:\n- {title: a, done: true}\n- title: b\n```\n",
        "```markdown\n- [x] a\n- [ ] b\n```",
        "Here it is:\n```json\n{\n\"tasks\": [{\"title\": \"a\", \"completed\": true}, {\"title\": \"b\"}]}\n```\n",
        "1. [x] a\n2) [] b\n",
        "* [x ] a\r+ [\u{A0}] b\r",
        "[x] a\n[ ] b\n---\n",
        "# Tasks\n\n\t- [x] a\n\t- [ ] b\n",
        "- Phase\n  - [x] a\n - [ ] b\n",
        "<details>\n- [x] a\n- [ ] b\n</details>\n",
        "```md\n- [ ] no\n```\n<!--\n- [ ] no\n-->\n- [x] a\n- [2026-01-29] no\n- [x](link)\n\n~~~\n- [ ] no\n~~~\n- [ ] b\n- [ ]\n",
        "## Phase 1\n- [X] T001 a\n- [ ] no id\n- [ ] T012a [P] [US1] b\n",
    ] {
        assert_eq!(read(list), "+a, >b", "{list}");
    }
}

#[test]
fn a_fix_plan_counts_every_box_and_leaves_optional_sections() {
    let list = "## Low Priority\n- [ ] c\n## High Priority\n- [ ] a\n  - [ ] b\n## NICE TO HAVE\n### Later\n- [ ] d\n## Notes\n- [ ] e\n";
    assert_eq!(read(list), "c, >a, b, ?d, e");

    let sandbox = Sandbox::new();
    sandbox.write(
        ".ralph/fix_plan.md",
        "## Optional\n- [ ] a\n## Some day\n- [ ] b\n",
    );
    sandbox.write(
        ".ralphrc",
        "# OPTIONAL_SECTIONS=Optional\nOPTIONAL_SECTIONS=\"Backlog, Some day\"\n",
    );
    sandbox
        .ralph(&["tasks"])
        .ok()
        .says("> [ ] a\n  [ ] b (optional)")
        .says("0 of 1 task done");
}

#[test]
fn a_spec_kit_phase_waits_for_the_last() {
    let list = "## Phase 1\n- [ ] T001 a\n### Tests\n- [ ] T002 b\n- [ ] T003 c (depends on T001)\n## Phase 2\n- [ ] T004 d\n";
    assert_eq!(File::new(list).work_through(&[0]), "b");
    assert_eq!(
        File::new(list).set(0, true),
        list.replacen("[ ]", "[X]", 1).as_bytes()
    );
}

#[test]
fn kiro_works_on_leaves_and_ticks_their_parent() {
    assert_eq!(
        read(KIRO),
        "+Add the parser, ?Write property tests, >Report bad input, Formatting, ?Write unit tests, Checkpoint"
    );
    assert_eq!(
        run(KIRO).json()[2]["details"],
        "- _Requirements: 1.2_\n\nPart of: Parsing\n\nSection: Plan"
    );
    let file = File::new(KIRO);
    assert_eq!(
        file.set(2, true),
        KIRO.replace("[-]", "[x]").replace("[~]", "[x]").as_bytes()
    );
    assert_eq!(
        file.set(2, false),
        KIRO.replace("[-]", "[ ]").replace("[~]", "[ ]").as_bytes()
    );
}

#[test]
fn kiro_waves_run_in_order() {
    let graph = r#"{"waves": [{"id": 0, "tasks": ["2"]}, {"id": 1, "tasks": ["1.3", "1.2"]}]}"#;
    let list = format!("{KIRO}\n## Task Dependency Graph\n\n```json\n{graph}\n```\n");
    assert_eq!(
        File::new(&list).work_through(&[]),
        "Formatting, Report bad input, Checkpoint"
    );
    assert_eq!(File::new(&list).work_through(&[3]), "");
}

#[test]
fn details_hold_what_is_beneath_a_task_and_no_more() {
    let tasks =
        run("- [ ] a\n  more\n\n  ```\n  - [ ] code\n\n  ```\n  - [ ] sub\n\nProse\n- [ ] b\n\n```\nx\n\ny\n```\n")
            .json();
    assert_eq!(
        tasks[0]["details"],
        "more\n\n```\n- [ ] code\n\n```\n- [ ] sub"
    );
    assert_eq!(tasks[1]["details"], "");
}

#[test]
fn ticking_changes_only_the_marker() {
    let cases = [
        ("é\n* [ ] a  \n\n- [ ] b", "é\n* [x] a  \n\n- [ ] b"),
        (
            "[ /* é */ {\"title\":\"a\",\t\"passes\" : false, \"n\": 1.50} ]\n",
            "[ /* é */ {\"title\":\"a\",\t\"passes\" : true, \"n\": 1.50} ]\n",
        ),
        (
            "{\"tasks\":[{\"title\":\"a\"}]}",
            "{\"tasks\":[{\"title\":\"a\",\"completed\":true}]}",
        ),
        (
            "[\n\t{\n\t\t\"title\": \"a\"\n\t}\n]",
            "[\n\t{\n\t\t\"title\": \"a\",\n\t\t\"passes\": true\n\t}\n]",
        ),
        (
            "tasks:\n- title: é\n  completed: 'No' # why\n",
            "tasks:\n- title: é\n  completed: 'Yes' # why\n",
        ),
        (
            "tasks:\n- title: a\n  completed:\n- title: b\n",
            "tasks:\n- title: a\n  completed: true\n- title: b\n",
        ),
        (
            "tasks:\n  - title: \"é\" # why",
            "tasks:\n  - title: \"é\" # why\n    completed: true",
        ),
        (
            "tasks:\n- title: a\n  description: |\n    b\n",
            "tasks:\n- title: a\n  completed: true\n  description: |\n    b\n",
        ),
        (
            "tasks:\n- title: >\n    a\n",
            "tasks:\n- completed: true\n  title: >\n    a\n",
        ),
        (
            "```json\n[{\"title\": \"a\", \"done\": 0}]\n```\n",
            "```json\n[{\"title\": \"a\", \"done\": 1}]\n```\n",
        ),
        (
            "tasks:\n- {title: a}\n",
            "tasks:\n- {title: a, completed: true}\n",
        ),
    ];
    let encodings = [
        Encoding::Utf8,
        Encoding::Utf8Bom,
        Encoding::Utf16 {
            big_endian: false,
            bom: true,
        },
    ];
    for (before, after) in cases {
        for (encoding, newline) in encodings
            .into_iter()
            .flat_map(|each| ["\n", "\r\n", "\r"].map(|end| (each, end)))
        {
            let [before, after] =
                [before, after].map(|text| encoding.encode(&text.replace('\n', newline)));
            let file = File::new(&before);
            assert_eq!(file.set(0, false), before);
            assert_eq!(
                String::from_utf8_lossy(&file.set(0, true)),
                String::from_utf8_lossy(&after)
            );
            assert_eq!(file.set(0, true), after);
            file.set(0, false);
            assert!(!file.list().tasks()[0].done);
        }
    }
}

#[test]
fn keys_are_unique_and_survive_the_agents_edits() {
    let before =
        File::new("## A\n- [ ] Test\n- [ ] Test\n- [ ] 1. Ship it\n## B\n- [ ] Test\n").keys();
    let after =
        File::new("## B\n- [x] Test\n## A\n- [ ] Test\n  note\n- [ ] New\n- [ ] Test\n## C\n- [x] 2. ~~Ship it~~ ✅\n")
            .keys();
    assert_eq!(
        before
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        4
    );
    assert_eq!(before, [1, 3, 4, 0].map(|place| after[place].clone()));
    assert_eq!(
        File::new(STORIES).keys(),
        File::new(STORIES.replace("Parse", "Read")).keys()
    );

    let error = TaskList::set_done(&File::new("- [ ] b\n").path, "a", true).unwrap_err();
    assert_has(&error.to_string(), "no longer has the task `a`");
}

#[test]
fn a_bad_list_is_refused_with_its_line() {
    let cycle = "tasks:\n- {id: a, title: a}\n- {id: b, title: b, dependsOn: [c]}\n- {id: c, title: c, depends_on: 'a, b'}";
    for (list, message) in [
        (
            cycle,
            "list, line 3: the dependencies form a cycle (b -> c -> b)",
        ),
        (
            "{\"tasks\": [\n{\"title\": }]}",
            "list, line 2: this is not valid JSON",
        ),
        (
            "tasks:\n- title: a\n- title: b: c\n",
            "list, line 3: this is not valid YAML",
        ),
        (
            "[{\"title\": \"a\"},\n{\"passes\": false}]",
            "line 2: this task has no `title`",
        ),
        (
            "tasks:\n- title: a\n  completed: nearly\n",
            "line 3: `completed` must be true or false",
        ),
        (
            "tasks:\n- title: a\n  priority: soon\n",
            "line 3: `priority` must be a number",
        ),
        (
            "tasks:\n- title: a\ntasks:\n- title: b\n",
            "line 3: `tasks` is given twice",
        ),
        (
            "tasks:\n- {id: 1, title: a}\n- {id: 1, title: b}\n- {title: c, dependsOn: 1}",
            "line 4: two tasks are called `1`",
        ),
        (
            "- [x] a\n\n```\n- [ ] b\n",
            "line 3: this code fence hides the tasks",
        ),
        ("{\n\"userStories\": []}", "line 2: the list has no tasks"),
        ("{\"version\": 1}", "line 1: found no tasks"),
        ("# Only prose\n", "list has no tasks"),
        ("", "list has no tasks"),
        (&"- [ ] a\n".repeat(20_001), "more than 20000 tasks"),
        (&" ".repeat(9 << 20), "larger than the limit of 8 MiB"),
    ] {
        run(list).exits(2).says(message);
    }
}

#[test]
fn a_long_chain_of_dependencies_is_read() {
    let task = |id: usize| format!(r#"{{"id": {id}, "title": "t", "dependsOn": [{}]}}"#, id + 1);
    let list = File::new(format!(
        "[{}]",
        (0..10_000).map(task).collect::<Vec<_>>().join(",")
    ))
    .list();
    assert_eq!(list.next(&[]).unwrap().key, "9999");
}

#[test]
fn damaged_lists_never_panic_and_what_is_read_can_be_ticked() {
    let mut random = fastrand::Rng::with_seed(5);
    let yaml = "tasks:\n  - title: é\n    completed: false\n  - title: b\n    steps: [x, y]\n";
    for round in 0..600 {
        let mut text: Vec<_> = [STORIES, KIRO, yaml][round % 3].chars().collect();
        for _ in 0..3 {
            let at = random.usize(..text.len());
            text[at] = random
                .choice("\n\r\t []{}:-#`\"'*é1.".chars().collect::<Vec<_>>())
                .unwrap();
        }
        let file = File::new(text.iter().collect::<String>());
        let Ok(list) = TaskList::read(&file.path) else {
            continue;
        };
        let key = &list.tasks()[random.usize(..list.tasks().len())].key;
        let is_ticked =
            TaskList::set_done(&file.path, key, true).is_ok() && file.list().get(key).unwrap().done;
        assert!(is_ticked, "{key} in {:?}", text.iter().collect::<String>());
    }
}

#[test]
fn a_folder_of_lists_is_one_list() {
    let sandbox = Sandbox::new();
    sandbox.write("prd/1.md", "- [x] Test\n");
    sandbox.write("prd/2.MD", "- [ ] Test\n");
    sandbox.write("prd/notes.md", "Prose\n");
    let tasks = sandbox.ralph(&["tasks", "prd", "--json"]).ok().json();
    TaskList::set_done(
        &sandbox.project.join("prd"),
        tasks[1]["key"].as_str().unwrap(),
        true,
    )
    .unwrap();
    assert_eq!(sandbox.read("prd/2.MD"), "- [x] Test\n");
}

#[test]
fn the_usual_names_are_found() {
    let sandbox = Sandbox::new();
    sandbox
        .ralph(&["tasks"])
        .exits(2)
        .says("found no task list");
    sandbox.write("PRD.md", "Only prose\n");
    sandbox.write("specs/001-a/tasks.md", "- [ ] T001 a\u{1B}[2J\n");
    sandbox.ralph(&["tasks"]).ok().says("> [ ] T001 a\n");
    sandbox.write("specs/002-b/tasks.md", "- [ ] T001 b\n");
    sandbox
        .ralph(&["tasks"])
        .exits(2)
        .says("several task lists")
        .says("002-b");
    sandbox.write("scripts/ralph/prd.json", STORIES);
    sandbox
        .ralph(&["tasks"])
        .ok()
        .says("> [ ] US-2 Format\n  [ ] US-3 Print (after US-1)")
        .says("0 of 3 tasks done");
}
