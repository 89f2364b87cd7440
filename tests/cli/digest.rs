//! The log digest and failure signatures.

use std::io::Write;

use ralph::digest::{BUDGET, Digest, shrink, signature};
use ralph::files::Encoding;

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

fn digest(log: impl AsRef<[u8]>) -> String {
    let digest = Sandbox::new()
        .ralph_with_input(&["ci", "digest"], log)
        .ok()
        .stdout;
    assert!(digest.chars().count() <= BUDGET);
    digest
}

/// Lines that all differ, each made from a new word.
fn many(count: u64, line: impl Fn(String) -> String) -> String {
    let mut random = fastrand::Rng::with_seed(count);
    (0..count)
        .map(|_| line((0..8).map(|_| random.lowercase()).collect()) + "\n")
        .collect()
}

fn noise(count: u64) -> String {
    many(count, |word| {
        format!("copied the module {word} to its place")
    })
}

#[test]
fn short_input_is_only_cleaned() {
    let cases: [(&[u8], &str); 10] = [
        (b"bad header: \xFF\x01\x00\x9Cq\x02", "bad header: [binary data]\n"),
        (b"", ""),
        (b"one\n\n  two\none\none", "one\n\n  two\none\none\n"),
        (b"\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;http://a\x1b\\link\x1b]8;;\x07\x00\r\n\x1b[\nnext", "red link\n\nnext\n"),
        (b"caf\xE9 \xC2\x9B\n", "caf\u{FFFD}\n"),
        (b"10%\r20%\r\x1b[Kdone\r\r\nerror: no disk\rlast\r", "done\nerror: no disk\nlast\n"),
        (b"\xEF\xBB\xBF2026-07-29T23:58:10.5175170Z   a\n2026-07-29T23:58:10.5175170Z ##[endgroup]\n", "  a\n"),
        (b"test\tRun it\t2026-07-29T23:58:10.5175170Z a\tb\n[23:58:10] c\n", "a\tb\nc\n"),
        (b"section_start:1:step_script\r\x1b[0K$ make\nsection_end:2:step_script\r\x1b[0K", "$ make\n"),
        (b"2026-01-21T09:47:05.094269Z 01E err\n2026-01-21T09:47:05.094269Z 01E+or: x\n", "error: x\n"),
    ];
    for (log, clean) in cases {
        assert_eq!(digest(log), clean);
    }
    let long_line = "é ".repeat(3000) + "end\n";
    assert_eq!(digest(&long_line), long_line);
}

#[test]
fn a_file_is_read_and_a_missing_one_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "build.log",
        Encoding::Utf16 {
            big_endian: false,
            bom: true,
        }
        .encode("error: 🦀\r\n"),
    );
    assert_eq!(
        sandbox.ralph(&["ci", "digest", "build.log"]).ok().stdout,
        "error: 🦀\n"
    );
    sandbox
        .ralph(&["ci", "digest", "gone.log"])
        .exits(2)
        .says("cannot read gone.log");
}

#[test]
fn the_cause_is_found_far_from_both_ends() {
    let causes = [
        "error[E0382]: borrow of moved value: `s`\n --> src/lib.rs:9:5",
        "---- leap stdout ----\nthread 'leap' panicked at src/lib.rs:9:5:\nfebruary is short",
        "_____ test_total _____\n>       assert total() == 42\nE       assert 41 == 42",
        "● cart › sums\nExpected: 42\nReceived: 41",
        "src/cart.js\n  3:1  error  'total' is not defined  no-undef",
        "a.ts(9,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "    cart_test.go:9: Total() = 41, want 42\n--- FAIL: TestCart (0.00s)",
        "* What went wrong:\nExecution failed for task ':app:test'.\n> There were failing tests.",
        "e: file:///app/Main.kt:3:5 Unresolved reference: totl",
        "[ERROR] /app/A.java:[1,24] cannot find symbol\n  symbol:   variable totl",
        "Caused by: java.lang.NumberFormatException: For input string: \"x1\"\n\tat A.run(A.java:9)",
        "a.c:(.text+0x5): undefined reference to `gone'\ncollect2: error: ld returned 1 exit status",
        "#9 0.4 /bin/sh: 1: gone: not found\n#9 ERROR: process \"/bin/sh -c gone\" did not complete successfully",
        "npm error code ETARGET\nnpm error notarget No matching version found for left-pad@99.",
        "  1) Cart sums its items\n     Failure/Error: expect(total).to eq 42\n     # ./spec/cart_spec.rb:9",
        "  Failed Shop.CartTests.Sums [3 ms]\n  Error Message:\n   Assert.Equal() Failure: Values differ",
        "web:test:   ✕ sums the cart (3 ms)",
        "codespell................Failed\n- hook id: codespell",
        "WARNING: DATA RACE\nWrite at 0x00c000 by goroutine 8:",
        "not ok 7 - sums the cart\n  duration_ms: 1.2",
        "./run.sh: line 4:  77 Segmentation fault      (core dumped) ./app",
    ];
    let passing = many(300, |word| {
        format!("test reports_error::{word} ... ok\n  ✓ fails when {word} is invalid")
    });
    let warnings = many(300, |word| {
        format!("warning: unused variable `{word}`\n --> src/{word}.rs:3:9")
    });
    for cause in causes {
        assert_has(
            &shrink(
                &[&*passing, &warnings, cause, "\n", &warnings, &noise(500)].concat(),
                BUDGET,
            ),
            cause,
        );
    }
}

#[test]
fn an_unknown_tools_last_words_are_kept_and_the_cleanup_is_not() {
    for (step, end) in [
        (
            "##[group]Run make tidy",
            "##[error]Process completed with exit code 1.\nPost job cleanup.\n",
        ),
        ("$ make tidy", "Running after_script\n"),
    ] {
        let log = format!(
            "{}{step}\n{}Bitte formatieren\nsrc/a.x\n{end}{}",
            noise(900),
            noise(901),
            noise(902)
        );
        let digest = digest(log);
        assert_has(&digest, step);
        assert_has(&digest, "Bitte formatieren\nsrc/a.x\n");
        assert_has(digest.lines().last().unwrap(), "[… 903 lines]");
    }
}

#[test]
fn a_flood_of_one_error_hides_neither_another_nor_the_count() {
    let flood = |count| {
        many(count, |word| {
            format!("src/{word}.py:1: error: Name '{word}' is not defined")
        })
    };
    let (first, second) = (flood(30_000), flood(35_000));
    let digest = digest(format!(
        "{first}fatal: the disk is full\n{second}Found 65000 errors\n"
    ));
    for kept in [
        first.lines().next().unwrap(),
        "fatal: the disk is full",
        "Found 65000 errors",
    ] {
        assert_has(&digest, kept);
    }
}

#[test]
fn an_early_failure_outlasts_a_very_long_log() {
    let cause = "--- FAIL: TestCart (0.00s)\n    Total() = 41";
    assert_has(
        &digest(format!("{}{cause}\n{}", noise(1000), noise(65_000))),
        cause,
    );
}

#[test]
fn the_file_named_above_a_list_of_problems_is_kept() {
    let warnings = |count| {
        many(count, |word| {
            format!("  1:1  warning  '{word}' is never used  no-unused-vars")
        })
    };
    let log = format!(
        "src/a.js\n{}src/b.js\n{}  9:1  error  no-undef\nsrc/c.js\n{}",
        warnings(300),
        warnings(40),
        warnings(301)
    );
    assert_has(&digest(log), "src/b.js");
}

#[test]
fn a_huge_line_keeps_its_start_and_end() {
    let digest = digest(format!("error: start {} the cause", "é".repeat(1 << 20)));
    assert_has(&digest, "error: start");
    assert_has(&digest, "the cause");
}

#[test]
fn secrets_are_redacted_in_whole_logs_and_in_excerpts() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CIRCLE_TOKEN", "0123456789abcdef");
    let key = format!(
        "-----BEGIN RSA PRIVATE KEY-----\n{}-----END RSA PRIVATE KEY-----",
        "MIIEowIBAAKCAQEA7x9Qw\n".repeat(3)
    );
    let clipped = format!(
        "error: {} 0123456789abcdef {}",
        "x".repeat(240),
        "y".repeat(400)
    );
    let secrets = format!("error: bad token 01234567\x1b[1m89abcdef\n{key}\n{clipped}\n");
    for log in [secrets.clone(), noise(900) + &secrets] {
        let digest = sandbox
            .ralph_with_input(&["ci", "digest"], log)
            .ok()
            .says("bad token [redacted]")
            .stdout;
        assert_lacks(&digest, "0123");
        assert_lacks(&digest, "MIIE");
    }
}

#[test]
fn any_log_fits_any_budget_however_it_is_cut_into_writes() {
    let pieces = [
        "\n",
        "\n",
        "\r",
        "\x1b[31m",
        "\x1b",
        "error: ",
        "🦀é",
        " 3 failed",
        "##[error]",
        "$ a",
        "[23:58:10] ",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..200 {
        let text: String = (0..random.usize(..900))
            .map(|_| random.choice(pieces).unwrap())
            .collect();
        let budget = random.usize(..1500);
        let encoding = [
            Encoding::Utf8,
            Encoding::Utf16 {
                big_endian: round % 4 == 1,
                bom: true,
            },
        ][round % 2];
        let mut digest = Digest::new(budget);
        for chunk in encoding.encode(&text).chunks(random.usize(1..9)) {
            digest.write_all(chunk).unwrap();
        }
        let digest = digest.finish();
        assert_eq!(digest, shrink(&text, budget), "{text:?}");
        assert!(
            digest.chars().count() <= budget && !digest.contains(['\r', '\x1b']),
            "{digest:?}"
        );
    }
}

#[test]
fn the_same_failure_has_the_same_signature() {
    for (one, other) in [
        (
            "2026-01-01T10:00:00.1Z error: x at 2026-01-01 10:00:01",
            "2026-02-03T11:22:33.4Z error: x at 2026-02-03 11:22:34",
        ),
        (
            "--- FAIL: TestA (0.01s)\n--- FAIL: TestB (2m3.1s)",
            "--- FAIL: TestB (1.20s)\n--- FAIL: TestA (15ms)",
        ),
        (
            "==== 1 failed, 3 passed in 9.1s ====",
            "=== 1 failed, 3 passed in 61.20s (0:01:01) ===",
        ),
        (
            "thread 'a' (25975) panicked at src/a.rs:5:9:\nboom",
            "thread 'a' (311) panicked at src/a.rs:7:9:\nboom",
        ),
        (
            "error: cannot open /tmp/.tmpAb3xYz/a.txt",
            "error: cannot open /tmp/pytest-of-me/pytest-12/a.txt",
        ),
        (
            "error: cannot open /tmp/build-Ab3xYz",
            "error: cannot open /tmp/build-Qq9zzP",
        ),
        (
            "fatal: commit 3f2a9c1 at 0x7ffd5e8c",
            "fatal: commit e0b17d4 at 0x55d0aa10",
        ),
        (
            "Error: 123e4567-e89b-12d3-a456-426614174000",
            "Error: 9b2c1a00-0000-4abc-8def-a26614174fff",
        ),
        (
            "Error: job 12, pid=77 on 127.0.0.1:40123",
            "Error: job 130, pid=8 on 127.0.0.1:39999",
        ),
        (
            "error: request 48213 failed",
            "error: request 951127 failed",
        ),
        (
            "   Compiling a v1\nrunner eu-7\nerror: x",
            "runner us-2\n[… 12 lines]\nerror: x",
        ),
        (
            "not ok 3 - sums\n1) cart sums",
            "not ok 9 - sums\n2) cart sums",
        ),
    ] {
        assert_eq!(signature(one), signature(other), "{one}");
    }
}

#[test]
fn different_failures_have_different_signatures() {
    for (one, other) in [
        ("FAILED a.py::test_one", "FAILED a.py::test_two"),
        ("FAILED a.py::test_case_1", "FAILED a.py::test_case_2"),
        (
            "FAILED a.py::test_one\nFAILED a.py::test_two",
            "FAILED a.py::test_one",
        ),
        ("E   assert 41 == 42", "E   assert 40 == 42"),
        ("E   assert 100000 == 42", "E   assert 200000 == 42"),
        ("error[E0308]: x", "error[E0382]: x"),
        ("3 failed", "2 failed"),
        ("a.py:1: error: x\na.py:9: error: x", "a.py:1: error: x"),
        (
            "thread 'a' panicked at a.rs:5:9:\nboom",
            "thread 'a' panicked at a.rs:5:9:\nbang",
        ),
        (
            "error: cannot open /tmp/x1/a.txt",
            "error: cannot open /tmp/x1/b.txt",
        ),
        (
            "a.js\nExited with code exit status 1",
            "b.js\nExited with code exit status 1",
        ),
        (
            "a.js\n##[error]Process completed with exit code 1.",
            "b.js\n##[error]Process completed with exit code 1.",
        ),
    ] {
        assert_ne!(signature(one), signature(other), "{one}");
    }
}
