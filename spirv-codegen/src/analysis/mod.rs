//! Range analysis, which finds when a kernel's checks cannot fail, and access analysis, which finds the bytes that
//! each work-item reads and writes.
//!
//! Both give formulas in a launch's arguments and ids. The host evaluates them at a submit, and chooses a variant.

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
use falx_hal::Workarounds;
use falx_ir::{Builtin, Inst, Kind, Space, Verified};

/// A value that is fixed, or has a known range, once a launch is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchValue {
    /// The scalar parameter that was declared with this number.
    Parameter(u32),
    Builtin(Builtin),
}

#[derive(Clone, Debug)]
pub struct Analysis {
    /// When its checks cannot fail.
    pub proof: Proof,
    pub accesses: Vec<GlobalAccess>,
    /// How many instructions it has.
    pub size: usize,
    /// Whether it has no loops, atomics, barriers, group operations or private arrays.
    pub is_plain: bool,
    /// Whether fusing it with another kernel could change how its float functions round on this target.
    pub rounds_by_context: bool,
}

/// Analyses a kernel. It fails if every launch of the kernel would be refused.
pub fn analyze(kernel: Verified, target: &Target) -> Result<Analysis, Refusal> {
    let kernel = lower::normalize(kernel.into_kernel(), target)?;
    let has_collectives = kernel.has_collectives();
    if has_collectives {
        lower::require_uniformity(&kernel)?;
    }
    let is_heavy = |inst: &Inst| {
        matches!(inst.kind, Kind::Loop { .. } | Kind::Atomic(..))
            || inst.kind.is_access() && kernel.is_in(inst.args[0], Space::Private)
    };
    let definitions = definitions::Definitions::of(&kernel);
    Ok(Analysis {
        proof: derive::derive(&kernel, &definitions, has_collectives),
        accesses: accesses::global_accesses(&kernel, &definitions),
        size: kernel.body.size(),
        is_plain: !has_collectives && !kernel.body.contains(&is_heavy),
        rounds_by_context: target.workarounds.contains(Workarounds::ROUNDING_BY_CONTEXT) && kernel.is_inexact(),
    })
}
