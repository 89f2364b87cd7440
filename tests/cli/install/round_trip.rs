//! Over generated JSONC and TOML: an install keeps every value, and an uninstall gives back every byte.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 60;

struct Writer {
    rng: Rng,
    newline: &'static str,
    indent: &'static str,
    has_comments: bool,
}

impl Writer {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (newline, indent) = (
            rng.choice(["\n", "\r\n"]).unwrap(),
            rng.choice(["  ", "    ", "\t", ""]).unwrap(),
        );
        Self {
            has_comments: rng.bool(),
            rng,
            newline,
            indent,
        }
    }

    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].to_owned()
    }

    /// About half of the items, in any order.
    fn some(&mut self, mut items: Vec<String>) -> Vec<String> {
        items.retain(|_| self.rng.bool());
        self.rng.shuffle(&mut items);
        items
    }

    fn finish(&mut self, text: String) -> String {
        let bom = self.pick(&["", "", "\u{FEFF}"]);
        format!("{bom}{text}{}", self.pick(&["", "\n", "\n", "\n\n", " "]))
            .replace('\n', self.newline)
    }

    fn gap(&mut self, spread: bool, depth: usize) -> String {
        let comments = [
            "",
            "",
            "",
            " // a, \"b\" }\n",
            "/* , ] */",
            "\n/* é\n */",
            " // end  \n",
        ];
        let comment = if self.has_comments {
            self.pick(&comments)
        } else {
            String::new()
        };
        comment
            + &if spread {
                format!("\n{}", self.indent.repeat(depth))
            } else {
                self.pick(&["", " "])
            }
    }

    fn container(&mut self, brackets: &str, items: Vec<String>, depth: usize) -> String {
        let spread = self.rng.usize(..4) > 0;
        let mut text = brackets[..1].to_owned();
        for (index, item) in self.some(items).iter().enumerate() {
            if index > 0 {
                text += &(self.gap(false, 0) + ",");
            }
            text += &(self.gap(spread, depth + 1) + item);
        }
        text + &self.gap(spread, depth) + &brackets[1..]
    }

    fn object(&mut self, members: &[(&str, String)], depth: usize) -> String {
        let members = members
            .iter()
            .map(|(key, value)| format!("\"{key}\":{}{value}", self.gap(false, 0)))
            .collect();
        self.container("{}", members, depth)
    }

    fn json(&mut self) -> String {
        if self.rng.usize(..12) == 0 {
            let blank = self.pick(&["", "// nothing yet"]);
            return self.finish(blank);
        }
        let groups = [
            r#"{"hooks": [{"type": "command", "command": "echo // ralph"}]}"#,
            r#"{"matcher": "*", "hooks": []}"#,
        ];
        let events = ["Stop", "UserPromptSubmit", "PreToolUse"];
        let events = events.map(|event| {
            (
                event,
                self.container("[]", groups.map(String::from).into(), 2),
            )
        });
        let env = [
            ("A", "\"\\u00e9\"".into()),
            (
                "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP",
                self.pick(&["\"0\"", "\"5\""]),
            ),
        ];
        let switch = [
            ("enabled", self.pick(&["true", "false"])),
            ("disabled", "[]".into()),
        ];
        let members = [
            ("hooks", self.object(&events, 1)),
            ("env", self.object(&env, 1)),
            ("hooksConfig", self.object(&switch, 1)),
            ("url", "\"https://example.com/*a*/\"".into()),
            ("日本", self.pick(&["1.50", "1e3", "null", "[1,2 ,3]"])),
        ];
        let text = self.gap(false, 0) + &self.object(&members, 0);
        self.finish(text)
    }

    fn toml(&mut self) -> String {
        let strings = [
            r#""Be \"brief\".\n""#,
            r#""""#,
            "''",
            r"'C:\tools  '",
            "\"\"\"\nBe brief.\n\n[table]\n\"\"\"",
            "\"\"\"\"\"\"",
            "\"\"\"ends in \"a quote\"\"\"\"",
            "\"\"\"joined \\\n  \"\"\"",
            "'''\nit's # no comment\n'''",
        ];
        let key = self.pick(&[
            "developer_instructions = ",
            "\"developer_instructions\"=",
            "  developer_instructions\t= ",
        ]);
        let mut top = vec![
            key + &self.pick(&strings),
            "model = 'é'".into(),
            "tui.a = 1\nb = 2\ntui.c = 3".into(),
        ];
        top.extend([
            "notify = [\n  \"a\", # one\n]".into(),
            "# A comment".into(),
            String::new(),
        ]);
        let mut tables = vec![
            "[profiles.x]\ndeveloper_instructions = 'other'".into(),
            "\n[[hooks.Stop]]\nhooks = []".into(),
        ];
        match self.rng.usize(..3) {
            0 => top.push(self.pick(&[
                "features = {}",
                "features = { a = true }",
                "features={a=true}",
                "features.a = true",
            ])),
            _ => tables.push(self.pick(&[
                "[features]",
                "\n[features] # mine\na = true",
                "[features]\ncodex_hooks = true",
                "[features]\ncodex_hooks = false",
                "[features.a]\nb = 1",
            ])),
        }
        let mut lines = [
            self.some(vec!["#:schema config.json".into()]),
            self.some(top),
            self.some(tables),
        ]
        .concat();
        lines
            .iter_mut()
            .for_each(|line| *line += &self.pick(&["", "", " # note", "  "]));
        self.finish(lines.join("\n"))
    }
}

/// Whether `whole` holds all of `part`. Lists and strings may have grown at the end.
fn keeps(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().all(|(key, value)| keeps(&whole[key], value))
        }
        (Value::Array(whole), Value::Array(part)) => whole.starts_with(part),
        (Value::String(whole), Value::String(part)) => whole.starts_with(part),
        _ => whole == part || part.is_null(),
    }
}

fn value(file: &str, text: &str) -> Value {
    if file == CODEX_CONFIG {
        toml_edit::de::from_str(text).unwrap()
    } else {
        parse(text)
    }
}

#[test]
fn install_then_uninstall_is_the_identity() {
    let sandbox = Sandbox::new();
    add_cli(&sandbox, "codex", "codex-cli 0.116.0");
    let install = ["install", "gemini", "claude", "codex", "--classic"];
    for seed in 0..SEEDS {
        let mut writer = Writer::new(seed);
        let files = [
            (GEMINI_SETTINGS, writer.json(), "/hooksConfig/enabled"),
            (
                CLAUDE_SETTINGS,
                writer.json(),
                "/env/CLAUDE_CODE_STOP_HOOK_BLOCK_CAP",
            ),
            (
                CODEX_HOOKS,
                writer.json(),
                "/hooks/Interrupt/0/hooks/0/command",
            ),
            (CODEX_CONFIG, writer.toml(), "/features/codex_hooks"),
        ];
        files
            .iter()
            .for_each(|(file, text, _)| sandbox.write(file, text));
        let before = snapshot(&sandbox);

        sandbox.ralph(&install).ok();
        for (file, old, added) in &files {
            let new = sandbox.read(file);
            let (is, was) = (value(file, &new), value(file, old));
            assert!(
                keeps(&is, &was) && is.pointer(added).is_some(),
                "seed {seed}:\n{old}\nbecame\n{new}"
            );
            assert!(
                !old.contains("\r\n") || !new.replace("\r\n", "").contains('\n'),
                "seed {seed}: {new:?}"
            );
        }
        let config = value(CODEX_CONFIG, &sandbox.read(CODEX_CONFIG));
        assert_has(
            config["developer_instructions"].as_str().unwrap(),
            "<promise>",
        );
        assert_eq!(
            sandbox
                .ralph(&install)
                .ok()
                .stdout
                .matches("already installed")
                .count(),
            3,
            "seed {seed}"
        );

        sandbox.ralph(&["uninstall"]).ok();
        for (file, old, _) in &files {
            assert_eq!(&sandbox.read(file), old, "seed {seed}");
        }
        assert_eq!(snapshot(&sandbox), before, "seed {seed}");
    }
}
