//! Rules 27 to 31, which `docs/tracing.md` states, and Falx under the failures that a tracer can inject.
#![cfg(feature = "reference")]

mod rig;

mod activity;
mod callbacks;
mod calls;
mod injection;
mod switching;
