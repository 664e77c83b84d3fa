//! The HAL's contract as tests, for a backend's author.

mod kernels;
mod memory;
mod rig;
mod streams;
mod tables;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use falx_hal::Device;

use self::rig::{Checked, Rig, ensure};
use crate::Case;

/// How many of each sort of random case a device must pass.
const RANDOM_CASES: u64 = 6;

type Check = fn(&Rig) -> Checked;

const CHECKS: &[(&str, Check)] = &[
    ("the device's description is consistent", description),
    ("memory keeps what is copied to it", memory::round_trip),
    ("a strided copy moves its box and nothing else", memory::strided_copies),
    ("a fill repeats a pattern of any size over its box", memory::fills),
    ("discarded bytes keep their values", memory::discard),
    ("imported memory is the host's own", memory::import),
    ("pinned memory copies like any other", memory::pin),
    ("a stream runs its commands in order", streams::order),
    ("a copy from the host sees an earlier one to it, small or large", streams::through_the_host),
    ("events come on request, and end", streams::events),
    ("a stream waits for an event of another", streams::order_after),
    ("flushed work runs with no further call", streams::flush),
    ("timestamps rise", streams::timestamps),
    ("several threads use the device at once", streams::threads),
    ("each work-item of three dimensions runs once, with its ids", kernels::ids),
    ("scalars of each size and local memory reach a kernel", kernels::arguments),
    ("a long list of arguments reaches a kernel", kernels::many_arguments),
    ("a kernel reads its tables, whatever their sizes", tables::tables),
    ("a program's binary builds again", kernels::binary),
    ("a sequence runs its launches in order, at each replay", kernels::sequence),
    ("a missing entry point is an error", kernels::missing_entry_point),
    ("random kernels agree with the reference device", |rig| random(rig, Case::kernels)),
    ("random programs agree with the reference device", |rig| random(rig, Case::program)),
    ("random graphs agree with the reference device", |rig| random(rig, Case::graph)),
];

/// The checks that a device failed. It displays each with its reason.
#[derive(Clone)]
pub struct Nonconformance {
    device: String,
    failures: Vec<(&'static str, String)>,
}

impl Nonconformance {
    /// What each failed check expects, and what it saw.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.failures.iter().map(|(check, reason)| (*check, &reason[..]))
    }
}

impl fmt::Display for Nonconformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} fails {} of {} checks:", self.device, self.failures.len(), CHECKS.len())?;
        self.failures().try_for_each(|(check, reason)| write!(f, "\n- {check}: {}", reason.replace('\n', "\n  ")))
    }
}

/// The same as `Display`, since this is what `unwrap` and a failing test show.
impl fmt::Debug for Nonconformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Nonconformance {}

/// Tests a device against [the HAL's contract](falx_hal): memory, copies, fills, streams, events, the kernel ABI, each
/// optional call that it offers, and some random kernels and programs. It takes a few seconds, and later releases may
/// add checks.
///
/// ```
/// falx_testing::check_conformance(falx::Device::reference().to_hal())?;
/// # Ok::<(), falx_testing::Nonconformance>(())
/// ```
///
/// # Errors
///
/// Lists every check that fails, with the reason. A panic in the backend counts as a failure.
pub fn check_conformance(device: Arc<dyn Device>) -> Result<(), Nonconformance> {
    let failure = |&(name, check): &(&'static str, Check)| {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let rig = Rig::new(&device)?;
            check(&rig).and_then(|()| rig.finish(rig.stream))
        }));
        let outcome = outcome.unwrap_or_else(|_| Err("it panicked, with the message above".into()));
        outcome.err().map(|reason| (name, reason.to_string()))
    };
    let failures: Vec<_> = CHECKS.iter().filter_map(failure).collect();
    if failures.is_empty() { Ok(()) } else { Err(Nonconformance { device: device.info().name.clone(), failures }) }
}

fn description(rig: &Rig) -> Checked {
    let (info, limits) = (rig.device.info(), &rig.device.info().limits);
    let is_word = !info.backend.is_empty() && !info.backend.contains(|c: char| c.is_uppercase() || ":, ".contains(c));
    ensure(is_word, "the backend's name is not one lower-case word")?;
    ensure(!info.name.is_empty() && info.compute_units > 0, "it has no name, or no compute unit")?;
    ensure(info.spirv_version.major >= 1, "it takes no version of SPIR-V")?;
    ensure(limits.max_allocation_bytes <= limits.memory_bytes, "one allocation may exceed its memory")?;
    let mut extents = limits.max_group_extent.iter().chain(&limits.max_group_count);
    ensure(limits.max_group_size > 0 && extents.all(|&extent| extent > 0), "a limit on work-groups is zero")?;
    ensure(limits.import_alignment.is_power_of_two(), "`import_alignment` is not a power of two")
}

fn random(rig: &Rig, case: fn(u64) -> Case) -> Checked {
    let device = falx::__private::device_from_hal(Arc::clone(&rig.device));
    (0..RANDOM_CASES)
        .map(case)
        .try_for_each(|case| Ok(case.check(&device).map_err(|it| format!("case {case}: {it}"))?))
}
