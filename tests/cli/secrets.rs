//! Redaction. The tokens are put together here, so that scanners do not take this file for a leak.

use std::io::Write;

use ralph::secrets::{Redacting, TOKEN_VARIABLES, redact, remember};

use crate::sandbox::Sandbox;

const BODY: &str = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6";

/// Texts with a secret, and what is left of each.
fn leaks() -> Vec<(String, &'static str)> {
    let key = format!("-----BEGIN PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END PRIVATE KEY-----");
    vec![
        (format!("use ghp_{BODY}."), "use [redacted]."),
        (
            format!("github_pat_11AB_{BODY} sk-ant-api03-{BODY}"),
            "[redacted] [redacted]",
        ),
        (format!("glpat-{BODY}.01.1a2b3c4d5."), "[redacted]."),
        (
            format!("\x1b[1mCCIPAT_{BODY}_0f\x1b[0m"),
            "\x1b[1m[redacted]\x1b[0m",
        ),
        (
            format!(r#"{{"a":"x\nnpm_{BODY}\n"}}"#),
            r#"{"a":"x\n[redacted]\n"}"#,
        ),
        (
            format!("id=AKIA{}", BODY[..16].to_uppercase()),
            "id=[redacted]",
        ),
        (
            format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{BODY}"),
            "[redacted]",
        ),
        (
            format!("Authorization: Bearer {BODY}"),
            "Authorization: Bearer [redacted]",
        ),
        (
            "AUTHORIZATION: basic dXNlcjpodW50ZXIy".into(),
            "AUTHORIZATION: basic [redacted]",
        ),
        (
            "postgres://app:p@ss@db:5432/app".into(),
            "postgres://app:[redacted]@db:5432/app",
        ),
        (
            format!("https://{BODY}@git.corp/a"),
            "https://[redacted]@git.corp/a",
        ),
        (
            "https://s3/a?X-Amz-Signature=0a1b2c3d&b=1&sig=x%2By%3D".into(),
            "https://s3/a?X-Amz-Signature=[redacted]&b=1&sig=[redacted]",
        ),
        (
            key.replace('\n', "\\n"),
            "-----BEGIN PRIVATE KEY-----\\n[redacted]\\n-----END PRIVATE KEY-----",
        ),
        (
            key,
            "-----BEGIN PRIVATE KEY-----\n[redacted]\n-----END PRIVATE KEY-----",
        ),
    ]
}

#[test]
fn a_colour_code_inside_a_secret_does_not_get_it_shown() {
    for (start, end) in (0..BODY.len()).map(|at| BODY.split_at(at)) {
        assert_eq!(
            ralph::secrets::shown(&format!("use ghp_{start}\x1b[0m{end}")),
            "use [redacted]"
        );
    }
    assert_eq!(
        ralph::secrets::shown(&format!("use\x1b[1mghp_{BODY}")),
        "use[redacted]"
    );
}

#[test]
fn well_known_shapes_are_hidden() {
    for (leak, safe) in leaks() {
        assert_eq!(redact(&leak), safe);
        assert_eq!(redact(safe), safe);
    }
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "task-0123456789abcdef0123456789 sk-learn-2024-release-notes-final npm_config_user_agent_and_more_words",
        "commit 3f2a9c1e0b17d43f2a9c1e0b17d43f2a9c1e0b17, ASIA, Bearer authentication, Basic understanding",
        "ssh://git@host:22/a https://host:8443/@scope/a?page=2&token=$TOKEN https://user:${PASSWORD}@host é://",
        "pypi-publish-action-for-every-release dckr_pat_ a && token=compute(x); f(a, &token); x?.secret==other",
        "the file starts with -----BEGIN PRIVATE KEY----- and then has the key",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn remembered_tokens_are_hidden_also_inside_json() {
    remember("pa\"ss-71c2\n");
    remember("");
    assert_eq!(
        redact(r#"xpa"ss-71c2x "pa\"ss-71c2""#),
        r#"x[redacted]x "[redacted]""#
    );
}

#[test]
fn the_values_of_secret_variables_are_hidden() {
    let mut sandbox = Sandbox::new();
    let secret = TOKEN_VARIABLES.iter().chain(&[
        "OPENAI_API_KEY",
        "DB_PASSWORD",
        "PGPASSWORD",
        "SECRET_KEY_BASE",
    ]);
    let plain = [
        ("POSTGRES_PASSWORD", "postgres"),
        ("SSH_KEY", "/home/me/key1"),
        ("MAX_TOKENS", "10000000"),
        ("A", "Some1234"),
    ];
    let (mut log, mut safe) = (String::new(), String::new());
    for (place, name) in secret.enumerate() {
        sandbox.set_env(name, &format!("value{place}x7q"));
        log += &format!("value{place}x7q\n");
        safe += "[redacted]\n";
    }
    for (name, value) in plain {
        sandbox.set_env(name, value);
        log += &format!("{value}\n");
        safe += &format!("{value}\n");
    }
    assert_eq!(
        sandbox.ralph_with_input(&["ci", "digest"], log).ok().stdout,
        safe
    );
}

#[test]
fn a_stream_is_redacted_however_it_is_cut() {
    let (mut random, leaks) = (fastrand::Rng::with_seed(2), leaks());
    for (separator, count, longest) in [
        ("\n", 200, 2),
        ("\n", 2000, 300),
        (" ", 6000, 9),
        (" ", 9000, 200_000),
    ] {
        let text: String = (0..count)
            .map(|_| random.choice(&leaks).unwrap().0.clone() + separator)
            .collect();
        let text = if separator == " " {
            text.replace('\n', "\\n")
        } else {
            text
        };
        let (mut safe, mut rest) = (Vec::new(), text.as_bytes());
        let mut stream = Redacting::new(&mut safe);
        while !rest.is_empty() {
            stream
                .write_all(
                    rest.split_off(..random.usize(1..longest).min(rest.len()))
                        .unwrap(),
                )
                .unwrap();
            stream.flush().unwrap();
        }
        stream.finish().unwrap();
        assert!(safe == redact(&text).as_bytes(), "{count} secrets");
    }
}

#[test]
fn a_stream_holds_back_little() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let passed = || file.path().metadata().unwrap().len();
    let mut stream = Redacting::new(file.as_file());
    stream.write_all(b"line\nrest").unwrap();
    assert_eq!(passed(), 5);
    stream.write_all(&[b'x'; 1_000_000]).unwrap();
    assert!(passed() > 900_000);
    drop(stream);
    assert_eq!(passed(), 1_000_009);
}

#[test]
fn a_secret_in_a_check_s_name_is_not_printed() {
    let sandbox = Sandbox::new();
    let settings = format!("[[check]]\nname = \"ghp_{BODY}\"\nrun = \"exit 0\"\n");
    sandbox.write("ralph.toml", settings);
    sandbox.ralph(&["trust"]).ok();
    let agent = "echo '<promise>DONE</promise>'";
    for command in [
        &["check"][..],
        &["run", "Fix it", "--agent-cmd", agent],
        &["log", "--json"],
    ] {
        let stdout = sandbox.ralph(command).ok().says("[redacted]").stdout;
        assert!(!stdout.contains(BODY), "{stdout}");
    }
}
