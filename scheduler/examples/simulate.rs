//! Runs many random programs against the model, with no fuzzer:
//! `cargo run --release -p falx-scheduler --features simulation --example simulate -- FIRST_SEED COUNT`.

use falx_scheduler::simulation::{Coverage, check};

/// Programs of up to this many bytes have sixteen commands on average.
const MAX_BYTES: usize = 600;

fn main() {
    let numbers: Option<Vec<u64>> = std::env::args().skip(1).map(|word| word.parse().ok()).collect();
    let Some(&[first, count]) = numbers.as_deref() else {
        eprintln!("usage: simulate FIRST_SEED COUNT");
        std::process::exit(2);
    };
    let counted = |it: Coverage| [it.commands, it.transfers, it.evictions, it.failed_rescues, it.reuses, it.pieces];
    let mut totals: [usize; 6] = [0; 6];
    for seed in first..first + count {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bytes: Vec<u8> = vec![0; rng.usize(..MAX_BYTES)];
        rng.fill(&mut bytes);
        let Ok(coverage) = std::panic::catch_unwind(|| check(&bytes)) else {
            eprintln!("seed {seed} fails");
            std::process::exit(1);
        };
        totals.iter_mut().zip(counted(coverage)).for_each(|(total, more)| *total += more);
    }
    let [commands, transfers, evictions, failed, reuses, pieces] = totals;
    println!(
        "{count} programs agree with the model: {commands} commands, {transfers} transfers, {evictions} evictions, \
         {failed} failed write-backs, {reuses} reuses and {pieces} pieces"
    );
}
