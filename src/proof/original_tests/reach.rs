//! Follows a check's command through the scripts that it runs, as they were, to find what decides how it runs.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::commands::{
    EXPECTATION_WORDS, INTERPRETERS, LINTERS, PACKAGE_MANAGERS, PLUMBING, RUNNERS,
    SETTINGS_OPTIONS, SHELLS, TASK_RUNNERS, has_word, is_check_script, is_in_product, starts_any,
    words_of,
};
use super::paths;
use super::tokens::Language;
use super::work::Work;
use crate::store::model::Check;

/// How many scripts deep a command is followed.
const MAX_DEPTH: usize = 8;

/// What one or more checks reach. Paths are from the top of the repository.
#[derive(Default)]
pub struct Reach {
    /// Scripts and settings, whether or not they exist.
    pub files: BTreeSet<String>,
    /// Every path that a command names.
    pub named: BTreeSet<String>,
    /// The words of commands that run a script of `package.json` or a target of a Makefile.
    pub tasks: BTreeSet<String>,
    /// All the commands.
    pub text: String,
    /// Whether any command does more than lint or run another.
    pub judges_behaviour: bool,
    followed: BTreeSet<String>,
}

impl Reach {
    /// What all these checks reach from the folder `project`.
    pub fn of(work: &Work, project: &str, checks: &[Check]) -> Result<Self> {
        let mut reach = Self::default();
        for check in checks {
            reach.add(work, project, &check.run)?;
        }
        Ok(reach)
    }

    /// Adds what a check's command line reaches from the folder `project`.
    pub fn add(&mut self, work: &Work, project: &str, line: &str) -> Result<()> {
        let folder = work.git.top.join(project);
        let line = line.replace(
            &format!("{}/", folder.components().as_path().display()),
            "./",
        );
        self.follow(work, &line, vec![project.to_owned()], 0)
    }

    /// Whether a command has any of these words.
    pub fn mentions(&self, words: &[&str]) -> bool {
        has_word(&self.text.replace("ruff format", ""), words)
    }

    /// Whether all that the commands do is to lint, or to check the format.
    pub fn only_lints(&self) -> bool {
        !self.judges_behaviour && has_word(&self.text, &LINTERS)
    }

    /// Whether a package manager would run the script of this name.
    pub fn runs_script(&self, name: &str) -> bool {
        let names = [
            Some(name),
            name.strip_prefix("pre"),
            name.strip_prefix("post"),
        ];
        let matches = |task: &String, name: &str| match task.split_once('*') {
            Some((start, _)) => name.starts_with(start),
            None => task == name || (task == "t" && name == "test"),
        };
        names
            .into_iter()
            .flatten()
            .any(|name| self.tasks.iter().any(|task| matches(task, name)))
    }

    fn follow(
        &mut self,
        work: &Work,
        text: &str,
        mut folders: Vec<String>,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_DEPTH {
            return Ok(());
        }
        self.text.push_str(text);
        self.text.push('\n');
        let text = text.replace("\\\n", " ").replace("$(MAKE)", "make");
        let lines = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        for line in lines {
            let is_piped = line.replace("||", "").contains(['|', '>', '`', '(']);
            for command in line.split([';', '&', '|', '(', ')', '`']) {
                let words: Vec<_> = words_of(command).collect();
                for pair in words.windows(2) {
                    if [
                        "cd",
                        "-C",
                        "--prefix",
                        "--dir",
                        "--cwd",
                        "-w",
                        "--workspace",
                    ]
                    .contains(&pair[0])
                    {
                        let inner = folders
                            .iter()
                            .rev()
                            .filter_map(|folder| paths::join(folder, pair[1]));
                        let inner: Vec<_> = inner
                            .filter(|it| work.git.top.join(it).is_dir() && !folders.contains(it))
                            .collect();
                        folders.extend(inner);
                    }
                }
                self.follow_command(work, &words, &folders, depth, is_piped)?;
            }
        }
        Ok(())
    }

    fn follow_command(
        &mut self,
        work: &Work,
        words: &[&str],
        folders: &[String],
        depth: usize,
        is_piped: bool,
    ) -> Result<()> {
        let has = |names: &[&str]| {
            words
                .iter()
                .any(|word| names.contains(&paths::file_name(word)))
        };
        let mut delegates = false;
        for (programs, files) in TASK_RUNNERS {
            if has(programs) {
                self.tasks.extend(words.iter().map(|&word| word.to_owned()));
                for path in files.iter().flat_map(|file| places(folders, file)) {
                    delegates |= self.follow_file(work, &path, folders, depth)?;
                }
            }
        }
        if has(&PACKAGE_MANAGERS) {
            let names = words
                .iter()
                .map(|word| word.trim_start_matches("npm:").to_owned());
            self.tasks.extend(names);
            delegates |= self.follow_package_scripts(work, folders, depth)?;
        }
        let mut program_seen = false;
        let mut interpreter = None;
        for (at, &word) in words.iter().enumerate() {
            let before = at.checked_sub(1).map_or("", |before| words[before]);
            let module = (before == "-m").then(|| word.replace('.', "/") + ".py");
            let is_operand = !word.starts_with('-');
            let is_run = is_operand
                && (!program_seen
                    || interpreter.is_some()
                    || word.starts_with("./")
                    || word.ends_with(".sh"));
            let is_whole_check = depth == 0
                && at + 1 == words.len()
                && before != "-n"
                && !is_piped
                && (at == 0 || interpreter.is_some_and(|it| SHELLS.contains(&it)));
            for path in places(folders, module.as_deref().unwrap_or(word)) {
                let is_short_option = match before {
                    "-f" => has(&["make", "gmake", "just"]),
                    "-c" => has(&RUNNERS) || has(&LINTERS),
                    _ => false,
                };
                let is_setting = (SETTINGS_OPTIONS.contains(&before) || is_short_option)
                    && !is_in_product(&path);
                let is_expectation = Language::of(&path).is_none()
                    && starts_any(paths::file_name(&path), &EXPECTATION_WORDS);
                if is_setting
                    || is_expectation
                    || (is_run && is_check_script(work, &path, is_whole_check)?)
                {
                    delegates |= self.follow_file(work, &path, folders, depth)? && is_run;
                }
                self.named.insert(path);
            }
            if is_operand {
                let name = paths::file_name(word);
                program_seen = true;
                interpreter =
                    (SHELLS.contains(&name) || INTERPRETERS.contains(&name)).then_some(name);
            }
        }
        let is_plumbing = words.first().is_none_or(|word| PLUMBING.contains(word));
        self.judges_behaviour |= !(delegates || is_plumbing || has(&LINTERS));
        Ok(())
    }

    /// Notes a script or a file of settings, and follows the commands in it. Gives whether it had any.
    fn follow_file(
        &mut self,
        work: &Work,
        path: &str,
        folders: &[String],
        depth: usize,
    ) -> Result<bool> {
        self.files.insert(path.to_owned());
        let Some(text) = work.old_text(path)? else {
            return Ok(false);
        };
        let name = paths::file_name(path);
        let has_recipes = TASK_RUNNERS[..2]
            .iter()
            .any(|(_, files)| files.contains(&name));
        let commands = if has_recipes {
            self.recipes(&text)
        } else {
            text
        };
        if self.followed.insert(format!("{path} {commands}")) {
            let folders = [folders, &[paths::folder(path).to_owned()]].concat();
            self.follow(work, &commands, folders, depth + 1)?;
        }
        Ok(true)
    }

    /// The commands of a Makefile or justfile that the tasks lead to, and all that is outside its rules.
    fn recipes(&mut self, text: &str) -> String {
        let mut rules: Vec<(&str, String)> = Vec::new();
        let mut commands = String::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let head = line
                .split_once(':')
                .filter(|(name, rest)| !name.contains('=') && !rest.starts_with('='));
            match (rules.last_mut(), head) {
                (Some((_, recipe)), _) if line.starts_with([' ', '\t']) => {
                    *recipe += &format!("{}\n", line.trim().trim_start_matches(['@', '-']))
                }
                (_, Some(_)) if line.starts_with('.') => {}
                (_, Some(_)) => rules.push((line, String::new())),
                _ => commands += &format!("{line}\n"),
            }
        }
        let is_wanted = |tasks: &BTreeSet<String>, head: &str| {
            let targets = head.split(':').next().unwrap_or_default();
            words_of(targets).any(|target| tasks.contains(target) || target.contains(['%', '$']))
        };
        if !rules.iter().any(|(head, _)| is_wanted(&self.tasks, head)) {
            let default = rules
                .first()
                .and_then(|(head, _)| words_of(head.split(':').next()?).next());
            self.tasks.extend(default.map(str::to_owned));
        }
        while let Some(at) = rules
            .iter()
            .position(|(head, _)| is_wanted(&self.tasks, head))
        {
            let (head, recipe) = rules.remove(at);
            self.tasks
                .extend(words_of(&head.replace(':', " ")).map(str::to_owned));
            commands += &recipe;
        }
        commands
    }

    fn follow_package_scripts(
        &mut self,
        work: &Work,
        folders: &[String],
        depth: usize,
    ) -> Result<bool> {
        let changed = work.files.iter().map(|file| file.path().to_owned());
        let mut manifests = places(folders, "package.json");
        manifests.extend(changed.filter(|path| paths::file_name(path) == "package.json"));
        let mut is_found = false;
        for path in manifests {
            let manifest: Value = serde_json::from_str(&work.old_text(&path)?.unwrap_or_default())
                .unwrap_or_default();
            for (name, script) in manifest["scripts"].as_object().into_iter().flatten() {
                if !self.runs_script(name) {
                    continue;
                }
                is_found = true;
                self.named.insert(path.clone());
                if self.followed.insert(format!("{path} {name}")) {
                    let folders = vec![paths::folder(&path).to_owned()];
                    self.follow(
                        work,
                        script.as_str().unwrap_or_default(),
                        folders,
                        depth + 1,
                    )?;
                }
            }
        }
        Ok(is_found)
    }
}

/// The paths that a word could mean. A variable or a command before its first slash is taken for one of the folders.
fn places(folders: &[String], word: &str) -> BTreeSet<String> {
    let word = if word.starts_with('$') {
        word.split_once('/').map_or("", |(_, rest)| rest)
    } else {
        word
    };
    let word = word
        .split("::")
        .next()
        .unwrap_or(word)
        .trim_start_matches('@');
    let all = folders
        .iter()
        .filter_map(|folder| paths::join(folder, word));
    all.filter(|path| !path.is_empty()).collect()
}

/// Whether a new file would be read in place of a Makefile or justfile that was there.
pub fn shadows_task_file(work: &Work, path: &str) -> Result<bool> {
    let name = paths::file_name(path);
    for (_, files) in TASK_RUNNERS
        .iter()
        .filter(|(_, files)| files.contains(&name))
    {
        for other in files
            .iter()
            .filter_map(|file| paths::join(paths::folder(path), file))
        {
            if work.old_paths()?.contains(&other) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
