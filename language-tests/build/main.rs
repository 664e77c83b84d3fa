//! Writes random kernels for `tests/random.rs`. `FALX_RANDOM_SEED` is the first seed, and `FALX_RANDOM_KERNELS` how many.

mod expression;
mod iterator;
mod statement;
mod types;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use crate::types::Ty;

/// A driver takes 0.2 s to build even a small module, so each module holds several random functions.
const PER_MODULE: usize = 10;

struct Variable {
    name: String,
    ty: Ty,
}

/// Writes the source of one well-typed function that terminates.
struct Generator {
    rng: fastrand::Rng,
    variables: Vec<Variable>,
    loops: Vec<String>,
    /// Whether the code may assign or jump. A guard, a closure and a borrowed operand may not.
    has_effects: bool,
    /// How many more nodes may have children.
    fuel: usize,
    names: usize,
}

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (first, count) = (setting("FALX_RANDOM_SEED", 0), setting("FALX_RANDOM_KERNELS", 60));
    let mut source = String::new();
    for seeds in (first..first + count).collect::<Vec<u64>>().chunks(PER_MODULE) {
        let mut calls = String::new();
        for &seed in seeds {
            let mut rng = fastrand::Rng::with_seed(seed);
            // Most functions are small, to keep rustc's time short.
            let fuel = if rng.u8(..10) == 0 { 40 } else { rng.usize(4..12) };
            let mut generator = Generator { rng, variables: vec![], loops: vec![], has_effects: true, fuel, names: 0 };
            writeln!(source, "#[device]\nfn seed_{seed}(mut a: i64, mut b: i64) -> u64 {}\n", generator.function())?;
            write!(calls, "seed_{seed}(a, b); ")?;
        }
        writeln!(source, "cases!(from_seed_{}: i64, inputs(), |a, b| {{ {calls}}});\n", seeds[0])?;
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("random.rs"), source)?;
    Ok(())
}
