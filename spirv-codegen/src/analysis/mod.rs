//! What can be known of a kernel before it is compiled: when its checks cannot fail, and what it touches.
//!
//! Both are formulas in the values that a launch gives. The host evaluates them, and chooses what to compile.

mod accesses;
mod definitions;
mod derive;
mod formula;
mod interval;
mod polynomial;
#[cfg(test)]
mod soundness;

pub use self::accesses::{Affine, GlobalAccess};
pub use self::formula::{Proof, Proved, Workspace};
use crate::{Refusal, Target, lower};
use falx_ir::{Builtin, Kind, Space, Verified};

/// Something that a launch gives to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchValue {
    /// The scalar parameter that was declared with this number.
    Parameter(u32),
    /// A built-in variable.
    Builtin(Builtin),
}

/// What is known of a kernel.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// When its checks cannot fail.
    pub proof: Proof,
    /// Its accesses to global memory.
    pub accesses: Vec<GlobalAccess>,
    /// How many instructions it has.
    pub size: usize,
    /// Whether it has no loops, atomics, barriers, group operations or private arrays.
    pub is_plain: bool,
    /// Whether the code round it could change its results. Intel's compiler for CPUs has several versions of the sine
    /// and its like, which round differently.
    pub rounds_by_context: bool,
}

/// Studies a kernel, or gives a refusal that it would meet whatever its launch.
pub fn analyze(kernel: Verified, target: &Target) -> Result<Analysis, Refusal> {
    let kernel = lower::normalize(kernel.into_kernel(), target)?;
    let has_collectives = kernel.has_collectives();
    if has_collectives {
        lower::require_uniformity(&kernel)?;
    }
    let (mut size, mut is_plain) = (0, !has_collectives);
    kernel.body.walk(&mut |inst| {
        let memory = inst.kind.is_access().then(|| kernel.memory(inst.args[0])).flatten();
        size += 1;
        is_plain &= !matches!(inst.kind, Kind::Loop { .. } | Kind::Atomic(..))
            && memory.is_none_or(|memory| memory.space() != Space::Private);
    });
    let definitions = definitions::Definitions::of(&kernel);
    Ok(Analysis {
        proof: derive::derive(&kernel, &definitions, has_collectives),
        accesses: accesses::global_accesses(&kernel, &definitions),
        size,
        is_plain,
        rounds_by_context: target.is_intel_cpu && kernel.is_inexact(),
    })
}
