//! CircleCI, GitHub and GitLab on loopback, building what is pushed to a real bare repository.
//!
//! ```text
//! let mut sandbox = Sandbox::new();
//! let ci = FakeCi::start(&mut sandbox, Service::Github);
//! ci.red_while("bug");
//! ```

mod care;
mod circleci;
mod fork;
mod github;
mod github_care;
mod gitlab;
mod gitlab_care;
pub mod issues;
mod requirements;
mod server;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

pub use care::{Care, Note, NoteKind, Standing};
pub use server::{Asked, Reply, Server};
use world::World;
pub use world::{Job, Pull, Pushed, Run, State};

use crate::sandbox::Sandbox;

pub const TOKEN: &str = "ci-token-Zq81xw";
/// CircleCI has no pull requests, so its project is on a GitHub, which has a token of its own.
pub const FORGE_TOKEN: &str = "forge-token-Pd47km";
/// The log of a commit that [`FakeCi::red_while`] fails.
pub const CAUSE: &str = "error: expected 4 but the sum was 5";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Circleci,
    Github,
    Gitlab,
}

impl Service {
    pub const ALL: [Self; 3] = [Self::Circleci, Self::Github, Self::Gitlab];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn token_variable(self) -> &'static str {
        match self {
            Self::Circleci => "CIRCLE_TOKEN",
            Self::Github => "GITHUB_TOKEN",
            Self::Gitlab => "GITLAB_TOKEN",
        }
    }
}

type Interceptor = Box<dyn FnMut(&Asked) -> Option<Reply> + Send>;

pub struct FakeCi {
    pub service: Service,
    pub api: Server,
    /// Another origin, which holds the logs and must never see a token.
    pub storage: Server,
    _forge: Option<Server>,
    world: Arc<Mutex<World>>,
    interceptors: Arc<Mutex<Vec<Interceptor>>>,
}

impl FakeCi {
    /// Gives the sandbox a remote, `../acme/app.git`, a committed and pushed `ralph.toml`, and the service's
    /// address and token. Every commit is green until a test says otherwise.
    pub fn start(sandbox: &mut Sandbox, service: Service) -> Self {
        let remote = sandbox.root.join("acme/app.git");
        let script = Box::new(|_: &Pushed| vec![Run::new("build", State::Passed)]);
        let world = World {
            remote,
            storage: String::new(),
            script,
            pushed: Vec::new(),
            pulls: Vec::new(),
            required: Default::default(),
            is_forked: false,
        };
        let (world, interceptors) = (Arc::new(Mutex::new(world)), Arc::default());
        let storage = serve_logs(world.clone());
        world.lock().unwrap().storage.clone_from(&storage.url);
        let api = serve(service, TOKEN, world.clone(), Arc::clone(&interceptors));
        sandbox.set_env("RALPH_CI_URL", &api.url);
        sandbox.set_env(service.token_variable(), TOKEN);

        sandbox.git(&["init", "-q", "--bare", "-b", "main", "../acme/app.git"]);
        sandbox.git(&[
            "remote",
            "add",
            "origin",
            sandbox.root.join("acme/app.git").to_str().unwrap(),
        ]);
        let forge = (service == Service::Circleci).then(|| {
            let forge = serve(Service::Github, FORGE_TOKEN, world.clone(), Arc::default());
            sandbox.set_env("GITHUB_API_URL", &forge.url);
            sandbox.set_env("GITHUB_TOKEN", FORGE_TOKEN);
            reach_remote_as(sandbox, "127.0.0.1");
            forge
        });
        let ci = Self {
            service,
            api,
            storage,
            _forge: forge,
            world,
            interceptors,
        };
        ci.configure(sandbox, "grace = \"60s\"\ntimeout = \"90s\"");
        ci
    }

    /// Commits and pushes a `ralph.toml` with these further lines in and after its `[ci]` table.
    pub fn configure(&self, sandbox: &Sandbox, lines: &str) {
        let (provider, prefix) = (
            self.service.name(),
            if self.service == Service::Circleci {
                "gh/"
            } else {
                ""
            },
        );
        let table = format!(
            "[ci]\nprovider = \"{provider}\"\nproject = \"{prefix}acme/app\"\npoll = \"50ms\""
        );
        self.push(sandbox, "ralph.toml", &format!("{table}\n{lines}\n"));
    }

    /// Commits a file and pushes the current branch, as a person would.
    pub fn push(&self, sandbox: &Sandbox, file: &str, content: &str) {
        sandbox.write(file, content);
        sandbox.git(&["add", "-A"]);
        sandbox.git(&["commit", "-qm", &format!("Write {file}"), "--allow-empty"]);
        sandbox.git(&["push", "-qu", "origin", "HEAD"]);
        self.world().notice_pushes();
    }

    /// Says which runs a commit has. It is asked again at each look.
    pub fn on_commit(&self, script: impl FnMut(&Pushed) -> Vec<Run> + Send + 'static) {
        self.world().script = Box::new(script);
    }

    pub fn always(&self, runs: Vec<Run>) {
        self.on_commit(move |_| runs.clone());
    }

    /// Every commit runs for one look. It then fails with [`CAUSE`] if it has this file, and else passes.
    pub fn red_while(&self, file: &'static str) {
        self.on_commit(move |commit| match commit.looks {
            1 => vec![Run::new("build", State::Running)],
            _ if commit.has(file) => vec![Run::failed(
                "build",
                &format!("compiling\n\x1b[31m{CAUSE}\x1b[0m\r\n"),
            )],
            _ => vec![Run::new("build", State::Passed)],
        });
    }

    /// Answers in the service's place wherever the function gives a reply. The latest function goes first.
    pub fn intercept(&self, interceptor: impl FnMut(&Asked) -> Option<Reply> + Send + 'static) {
        self.interceptors
            .lock()
            .unwrap()
            .insert(0, Box::new(interceptor));
    }

    /// Answers every request whose path ends so.
    pub fn answer(&self, path_end: &'static str, body: Value) {
        self.intercept(move |asked| {
            asked
                .path
                .ends_with(path_end)
                .then(|| Reply::json(200, body.clone()))
        });
    }

    pub fn pushed(&self) -> Vec<Pushed> {
        self.world().notice_pushes();
        self.world().pushed.clone()
    }

    pub fn pulls(&self) -> Vec<Pull> {
        self.world().pulls.clone()
    }

    pub fn open_pull(&self, pull: Pull) {
        self.world().open(pull).unwrap();
    }

    pub fn edit_pull(&self, edit: impl FnOnce(&mut Pull)) {
        edit(&mut self.world().pulls[0]);
    }

    /// A person merges the first request.
    pub fn merge_pull(&self) {
        self.world().merge("1");
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

/// Names the remote by a host. Git's "ssh" is a script that stays on this machine.
pub fn reach_remote_as(sandbox: &Sandbox, host: &str) {
    sandbox.script(
        "../bin/ssh",
        "for last; do :; done\ncd \"$HOME/..\" && exec sh -c \"git ${last#git-}\"",
    );
    sandbox.git(&[
        "remote",
        "set-url",
        "origin",
        &format!("git@{host}:acme/app.git"),
    ]);
}

fn serve(
    service: Service,
    token: &'static str,
    world: Arc<Mutex<World>>,
    first: Arc<Mutex<Vec<Interceptor>>>,
) -> Server {
    Server::start(move |asked, base| {
        if let Some(reply) = first
            .lock()
            .unwrap()
            .iter_mut()
            .find_map(|interceptor| interceptor(asked))
        {
            return reply;
        }
        let headers: &[&str] = match service {
            Service::Circleci => &["circle-token", "authorization"],
            Service::Github => &["authorization"],
            Service::Gitlab => &["private-token", "authorization"],
        };
        let mut given = headers
            .iter()
            .filter_map(|&name| asked.headers.get(name)?.rsplit(' ').next());
        if !given.any(|given| given == token) {
            return Reply::message(401, "Bad credentials");
        }
        let world = &mut *world.lock().unwrap();
        let reply = fork::answer(service, world, asked, base).or_else(|| match service {
            Service::Circleci => circleci::answer(world, asked),
            Service::Github => github_care::answer(world, asked, base)
                .or_else(|| github::answer(world, asked, base)),
            Service::Gitlab => gitlab_care::answer(world, asked, base)
                .or_else(|| gitlab::answer(world, asked, base)),
        });
        let reply = reply.or_else(|| issues::answer(service, asked, base));
        let reply = reply.or_else(|| requirements::answer(service, world, asked));
        let reply = reply.unwrap_or_else(|| Reply::message(404, "Not Found"));
        if service == Service::Circleci || asked.method != "GET" || reply.status != 200 {
            return reply;
        }
        let etag = format!("W/\"{}\"", ralph::text::fingerprint(&reply.body));
        let is_known = asked.headers.get("if-none-match") == Some(&etag);
        if is_known {
            Reply {
                status: 304,
                ..Reply::default()
            }
        } else {
            reply.with("ETag", &etag)
        }
    })
}

fn serve_logs(world: Arc<Mutex<World>>) -> Server {
    Server::start(move |asked, _| {
        let world = world.lock().unwrap();
        let segments = asked.segments();
        match segments.get(1).and_then(|id| world.job(id)) {
            Some(job) if segments[0] == "text" => Reply::typed(200, "text/plain", &job.log),
            Some(job) => {
                // CircleCI cuts its messages anywhere, even within a word.
                let characters: Vec<_> = job.log.chars().collect();
                let message =
                    |part: &[char]| json!({"type": "out", "message": String::from_iter(part)});
                Reply::json(200, characters.chunks(17).map(message).collect())
            }
            None => Reply::typed(404, "application/xml", "<Error/>"),
        }
    })
}
