//! The harness of the peers that are packages of their own. Its command line and output match `harness.hpp`'s.

#[allow(dead_code, reason = "no peer needs every kind of input")]
#[path = "../src/method.rs"]
mod method;

use std::process::ExitCode;

pub use method::*;

/// A workload's name, its function, and its problem sizes for `small` and for `large`.
pub type Workload<Gpu> = (&'static str, fn(&Gpu, usize) -> Outcome, [usize; 2]);

/// The `main` of a peer. Usage: `PROGRAM small|large [WORKLOAD...]`.
pub fn run_workloads<Gpu>(open: impl FnOnce() -> Gpu, all: &[Workload<Gpu>]) -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let size = arguments.next().and_then(|size| ["small", "large"].iter().position(|&it| it == size));
    let (names, known): (Vec<String>, Vec<&str>) = (arguments.collect(), all.iter().map(|it| it.0).collect());
    let Some(size) = size.filter(|_| names.iter().all(|name| known.contains(&name.as_str()))) else {
        eprintln!("usage: {} small|large [WORKLOAD...]\nworkloads: {}", env!("CARGO_PKG_NAME"), known.join(", "));
        return ExitCode::from(2);
    };
    let gpu = open();
    for &(name, run, sizes) in all.iter().filter(|it| names.is_empty() || names.iter().any(|name| name == it.0)) {
        let (n, Outcome { ms, checksum }) = (sizes[size], run(&gpu, sizes[size]));
        println!(r#"{{"workload":"{name}","n":{n},"ms":{ms:.4},"checksum":{checksum:.10e}}}"#);
    }
    ExitCode::SUCCESS
}

/// The `n` values of `uniform_values` as `f64`s, in equal parts that each fit in `most_bytes`. `n` is a power of two.
///
/// The arrays of `triad` and `dot` are larger than wgpu can bind, and some drivers index a binding with an `i32`.
pub fn uniform_parts(n: usize, salt: u32, most_bytes: u64) -> impl Iterator<Item = Vec<f64>> {
    let length = n.min(1 << (most_bytes.min(i32::MAX as u64) / 8).ilog2());
    let mut values = uniform_values(n, salt).map(f64::from);
    (0..n / length).map(move |_| values.by_ref().take(length).collect())
}

/// Work-groups of 256 for `n` work-items. A dispatch has at most 65,535 along an axis, so they make several rows.
pub fn rows_of_groups(n: usize) -> [u32; 2] {
    let groups = n.div_ceil(256) as u32;
    let width = groups.min(1 << 15);
    [width, groups.div_ceil(width)]
}
