//! The steps that put a claim to the test, and what is learnt from their failures.

pub mod checks;
pub mod digest;
pub mod failure;
pub mod flags;
pub mod memory;
pub mod original_tests;
pub mod review;
pub mod undone;
