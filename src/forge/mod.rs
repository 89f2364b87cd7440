//! Talks to CI services and forges: asks about one exact commit, and keeps one pull request for a branch.
//!
//! Every call here is one look with a time limit. Waiting, retrying and caching are the engine's.
//!
//! Each module imports only those in the rows below it:
//!
//! | Modules | Job |
//! |---|---|
//! | `connect` | Chooses a vendor for a project, and makes its client |
//! | `github`, `gitlab`, `circleci`, `local` | Translate one vendor's API, or run CI on this machine |
//! | `vendor` | Describes a vendor: its addresses, tokens and project names |
//! | `ci`, `pull_requests` | The traits that the engine calls, and the rules that all vendors share |
//! | `token` | Asks a vendor's CLI for its token |
//! | `instance`, `target`, `issue_reference` | Say which server, which repository and which issue to ask about |
//! | `http`, `remote_url` | Send requests, and read addresses |
//! | `error`, `environment` | Small shared parts |

mod ci;
mod circleci;
mod connect;
mod environment;
mod error;
mod github;
mod gitlab;
mod http;
mod instance;
mod issue_reference;
pub mod local;
mod pull_requests;
mod remote_url;
mod target;
mod token;
mod vendor;

#[cfg(test)]
pub use ci::CiRun;
pub use ci::{Attempt, CiResults, JobResult, MAX_LOG_TRIES, Provider, Trigger, read_ci_file};
pub use connect::{
    connect, connect_to_forge, detect, forge, issue, names, provider_named, provider_parser,
};
pub use error::CiError;
pub use issue_reference::IssueReference;
pub use pull_requests::Issue;
pub use pull_requests::{Forge, Proposal, RequestView};
pub use target::Target;
