//! Tests of the binary, with real git, real processes and HTTP on loopback. One program, to save link time.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod ci;
mod codex;
mod digest;
mod doctor;
mod init;
mod install;
mod opencode;
mod sandbox;
mod secrets;
mod tasks;
