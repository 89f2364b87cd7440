//! Tests of the binary, with real git, real processes and HTTP on loopback. One program, to save link time.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod agents;
mod chat;
mod ci;
mod claude;
mod codex;
mod digest;
mod docs;
mod doctor;
mod faults;
mod gate;
mod gemini;
mod init;
mod install;
mod layers;
mod limits;
mod manual;
mod memory;
mod notices;
mod opencode;
mod output;
mod promise;
mod push;
mod ralphci;
mod released;
mod report;
mod run;
mod sandbox;
mod scripted;
mod secrets;
mod selective;
mod slash;
mod task_loop;
mod tasks;
mod variants;
mod wording;
