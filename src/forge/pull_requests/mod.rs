//! What all forges share: the trait that the engine calls, one request for a branch, and ralph's part of its body.

mod adapter;
mod body;
mod forge;
mod hosted;

pub use adapter::{ForgeAdapter, ForgeRequest};
pub use forge::{Forge, Proposal};
pub use hosted::HostedForge;
