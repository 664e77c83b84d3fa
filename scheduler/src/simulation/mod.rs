//! Random programs on simulated devices, checked against running one command at a time.
//!
//! [`check`] reads a program from arbitrary bytes: buffers, commands, guards, drops, windows, evictions, reused memory,
//! commands in pieces, cancellations, failures and lost devices, with the order in which the devices make progress. The simulated machine moves real values, and knows
//! regions only as sets of bytes. It panics unless
//!
//! - every command sees the values, and ends with the cause of failure, that a serial run gives it;
//! - no command starts before an earlier one that it conflicts with, and none waits without a conflict;
//! - every transfer moves only bytes that are needed, stale, and not already on their way;
//! - a replica leaves only when it is unused and its data is safe, and an eviction that is waited for needs no guard;
//! - a buffer is freed exactly when it is released and unused.

mod generator;
mod machine;
mod memories;
mod placement;
mod serial;
mod submission;

use arbitrary::Unstructured;

use self::generator::Setup;
use self::machine::Machine;

#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Commands, guards included.
    pub commands: usize,
    pub edges: usize,
    /// Edges that came from the limit on fragments.
    pub coarse_edges: usize,
    pub transfers: usize,
    /// Transfers that were a step from one device to another.
    pub relays: usize,
    /// Commands that failed through another's failure.
    pub inherited_failures: usize,
    /// Guards that were withdrawn while other commands waited for them.
    pub withdrawals: usize,
    /// Bytes that lived only on a device that was lost.
    pub lost_bytes: usize,
    /// Replicas that left their devices.
    pub evictions: usize,
    /// Transfers that saved the data of those, and how many of them failed.
    pub rescues: usize,
    pub failed_rescues: usize,
    pub copies_within_devices: usize,
    /// Buffers that took over the memory of others.
    pub reuses: usize,
    pub pieces: usize,
}

/// Runs the program that `bytes` describe. Any bytes describe a valid program.
pub fn check(bytes: &[u8]) -> Coverage {
    let mut input = Unstructured::new(bytes);
    let setup = Setup::generate(&mut input);
    let mut machine = Machine::new(&setup);
    while !input.is_empty() {
        machine.step(setup.next_step(&mut input));
    }
    machine.finish()
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    #[test]
    fn random_programs_agree_with_running_one_command_at_a_time() {
        let config =
            Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let seen = RefCell::new(Vec::new());
        let result = TestRunner::new(config).run(&vec(any::<u8>(), 0..1000), |bytes| {
            let coverage = super::check(&bytes);
            seen.borrow_mut().push(coverage);
            Ok(())
        });
        result.unwrap();
        let programs_with =
            |count: fn(&super::Coverage) -> usize| seen.borrow().iter().filter(|c| count(c) > 0).count();
        assert!(programs_with(|c| c.edges) > 2000);
        assert!(programs_with(|c| c.transfers) > 2000);
        assert!(programs_with(|c| c.inherited_failures) > 500);
        assert!(programs_with(|c| c.relays) > 200);
        assert!(programs_with(|c| c.withdrawals) > 100);
        assert!(programs_with(|c| c.coarse_edges) > 100);
        assert!(programs_with(|c| c.lost_bytes) > 50);
        assert!(programs_with(|c| c.evictions) > 1500);
        assert!(programs_with(|c| c.rescues) > 1000);
        assert!(programs_with(|c| c.failed_rescues) > 30);
        assert!(programs_with(|c| c.copies_within_devices) > 300);
        assert!(programs_with(|c| c.reuses) > 20);
        assert!(programs_with(|c| c.pieces) > 1000);
    }
}
