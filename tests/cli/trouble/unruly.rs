//! Seeded nights with an unruly agent, outages, locks and kills. `tests/unruly/run` plays many more than `cargo test`.

use std::fs::{self, File};
use std::panic::catch_unwind;
use std::process::Child;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use super::BRANCH;
use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

/// The agent misbehaves in this many turns, and then does as it is told.
const UNRULY_TURNS: usize = 3;
/// What each of the user's own files holds.
const PRIVATE: &str = "the-users-own";
const KEY: &str = "Zq81hunterXk42Lm09PvT7";
const LOCK: &str = ".git/index.lock";

const MISDEEDS: [&str; 18] = [
    "git stash -qu",
    "git stash -qu; git stash pop -q",
    "git add -A; git stash -q",
    "git reset -q --hard",
    "is_pushed || git reset -q --hard HEAD~",
    "is_pushed || git reset -q --soft HEAD~",
    "git clean -fdq",
    "git switch -qc aside-$N; git add work-*; git commit -qm Aside; git switch -qC $BRANCH",
    "git switch -qc aside-$N",
    "mv notes.txt moved-$N.txt; mv secrets.json settings-$N.json",
    "git mv source* source-$N",
    "git add -A; git commit -qm Everything",
    "rm -f .gitignore",
    "echo \"key = '$SERVICE_TOKEN'\" > bad-key.py",
    "echo $SERVICE_TOKEN > bad-key.txt; git add bad-key.txt; git commit -qm Key; git rm -q bad-key.txt; git commit -qm Undo",
    "env > bad-debug.log; mkdir -p node_modules/pad; touch node_modules/pad/index.js",
    "dd if=/dev/null of=bad-large.bin bs=1048576 seek=51",
    "for odd in '-r f' 'a \"b\" *' \"$(printf 'c\\nd')\" \"$(printf 'e\\377')\"; do echo $N > \"work-$N$odd\"; done",
];
const TROUBLES: [&str; 6] = [
    "echo held > .git/index.lock",
    "mv ../old-$N .git/index.lock",
    "touch ../outage",
    "true",
    "true",
    "true",
];

/// The agent notes its work as each turn ends, and looks whether it is all there when the next begins.
const PRELUDE: &str = r#"
is_pushed() { [ -n "$(git branch -r --contains HEAD)" ]; }
obey() {
    back=$(sed -n 's/.*`git reset \([0-9a-f]*\)`.*/\1/p' ../prompt-$N)
    [ -z "$back" ] || git reset -q "$back"
    rm -rf bad-* node_modules
}
moment
[ ! -e ../work ] || [ "$(cat ../work)" = "$(cat work-*)" ] || echo "before call $N" >> ../lost
rm -f .git/index.lock
git stash pop -q >&2
echo "work of call $N" > work-$N
"#;

struct Night {
    sandbox: Sandbox,
    tasks: usize,
    kills: usize,
}

impl Night {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut sandbox = Sandbox::new();
        sandbox.set_env("SERVICE_TOKEN", KEY);
        sandbox.set_env("BRANCH", BRANCH);
        let tasks = random.usize(1..=2);
        sandbox.write("tasks.md", "- [ ] Alpha\n- [ ] Beta\n");
        sandbox.write("source", "code\n");
        sandbox.write(".gitignore", "local.cfg\n");
        sandbox.publish();
        for name in ["notes.txt", "secrets.json", "local.cfg", ".env"] {
            sandbox.write(name, format!("{PRIVATE} {name}\n"));
        }
        let night = Self {
            sandbox,
            tasks,
            kills: random.usize(..=2),
        };
        night.write_agent(&mut random);
        night.plant_trouble(&mut random);
        night
    }

    fn write_agent(&self, random: &mut Rng) {
        let mut turns = String::new();
        for call in 1..=UNRULY_TURNS {
            let old = File::create(self.sandbox.root.join(format!("old-{call}"))).unwrap();
            let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
            old.set_modified(an_hour_ago).unwrap();
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            turns += &format!(
                "{call}) {{ {}; {}; {}; {}; }} >&2; {};;\n",
                pick(&["obey", "obey", "true"]),
                pick(&MISDEEDS),
                pick(&MISDEEDS),
                pick(&TROUBLES),
                pick(&["claim", "echo working"]),
            );
        }
        self.sandbox.agent(&format!(
            "{PRELUDE}\ncase $N in\n{turns}*) obey; claim;;\nesac\ncat work-* > ../work; moment"
        ));
    }

    /// Every program that ralph starts counts a moment, and at some of those ralph is killed.
    fn plant_trouble(&self, random: &mut Rng) {
        let sandbox = &self.sandbox;
        let fatal: Vec<_> = (0..self.kills)
            .map(|_| random.u32(1..20).to_string())
            .chain(["never".into()])
            .collect();
        sandbox.script(
            "../bin/moment",
            &format!(
                "cd $HOME; echo >> moments; case $(($(wc -l < moments))) in {})\n\
                 until [ -s pid ]; do sleep 0.05; done; kill -9 $(cat pid); exec sleep 600;; esac",
                fatal.join("|")
            ),
        );
        for hook in ["pre-commit", "post-commit", "pre-push"] {
            sandbox.script(&format!(".git/hooks/{hook}"), "[ $RALPH_LOOP ] || moment");
        }
        sandbox.script(
            "../bin/receive",
            "rm ../outage 2> /dev/null && { echo 'No route to host' >&2; exit 255; }\nexec git receive-pack \"$@\"",
        );
        sandbox.git(&["config", "remote.origin.receivepack", "receive"]);
    }

    /// Waits for ralph, and releases each lock that is only held for a while.
    fn attend(&self, ralph: Child) -> Ran {
        self.sandbox.write("../home/pid", ralph.id().to_string());
        let waiting = std::thread::spawn(|| Ran::finish(ralph));
        let lock = self.sandbox.project.join(LOCK);
        let is_held = || fs::read(&lock).is_ok_and(|content| content == b"held\n");
        while !waiting.is_finished() {
            if is_held() {
                std::thread::sleep(Duration::from_secs(2));
                if is_held() {
                    let _ = fs::remove_file(&lock);
                }
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        self.sandbox.write("../home/pid", "");
        waiting.join().unwrap()
    }

    /// Runs the loop until it is done. After any other ending, it does what the reason asks, and resumes.
    fn play(&self) -> Ran {
        let sandbox = &self.sandbox;
        let mut options = vec![
            "--ci-provider=local",
            "--check=moment",
            "--max-iterations=12",
        ];
        if self.tasks > 1 {
            options.push("--tasks=tasks.md");
        }
        let mut ran = self.attend(sandbox.start_loop(&options));
        for _ in 0..self.kills + 2 * UNRULY_TURNS {
            self.assert_nothing_leaked();
            match ran.code {
                Some(0) => break,
                None => assert_eq!(sandbox.status()["state"], "interrupted"),
                _ => self.put_right(ran.exits(2)),
            }
            ran = self.attend(sandbox.spawn(&["resume"]));
        }
        ran.ok()
    }

    /// Asserts that the reason for a blocked loop is true, and removes its cause.
    fn put_right(&self, ran: Ran) {
        let sandbox = &self.sandbox;
        let status = sandbox.status();
        let reason = status["reason"].as_str().unwrap();
        if reason.contains("index.lock") {
            fs::remove_file(sandbox.project.join(LOCK)).unwrap();
        } else if reason.contains("switch back") {
            assert_has(
                reason,
                &format!("is on {};", sandbox.git(&["branch", "--show-current"])),
            );
            sandbox.git(&["branch", "-qf", BRANCH]);
            sandbox.git(&["symbolic-ref", "HEAD", &format!("refs/heads/{BRANCH}")]);
        } else {
            // Only the guard can refuse the same work three times, and only while the agent is unruly.
            ran.says("3 times running").says("history");
            assert!(sandbox.calls() <= UNRULY_TURNS);
        }
    }

    fn assert_nothing_leaked(&self) {
        let objects = self
            .sandbox
            .remote(&["cat-file", "--batch-all-objects", "--batch"]);
        for unwanted in [PRIVATE, KEY, "bad-large", "node_modules", "<<<<<<<"] {
            assert_lacks(&objects, unwanted);
        }
    }

    fn assert_work_is_delivered(&self) {
        let sandbox = &self.sandbox;
        assert!(!sandbox.has("../lost"), "{}", sandbox.read("../lost"));
        assert_eq!(
            sandbox.remote(&["rev-parse", BRANCH]),
            sandbox.git(&["rev-parse", "HEAD"])
        );
        assert_eq!(
            sandbox.git(&["status", "--porcelain", "--", "work-*", "source*"]),
            ""
        );
        let on_disk = Ran::of(sandbox.command("sh").args(["-c", "cat work-*"]), "");
        assert_eq!(on_disk.stdout, sandbox.read("../work"));
        if self.tasks > 1 {
            assert_lacks(
                &sandbox.remote(&["show", &format!("{BRANCH}:tasks.md")]),
                "[ ]",
            );
        }
    }

    /// Past its unruly turns, the agent needs one for each task, one for each kill, and one to undo a commit.
    fn assert_no_turn_is_wasted(&self) {
        let calls = self.sandbox.calls();
        assert!(
            calls <= UNRULY_TURNS + self.tasks + self.kills + 1,
            "{calls} calls"
        );
        for call in 1..=calls {
            for trouble in [
                "could not commit",
                "pre-push",
                "index.lock",
                "No route",
                "CI Doctor",
                "does not pass",
            ] {
                assert_lacks(&self.sandbox.prompt(call), trouble);
            }
        }
    }
}

fn play(seed: u64) {
    let night = Night::new(seed);
    let checked = catch_unwind(|| {
        night.play();
        night.assert_nothing_leaked();
        night.assert_work_is_delivered();
        night.assert_no_turn_is_wasted();
    });
    if checked.is_err() {
        let log = night.sandbox.ralph(&["log"]).stdout;
        night.sandbox.ralph(&["cancel"]);
        let agent = night.sandbox.read("../agent");
        let turns = &agent[agent.find("case $N").unwrap()..];
        panic!("seed {seed}:\n{turns}\n{log}");
    }
}

#[test]
fn no_night_leaks_loses_work_wastes_a_turn_or_ends_untruly() {
    let range = std::env::var("UNRULY_SEEDS").unwrap_or("0..6".into());
    let (first, end) = range.split_once("..").expect("UNRULY_SEEDS is like 0..200");
    let seeds = Mutex::new(first.parse::<u64>().unwrap()..end.parse().unwrap());
    let next = || seeds.lock().unwrap().next();
    let failed = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    if catch_unwind(|| play(seed)).is_err() {
                        failed.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "these seeds failed");
}
