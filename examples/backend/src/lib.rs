//! A backend for Falx from outside its workspace: a make-believe accelerator card.
//!
//! The card has memory of its own, and one thread that takes the commands of all its streams in turn. It has no
//! compiler. Where a real backend would call its driver to run SPIR-V, this one borrows Falx's interpreter.
//!
//! A program calls `falx::register(Toy)`, and then finds the card as `toy`.

mod card;
mod interpreter;
mod memory;
mod processor;

use std::sync::Arc;

use falx_hal::{Backend, Device, Result};

const NAME: &str = "toy";

/// The backend. It has one device.
#[derive(Clone, Copy, Debug, Default)]
pub struct Toy;

impl Backend for Toy {
    fn name(&self) -> &str {
        NAME
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        Ok(vec![Arc::new(card::Card::new()?)])
    }
}
