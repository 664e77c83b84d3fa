//! Runs a launch's work-groups.

use std::sync::Arc;

use falx_hal::{Launch, Memory, Result};

use super::arguments::{Bindings, refusal};
use super::group::WorkItems;
use super::{Findings, Geometry, Machine, Shared};
use crate::Options;
use crate::bytecode::{Kernel, Word};
use crate::race::{Order, Shadow};
use crate::storage::Storage;
use crate::transfer::SharedStorage;

/// A launch with all that it needs to run later.
pub(crate) struct BoundLaunch {
    kernel: Arc<Kernel>,
    geometry: Geometry,
    bindings: Bindings,
    seed: Option<u64>,
    branch_limit: Option<u64>,
}

impl BoundLaunch {
    /// Refuses a launch that breaks the HAL's contract.
    pub fn new(
        kernel: Arc<Kernel>,
        launch: &Launch,
        options: &Options,
        find: impl Fn(Memory) -> Result<(SharedStorage, u64)>,
    ) -> Result<Self> {
        let geometry = Geometry::new(launch, options, &kernel).map_err(|why| refusal(&kernel, why))?;
        let bindings = Bindings::new(&kernel, &launch.arguments, &options.limits, &find)?;
        let Options { seed, branch_limit, .. } = *options;
        Ok(Self { kernel, geometry, bindings, seed, branch_limit })
    }

    pub fn run(self) -> Result<()> {
        let (mut registers, bindings) = (self.kernel.registers.clone(), &self.bindings);
        bindings.registers.iter().for_each(|&(register, bits)| registers[register as usize] = Word::new(bits));
        let mut local = Storage::new(bindings.local_bytes)?;
        let mut guards: Vec<_> = bindings.memories.iter().map(|storage| storage.lock()).collect();
        let storages = [&mut local].into_iter().chain(guards.iter_mut().map(|guard| &mut **guard));
        let geometry = self.geometry;
        let mut machine = Machine {
            kernel: &self.kernel,
            geometry,
            regions: &bindings.regions,
            memories: storages.map(|storage| Shared { shadow: Shadow::new(storage.bytes.len()), storage }).collect(),
            registers: &registers,
            order: Order::new(geometry.items, geometry.sub_group_size, self.kernel.shader.is_some()),
            seed: self.seed,
            shuffle: self.seed.map(fastrand::Rng::with_seed),
            group: (0, [0; 3]),
            branch_limit: self.branch_limit,
            branches_left: self.branch_limit.unwrap_or(u64::MAX),
            findings: Findings::default(),
        };

        let mut work_items = WorkItems::new(geometry.items);
        for group in permutation(geometry.groups, machine.shuffle.as_mut()) {
            let outcome = machine.run_group(group as u32, &mut work_items);
            // A race or an unwritten read is reported first, since a later error may be its consequence.
            machine.findings.result()?;
            outcome.map_err(|halt| *halt)?;
        }
        Ok(())
    }
}

/// Yields each number below `count` once. With `shuffle` it takes a random start and a random coprime stride.
fn permutation(count: u64, shuffle: Option<&mut fastrand::Rng>) -> impl Iterator<Item = u64> + use<> {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let (start, stride) = shuffle.map_or((0, 1), |rng| {
        (rng.u64(..count), (rng.u64(..count)..count).find(|&stride| gcd(stride, count) == 1).unwrap_or(1))
    });
    (0..count).map(move |n| (start + n * stride) % count)
}
