//! Tests of the pure part of the engine. They need no files, processes or clock.

mod ci;
mod examples;
mod property;
mod story;
mod trouble;
mod world;
