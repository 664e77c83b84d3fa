//! Tests of the library and of the command.

mod checkpoints;
#[cfg(feature = "cli")]
mod command;
#[cfg(feature = "hub")]
mod hub;
mod model;
mod oracle;
mod published;
mod tiny;
