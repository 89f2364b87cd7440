//! What all forges share: the trait that the engine calls, one request for a branch, and ralph's part of its body.

mod adapter;
mod body;
mod discussion;
mod forge;
mod hosted;
mod issue;

pub use adapter::{AutoMergeAdapter, ForgeAdapter, ForgeRequest};
pub use discussion::{Author, DiscussionAdapter, Rank, Remark, place};
pub use forge::{Forge, Proposal, RequestView};
pub use hosted::HostedForge;
pub use issue::{Issue, IssueAdapter, no_such_issue};
