//! Where a machine keeps its caches, credentials and sockets.

use std::path::{Path, PathBuf};

use crate::sys::paths;

/// Each command gets its own of these, empty. They hold the sockets of Docker, tmux, D-Bus and the key agents.
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/run"];

/// The toolchains' caches in the home folder. Their programs and settings are not among them.
const CACHES: &str = ".npm .yarn/berry/cache .local/share/pnpm/store .bun/install/cache go/pkg .m2/repository \
    .gradle/caches .gradle/daemon .gradle/native .gradle/wrapper .gradle/.tmp .nuget/packages .ccache";
/// Those in the user's cache folder.
const NAMED_CACHES: &str = "pip uv pypoetry pre-commit go-build golangci-lint yarn pnpm node deno composer ccache sccache zig";
/// Those in Cargo's folder.
const CARGO_CACHES: &str = "registry git .package-cache .package-cache-mutate";
/// The variables that move a cache elsewhere.
const CACHE_VARIABLES: &str =
    "CARGO_TARGET_DIR GOCACHE GOMODCACHE npm_config_cache PIP_CACHE_DIR UV_CACHE_DIR";

/// Credentials in the home folder, with those of the agents, and ralph's state where it is by default.
const CREDENTIALS: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass \
    .gem/credentials .vault-token .terraform.d .password-store .circleci .mozilla .bash_history .zsh_history \
    .git-credential-cache .cache/git .cache/huggingface/token .local/share/keyrings .claude .claude.json .codex .gemini \
    .cursor .copilot .qwen .pi .local/share/opencode .local/state/ralph .cache/ralph";
/// Those in the folder of the user's settings.
const CONFIG_CREDENTIALS: &str = "ralph gh glab-cli hub circleci gcloud git/credentials op sops rclone containers \
    opencode cursor github-copilot google-chrome chromium";
/// The variables that move credentials elsewhere, or name a key agent's socket.
const CREDENTIAL_VARIABLES: &str = "SSH_AUTH_SOCK GNUPGHOME KUBECONFIG DOCKER_CONFIG AWS_SHARED_CREDENTIALS_FILE \
    GOOGLE_APPLICATION_CREDENTIALS GH_CONFIG_DIR GLAB_CONFIG_DIR CLAUDE_CONFIG_DIR CODEX_HOME PI_CODING_AGENT_DIR";

/// What in a work tree decides what git, ralph or an agent's CLI runs outside the sandbox.
const CONTROLS: &str =
    ".git ralph.toml .claude .codex .gemini .cursor .opencode .pi .mcp.json opencode.json";

pub fn temporary() -> Vec<PathBuf> {
    let mut folders = TEMPORARY.map(PathBuf::from).to_vec();
    folders.extend(named_by("TMPDIR XDG_RUNTIME_DIR"));
    folders
}

pub fn cache_folder(home: &Path) -> PathBuf {
    paths::from_env("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"))
}

pub fn caches(home: &Path) -> Vec<PathBuf> {
    [
        inside(home, CACHES),
        inside(&cache_folder(home), NAMED_CACHES),
        inside(&cargo_folder(home), CARGO_CACHES),
        named_by(CACHE_VARIABLES),
    ]
    .concat()
}

pub fn credentials(home: &Path) -> Vec<PathBuf> {
    let config = paths::config_folder().unwrap_or_default();
    [
        inside(home, CREDENTIALS),
        inside(&home.join(".config"), CONFIG_CREDENTIALS),
        inside(&config, CONFIG_CREDENTIALS),
        inside(&cargo_folder(home), "credentials credentials.toml"),
        named_by(CREDENTIAL_VARIABLES),
    ]
    .concat()
}

pub fn controls(folder: &Path) -> Vec<PathBuf> {
    inside(folder, CONTROLS)
}

fn cargo_folder(home: &Path) -> PathBuf {
    paths::from_env("CARGO_HOME").unwrap_or_else(|| home.join(".cargo"))
}

fn inside(folder: &Path, names: &str) -> Vec<PathBuf> {
    let names = names.split_whitespace();
    names.map(|name| folder.join(name)).collect()
}

fn named_by(variables: &str) -> Vec<PathBuf> {
    let named = variables.split_whitespace().filter_map(paths::from_env);
    named.filter(|path| path.is_absolute()).collect()
}
