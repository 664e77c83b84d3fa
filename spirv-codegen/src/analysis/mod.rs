//! Range analysis, which finds when a kernel's checks cannot fail, and access analysis, which finds the bytes that
//! each work-item reads and writes.
//!
//! Both give formulas in a launch's arguments and ids. The host evaluates them at a submit, and chooses a variant.

mod accesses;
mod derive;
mod formula;
mod outlook;
mod reach;
#[cfg(test)]
mod soundness;

pub use self::accesses::{Affine, GlobalAccess};
pub use self::formula::{Proof, Proved, Workspace};
pub use self::outlook::Outlook;
pub use self::reach::{Reach, Touch};
use crate::{Refusal, Target, lower};
use falx_hal::Workarounds;
use falx_ir::Verified;
use falx_ir::analysis::Definitions;
pub use falx_ir::analysis::LaunchValue;

#[derive(Clone, Debug)]
pub struct Analysis {
    /// When its checks cannot fail.
    pub proof: Proof,
    pub accesses: Vec<GlobalAccess>,
    pub outlook: Outlook,
    /// The size of a full sub-group, if that is known.
    pub lanes: Option<u32>,
    /// How many instructions it has.
    pub size: usize,
    /// Whether fusing it with another kernel could change how its float functions round on this target.
    pub rounds_by_context: bool,
}

/// Analyses a kernel. It fails if every launch of the kernel would be refused.
pub fn analyze(kernel: Verified, target: &Target) -> Result<Analysis, Refusal> {
    let target = &target.for_kernel(kernel.kernel());
    let kernel = lower::normalize(kernel.into_kernel(), target)?;
    let has_collectives = kernel.has_collectives();
    if has_collectives {
        lower::require_uniformity(&kernel)?;
    }
    let definitions = Definitions::of(&kernel);
    Ok(Analysis {
        proof: derive::derive(&kernel, &definitions, has_collectives),
        accesses: accesses::global_accesses(&kernel, &definitions),
        outlook: Outlook::of(&kernel, &definitions, target),
        lanes: target.lanes(),
        size: kernel.body.size(),
        rounds_by_context: target.workarounds.contains(Workarounds::ROUNDING_BY_CONTEXT) && kernel.is_inexact(),
    })
}
