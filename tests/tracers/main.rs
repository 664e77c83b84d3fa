//! Rules 27 to 31, which `docs/tracing.md` states, and Falx under the failures that a tracer can inject.
#![cfg(feature = "reference")]

#[path = "../devices/mod.rs"]
#[expect(dead_code, reason = "these tests need devices that they do not share")]
mod devices;
mod rig;

mod activity;
mod callbacks;
mod calls;
mod injection;
mod switching;
