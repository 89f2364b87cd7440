//! `ralph plan`: an agent that may only read the project answers with a task list, and ralph checks it.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::agents::call::Call;
use crate::agents::launch::{Access, Launch};
use crate::engine::{Turn, prompt};
use crate::store::model::{AgentChoice, Settings, Usage};
use crate::sys::process::signals;
use crate::sys::{secrets, text};
use crate::tasks::TaskList;
use crate::ui::console::{Console, Detail};
use crate::workspace::glance;

const MAX_TRIES: usize = 3;

pub struct Planner<'a> {
    launch: Launch,
    agent: &'a AgentChoice,
    project: &'a Path,
    settings: &'a Settings,
}

pub struct Plan {
    pub markdown: String,
    pub tasks: usize,
    pub usage: Usage,
}

impl<'a> Planner<'a> {
    pub fn new(agent: &'a AgentChoice, project: &'a Path, settings: &'a Settings) -> Result<Self> {
        Ok(Self {
            launch: Launch::new(&agent.builder, Access::ReadOnly, project)?,
            agent,
            project,
            settings,
        })
    }

    pub fn plan(&self, goal: &str) -> Result<Plan> {
        signals::watch();
        let console = Console::open(Detail::Normal, None);
        console.say(format!("ralph: planning with {}.", self.launch.description));
        let before = glance(self.project);
        let plan = self.ask_until_sound(goal, &console);
        // A CLI's own settings can allow more than ralph asks for.
        if glance(self.project) != before {
            console.say(
                "ralph: files in the project changed during the planning; see `git status`.".into(),
            );
        }
        console.close();
        plan
    }

    fn ask_until_sound(&self, goal: &str, console: &Console) -> Result<Plan> {
        let mut usage = Usage::default();
        let mut problem = None;
        for _ in 0..MAX_TRIES {
            let (turn, used) = self.ask(
                &prompt::plan(self.settings, goal, problem.as_deref())?,
                console,
            )?;
            usage += used;
            ensure!(
                signals::received().is_none(),
                "stopped before there was a plan"
            );
            let reply = match turn {
                Turn::Replied(reply, _) => secrets::shown(&reply),
                Turn::Failed(why)
                | Turn::Overloaded(why)
                | Turn::Refused(why)
                | Turn::Limited { message: why, .. } => {
                    bail!("{}", text::one_line(&why, 600))
                }
            };
            match list_in(&reply).and_then(|markdown| Ok((count_tasks(&markdown)?, markdown))) {
                Ok((tasks, markdown)) => {
                    return Ok(Plan {
                        markdown,
                        tasks,
                        usage,
                    });
                }
                Err(error) => console.say(format!(
                    "ralph: the list will not do: {}",
                    problem.insert(error.to_string())
                )),
            }
        }
        bail!("the agent gave no usable task list in {MAX_TRIES} tries; nothing was written")
    }

    fn ask(&self, prompt: &str, console: &Console) -> Result<(Turn, Usage)> {
        Call {
            launch: &self.launch,
            command: self.launch.command(self.project, self.settings, None),
            project: self.project,
            prompt,
            timeout: self.agent.timeout,
            stop: &|| false,
            show: &|voice, lines| console.agent_output(voice, lines),
            is_answer: &|text| text.trim_end().ends_with("</tasks>"),
            are_files_as_before: None,
        }
        .make()
    }
}

/// What stands between the last pair of tags, or else the whole reply.
fn list_in(reply: &str) -> Result<String> {
    let list = match reply
        .rsplit_once("<tasks>\n")
        .or_else(|| reply.rsplit_once("<tasks>"))
    {
        Some((_, rest)) => match rest.rsplit_once("</tasks>") {
            Some((list, _)) => list,
            None => bail!("it breaks off before </tasks>"),
        },
        None => reply,
    };
    Ok(format!("{}\n", list.trim()))
}

/// Reads the list just as a loop will.
fn count_tasks(markdown: &str) -> Result<usize> {
    let folder = tempfile::tempdir()?;
    let draft = folder.path().join("tasks.md");
    fs::write(&draft, markdown)?;
    let understood = TaskList::read(&draft).and_then(|list| {
        let warnings = list.warnings();
        ensure!(warnings.is_empty(), warnings.join(" "));
        Ok(list)
    });
    let (done, all) = match understood {
        Ok(list) => list.progress(),
        Err(error) => bail!(
            "{}",
            format!("{error:#}").replace(&*draft.to_string_lossy(), "the list")
        ),
    };
    ensure!(done < all, "it has no open task");
    Ok(all)
}
