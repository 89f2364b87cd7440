//! Tests of the pure part of the engine. They need no files, processes or clock.

mod ci;
mod examples;
mod green;
mod guard;
mod people;
mod property;
mod remote;
mod story;
mod trouble;
mod world;
