//! Works out what a command line does, by following it through the project's scripts and recipes to the tools.

use std::collections::HashSet;

use super::detected::{CheckPurpose, Language, ProjectFiles, is_among, names_any};
use super::tools::{self, Duty};
use super::{node, pre_commit, recipes, shell};

/// These run the rest of their line in a Python environment of their own.
const ENVIRONMENTS: &str = "uv uvx poetry pdm pipenv hatch";
/// These run the rest of their line.
const LAUNCHERS: &str = "npx bunx bundle python python3 php coverage nyc c8 cross-env env time xvfb-run sh bash \
    exec then do else dotenv";
/// A launcher's options whose value could be taken for a tool.
const OPTIONS_WITH_VALUE: &str = "--with --group --only-group --extra --from --package --exclude";
/// A launcher's subcommands that only name tools.
const INSTALLING: &str = "pip install add sync";
/// These run named tasks from files that are not read, so the task's name has to tell.
const TASK_RUNNERS: &str = "rake tox nox turbo nx lerna task poe invoke";
/// These run the package's scripts that they are given.
const SCRIPT_RUNNERS: &str = "run-s run-p npm-run-all";
const IDLE_PROGRAMS: &str = "echo printf true exit cd set export :";
const WATCHERS: &str = "watch watchexec cargo-watch nodemon entr ptw bacon";
const OUTWARD_PROGRAMS: &str = "sudo ssh scp gh aws kubectl twine codecov coveralls";
/// These install outside the project.
const INSTALLERS: &str = "pip pip3 apt apt-get brew";
const OUTWARD_VERBS: &str = "publish deploy push upload";

/// What a command line does.
#[derive(Debug, Default)]
pub struct Meaning {
    pub duties: Vec<Duty>,
    pub rewrites: bool,
    /// Whether it waits for changes, and so never ends.
    pub watches: bool,
    /// Whether it publishes, deploys or changes the machine.
    pub reaches_out: bool,
    /// Whether it chooses a Python environment itself.
    pub has_environment: bool,
    /// The number of commands that do something unknown.
    unknown: usize,
    /// The scripts that have been read. They may call each other in a circle.
    followed: HashSet<String>,
}

impl Meaning {
    pub fn of(line: &str, project: &ProjectFiles) -> Self {
        let mut meaning = Self::default();
        meaning.read(line, project);
        meaning
    }

    /// Whether it is fit to run after every turn.
    pub fn is_check(&self) -> bool {
        !self.duties.is_empty() && !self.watches && !self.reaches_out
    }

    fn read(&mut self, script: &str, project: &ProjectFiles) {
        for line in shell::lines(script) {
            for words in shell::commands(&line) {
                if !self.read_command(&words, project) {
                    self.unknown += 1;
                }
            }
        }
    }

    /// Gives whether the command was understood.
    fn read_command(&mut self, words: &[String], project: &ProjectFiles) -> bool {
        let start = words.iter().position(|word| !word.contains('='));
        let Some((first, arguments)) = start.and_then(|start| words[start..].split_first()) else {
            return true;
        };
        let program = program_name(first);
        if is_among(program, IDLE_PROGRAMS) {
            return true;
        }
        let is_outward = |word: &String| {
            let mut verbs = OUTWARD_VERBS.split(' ');
            !word.contains(['/', '.']) && verbs.any(|verb| word.starts_with(verb))
        };
        self.reaches_out |= is_among(program, OUTWARD_PROGRAMS) || words.iter().any(is_outward);
        self.reaches_out |= words
            .windows(2)
            .any(|pair| is_among(program_name(&pair[0]), INSTALLERS) && pair[1] == "install");
        self.watches |= words.iter().take(2).any(|word| is_among(word, WATCHERS));
        self.has_environment |= is_among(program, ENVIRONMENTS);
        if self.read_program(first, arguments, project) {
            return true;
        }
        let launches = [LAUNCHERS, ENVIRONMENTS, node::MANAGERS]
            .iter()
            .any(|list| is_among(program, list));
        let installs = arguments.iter().any(|word| is_among(word, INSTALLING));
        if !(launches || first.contains('$')) || installs {
            return false;
        }
        (0..arguments.len())
            .filter(|&at| at == 0 || !is_among(&arguments[at - 1], OPTIONS_WITH_VALUE))
            .any(|at| self.read_program(&arguments[at], &arguments[at + 1..], project))
    }

    /// Gives whether the word is a tool, or leads to a script.
    fn read_program(&mut self, word: &str, arguments: &[String], project: &ProjectFiles) -> bool {
        let program = program_name(word);
        if let Some(duty) = tools::duty(program, arguments) {
            let words = [&[program.to_owned()], arguments].concat();
            self.watches |= tools::run_once_flag(&words).is_some();
            self.rewrites |= duty.rewrites(arguments);
            self.duties.push(duty);
            return true;
        }
        let is_name = |word: &&String| !word.starts_with('-') && !word.contains('=');
        let mut names = arguments.iter().filter(is_name);
        match program {
            "pre-commit" | "prek" if arguments.first().is_some_and(|word| word == "run") => {
                self.duties.extend(pre_commit::duties(project));
                self.rewrites = true;
            }
            "make" | "just" | "$(MAKE)" => {
                let runner = if program == "just" { "just" } else { "make" };
                names.for_each(|name| self.read_recipe(runner, name, project));
            }
            "composer" => {
                let name = names.find(|name| !is_among(name, "run run-script"));
                return name.is_some_and(|name| self.read_composer_script(name, project));
            }
            "node" if arguments.iter().any(|word| word == "--test") => {
                self.go_by_name("test", Some(Language::Js));
            }
            "rake" if arguments.is_empty() => self.go_by_name("test", Some(Language::Ruby)),
            _ if is_among(program, node::MANAGERS) => {
                return self.read_package_call(arguments, project);
            }
            _ if is_among(program, SCRIPT_RUNNERS) => {
                names.for_each(|pattern| self.read_package_scripts(pattern, project));
            }
            _ if is_among(program, TASK_RUNNERS) => {
                let language = match program {
                    "rake" => Some(Language::Ruby),
                    "turbo" | "nx" | "lerna" => Some(Language::Js),
                    "task" => None,
                    _ => Some(Language::Python),
                };
                names.for_each(|name| self.go_by_name(name, language));
            }
            _ => return self.read_script_file(word, project),
        }
        true
    }

    fn read_package_call(&mut self, arguments: &[String], project: &ProjectFiles) -> bool {
        let is_name = |word: &&String| !word.starts_with('-') && !is_among(word, "run run-script");
        if arguments.iter().any(|word| node::selects_workspaces(word)) {
            let mut names = arguments.iter().filter(is_name);
            names
                .next_back()
                .inspect(|name| self.go_by_name(name, Some(Language::Js)));
            return true;
        }
        let Some(name) = arguments.iter().find(is_name) else {
            return false;
        };
        let (watched, is_script) = (self.watches, !node::scripts(name, project).is_empty());
        self.read_package_scripts(name, project);
        let ends_watch = |word: &String| is_among(word, "--run --watch=false --watchAll=false");
        if arguments.iter().any(ends_watch) {
            self.watches = watched;
        }
        is_script
    }

    fn read_package_scripts(&mut self, pattern: &str, project: &ProjectFiles) {
        for (name, body) in node::scripts(pattern, project) {
            self.read_named(&name, &body, Some(Language::Js), project);
        }
    }

    fn read_composer_script(&mut self, name: &str, project: &ProjectFiles) -> bool {
        let scripts = &project.json("composer.json")["scripts"];
        let lines = match &scripts[name] {
            serde_json::Value::Null => return false,
            serde_json::Value::Array(lines) => lines.clone(),
            line => vec![line.clone()],
        };
        let spelt_out = |line: &str| match line.strip_prefix('@') {
            Some(other) if scripts.get(other).is_some() => format!("composer {other}\n"),
            _ => format!("{line}\n"),
        };
        let lines = lines.iter().filter_map(|line| line.as_str());
        let body: String = lines.map(spelt_out).collect();
        self.read_named(name, &body, Some(Language::Php), project);
        true
    }

    fn read_recipe(&mut self, runner: &str, name: &str, project: &ProjectFiles) {
        if let Some(body) = recipes::body(runner, name, project) {
            // A recipe can also work through its variables, or through rules in other files.
            self.read_named(name, &format!("{body}\nunknown"), None, project);
        }
    }

    fn read_script_file(&mut self, path: &str, project: &ProjectFiles) -> bool {
        let path = path.trim_start_matches("./");
        let text = project.text(&[path]);
        let is_shell = text.lines().next().is_some_and(|line| {
            line.starts_with("#!") && (line.contains("sh ") || line.ends_with("sh"))
        });
        if is_shell {
            self.read_named(path, &text, None, project);
        }
        is_shell
    }

    /// Reads a script. Where its commands are unknown, its name says what it is for.
    fn read_named(
        &mut self,
        name: &str,
        body: &str,
        language: Option<Language>,
        project: &ProjectFiles,
    ) {
        if !self.followed.insert(format!("{name} {body}")) {
            return;
        }
        let (known, unknown) = (self.duties.len(), self.unknown);
        self.read(body, project);
        let found = &self.duties[known..];
        let misses_tests = CheckPurpose::of_name(name) == Some(CheckPurpose::Test)
            && found.iter().all(|duty| duty.purpose != CheckPurpose::Test);
        if self.unknown > unknown && (found.is_empty() || misses_tests) {
            self.go_by_name(name, language);
        }
    }

    fn go_by_name(&mut self, name: &str, language: Option<Language>) {
        self.watches |= names_any(name, "watch");
        let purpose = CheckPurpose::of_name(name).filter(|_| !is_side_job(name));
        if let Some(purpose) = purpose {
            self.rewrites |= names_any(name, "fix write")
                || (purpose == CheckPurpose::Format && !names_any(name, "check lint test"));
            self.duties.push(Duty {
                language,
                purpose,
                tool: name.into(),
            });
        }
    }
}

/// Whether the name of a script, a job or a workflow says that it is not one of the everyday checks.
pub fn is_side_job(name: &str) -> bool {
    let words = "release publish deploy docs doc documentation pages website site bench benchmark benchmarks codspeed \
        fuzz cifuzz nightly msrv miri e2e external downstream autofix docker install setup deps clean windows macos wasm";
    names_any(name, words)
}

/// The program's own name, without its folder, a variable before it, or a recipe's `@` and `-`.
fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\', '}']).next().unwrap_or(word);
    name.trim_start_matches(['@', '('])
}
