//! What all CI providers share: the trait that the engine calls, and how a vendor's runs and jobs become a verdict.

mod adapter;
mod hosted;
mod matrix;
mod provider;
mod results;
mod survey;

pub use adapter::{CiAdapter, JobEvidence, Requirements, keep_first, read_ci_file};
pub use hosted::{HostedProvider, MAX_LOG_TRIES};
pub use provider::{Attempt, CiRun, Provider};
pub use results::{CiResults, JobResult, Trigger};
pub use survey::{CiItem, CiSurvey, needs_human};
