//! Keeps git's last answer to a question, so that to ask it again starts no process.
//!
//! Nothing here is stored, and nothing expires: a key must hold all that the answer depends on.

use std::cell::RefCell;

use anyhow::Result;

/// The last answer, with its key. Each loop has a thread of its own, so a memo belongs in a `thread_local!`.
pub struct Memo<T>(RefCell<Option<(String, T)>>);

impl<T: Clone> Memo<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(None))
    }

    /// The answer that is kept for `key`, or else that of `ask`. With no key, it always asks.
    pub fn get_or_ask(&self, key: Option<String>, ask: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some((kept, answer)) = &*self.0.borrow()
            && key.as_ref() == Some(kept)
        {
            return Ok(answer.clone());
        }
        self.0.take();
        let answer = ask()?;
        self.0.replace(key.map(|key| (key, answer.clone())));
        Ok(answer)
    }

    /// Drops the answer unless it passes a test.
    pub fn keep_if(&self, is_valid: impl FnOnce(&T) -> bool) {
        self.0.borrow_mut().take_if(|(_, answer)| !is_valid(answer));
    }
}
