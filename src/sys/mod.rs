//! What any program needs of its system: processes, files, paths, text, durations and secrets. Nothing here knows a loop.

pub mod cargo;
pub mod files;
pub mod json;
pub mod npm;
pub mod paths;
pub mod process;
pub mod python;
pub mod secrets;
pub mod span;
pub mod terminal;
pub mod text;
