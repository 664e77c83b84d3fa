//! Binding a launch's arguments, and running its work-groups.

use std::sync::Arc;

use falx_hal::{Argument, Error, Launch, Memory, Result};
use falx_spirv_decode::Space;

use super::group::WorkItems;
use super::{Findings, Geometry, Machine, Shared};
use crate::Options;
use crate::bytecode::{Kernel, ParameterKind, Region, Register, Word, address};
use crate::race::{Order, Shadow};
use crate::storage::{Storage, reserve};
use crate::transfer::SharedStorage;

/// The alignment that the HAL promises for memories and for local arguments.
const ARGUMENT_ALIGNMENT: u32 = 16;

/// A launch with all that it needs to run later.
pub(crate) struct BoundLaunch {
    kernel: Arc<Kernel>,
    geometry: Geometry,
    regions: Vec<Region>,
    arguments: Vec<(Register, u64)>,
    memories: Vec<SharedStorage>,
    local_bytes: usize,
    seed: Option<u64>,
    branch_limit: Option<u64>,
}

impl BoundLaunch {
    /// Refuses a launch that breaks the HAL's contract, where a driver might do anything.
    pub fn new(
        kernel: Arc<Kernel>,
        launch: &Launch,
        options: &Options,
        find: impl Fn(Memory) -> Result<(SharedStorage, u64)>,
    ) -> Result<Self> {
        let refuse = |why: String| Error::Driver(format!("kernel `{}` cannot be launched: {why}", kernel.name));
        let geometry = Geometry::new(launch, options, kernel.group_size).map_err(refuse)?;
        let (wanted, given) = (kernel.parameters.len(), launch.arguments.len());
        if wanted != given {
            return Err(refuse(format!("it takes {wanted} arguments, not {given}")));
        }

        let (mut regions, mut local_bytes) = (kernel.regions.clone(), kernel.local_bytes);
        let (mut arguments, mut memories) = (Vec::new(), Vec::<SharedStorage>::new());
        for (parameter, &argument) in kernel.parameters.iter().zip(&launch.arguments) {
            let (space, memory, start, bytes) = match (parameter.kind, argument) {
                (ParameterKind::Scalar { bytes }, Argument::Scalar { bits, bytes: given }) if bytes == given => {
                    arguments.push((parameter.register, bits & u64::MAX >> (64 - 8 * bytes)));
                    continue;
                }
                (ParameterKind::Memory(space), Argument::Memory(memory)) => {
                    let (storage, bytes) = find(memory)?;
                    let known = memories.iter().position(|known| Arc::ptr_eq(known, &storage));
                    if known.is_none() {
                        memories.push(storage);
                    }
                    (space, known.map_or(memories.len(), |index| index + 1), 0, bytes as usize)
                }
                (ParameterKind::Local, Argument::Local(bytes)) if bytes <= options.limits.local_memory_bytes => {
                    (Space::Local, 0, reserve(&mut local_bytes, bytes), bytes)
                }
                _ => return Err(refuse(format!("{} cannot be {argument:?}", parameter.label))),
            };
            arguments.push((parameter.register, address::start_of(regions.len())));
            let label = parameter.label.clone();
            regions.push(Region { space, memory, start, bytes, align: ARGUMENT_ALIGNMENT, label });
        }
        let local: usize =
            regions.iter().filter(|region| region.space == Space::Local).map(|region| region.bytes).sum();
        if local > options.limits.local_memory_bytes {
            let limit = options.limits.local_memory_bytes;
            return Err(refuse(format!("it needs {local} bytes of local memory, and the device has {limit}")));
        }
        let Options { seed, branch_limit, .. } = *options;
        Ok(Self { kernel, geometry, regions, arguments, memories, local_bytes, seed, branch_limit })
    }

    pub fn run(self) -> Result<()> {
        let mut registers = self.kernel.registers.clone();
        self.arguments.iter().for_each(|&(register, bits)| registers[register as usize] = Word::new(bits));
        let mut local = Storage::new(self.local_bytes)?;
        let mut guards: Vec<_> = self.memories.iter().map(|storage| storage.lock()).collect();
        let storages = [&mut local].into_iter().chain(guards.iter_mut().map(|guard| &mut **guard));
        let geometry = self.geometry;
        let mut machine = Machine {
            kernel: &self.kernel,
            geometry,
            regions: &self.regions,
            memories: storages.map(|storage| Shared { shadow: Shadow::new(storage.bytes.len()), storage }).collect(),
            registers: &registers,
            order: Order::new(geometry.items, geometry.sub_group_size),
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
