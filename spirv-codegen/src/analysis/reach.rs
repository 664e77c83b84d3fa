//! Which bytes of each memory a set of work-items can touch, by the interval arithmetic that proves checks.
//!
//! Unlike an [`Affine`](super::Affine) offset, this follows loops, clamps and branches. A launch whose parts each
//! reach little can run a part at a time, or on several devices.

use std::ops::{Range, RangeInclusive};

use falx_ir::analysis::{Definitions, LaunchValue};
use falx_ir::{Builtin, Inst, Kind, Line, Scope, Verified};

use super::derive;
use super::formula::Proof;
use crate::{Refusal, Target, lower};

/// An access to global memory.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    /// The number of the parameter that points to the memory.
    pub memory: u32,
    /// Whether it is a store or an atomic operation.
    pub writes: bool,
    pub line: Line,
    pub(super) bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Reach {
    /// Its offsets are those of `touches`.
    proof: Proof,
    touches: Vec<Touch>,
    /// Whether what it computes can depend on the size of a sub-group.
    pub uses_sub_groups: bool,
}

impl Reach {
    /// Analyses a kernel. It fails if every launch of the kernel would be refused.
    pub fn of(kernel: Verified, target: &Target) -> Result<Self, Refusal> {
        let target = &target.for_kernel(kernel.kernel());
        let kernel = lower::normalize(kernel.into_kernel(), target)?;
        let (proof, touches) = derive::derive_offsets(&kernel, &Definitions::of(&kernel));
        let asks = |inst: &Inst| matches!(inst.kind, Kind::Builtin(it) if Builtin::dimension(it).is_none());
        let uses_sub_groups = kernel.has_collectives_of(Scope::SubGroup) || kernel.body.contains(&asks);
        Ok(Self { proof, touches, uses_sub_groups })
    }

    /// Each access that can run, with bounds on the bytes that it touches. `given` returns the least and the greatest
    /// value of each parameter and built-in variable.
    pub fn evaluate(&self, given: impl Fn(LaunchValue) -> RangeInclusive<u64>) -> Vec<(Touch, Range<u64>)> {
        let bounded = |(&touch, offsets): (&Touch, Option<RangeInclusive<u64>>)| {
            offsets.map(|offsets| (touch, *offsets.start()..offsets.end().saturating_add(touch.bytes)))
        };
        self.touches.iter().zip(self.proof.offsets(given)).filter_map(bounded).collect()
    }
}
