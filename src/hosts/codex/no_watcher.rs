//! Without Unix sockets there is no server to reach, and a detached process would hold the hook's output open.

use anyhow::Result;

use super::{CodexPayload, CodexState};
use crate::hosts::conversation::Conversation;

pub fn can_hand_over(_session: &str) -> bool {
    false
}

pub fn attach(
    conversation: &mut Conversation<CodexState>,
    _payload: &CodexPayload,
) -> Result<bool> {
    conversation.save()
}
