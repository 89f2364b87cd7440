//! The result of one turn of an agent, however it was started.

use jiff::Timestamp;

/// How an agent's turn ended. Only a reply is an iteration; the others carry the agent's own words.
#[derive(Clone, Debug)]
pub enum Turn {
    Replied(String, Extent),
    /// An API error, a crash or a timeout. It is tried again.
    Failed(String),
    /// The service is busy, so the next try waits longer.
    Overloaded(String),
    /// A usage limit, and when it resets.
    Limited {
        message: String,
        until: Option<Timestamp>,
    },
    /// Trying again cannot help: not signed in, or no credit.
    Refused(String),
}

/// How much of a turn a reply holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// It is the turn's final message and nothing else.
    FinalMessage,
    /// It may start with earlier messages of the turn, so only its end is known to be final.
    WholeTurn,
}
