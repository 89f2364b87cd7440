//! What a loop has cost so far.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sys::span::Span;

const MAX_COST: f64 = 1e12;

/// What an agent reports about its model calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The cost in US dollars. `None` is unknown, which is not the same as free.
    pub cost: Option<f64>,
    /// The number of tries that did not tell all of their cost: they were cut short, or left out their subagents'.
    #[serde(rename = "untold")]
    pub unpriced_tries: u32,
}

impl Usage {
    /// The tokens in and out together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

/// The time, money and tokens that count against a loop's limits.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    #[serde(flatten)]
    pub usage: Usage,
    /// How long the loop had run by [`super::Loop::since`].
    pub earlier: Duration,
    /// The time limit that it first reached, which each resume grants anew.
    pub allowance: Option<Span>,
    /// Whether the latest turn has yet to report a cost.
    pub is_unpriced: bool,
    /// Whether the latest turn has yet to report tokens.
    pub is_uncounted: bool,
    /// The number of tries that crashed or timed out before they reported tokens.
    pub uncounted_tries: u32,
    /// What the other loops of its run had cost when it last counted.
    pub by_others: f64,
    pub tokens_by_others: u64,
    /// Whether the other loops have been counted since the latest turn began.
    pub are_others_counted: bool,
}

impl Spent {
    /// All that counts against `--max-cost`.
    pub fn of_budget(&self) -> f64 {
        self.usage.cost.unwrap_or_default() + self.by_others
    }

    /// All that counts against `--max-tokens`.
    pub fn of_token_budget(&self) -> u64 {
        self.usage.tokens().saturating_add(self.tokens_by_others)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.unpriced_tries = self.unpriced_tries.saturating_add(more.unpriced_tries);
        if let Some(cost) = more.cost.filter(|cost| cost.is_finite() && *cost >= 0.0) {
            // JSON cannot hold an infinite sum.
            self.cost = Some((self.cost.unwrap_or_default() + cost).min(MAX_COST));
        }
    }
}
