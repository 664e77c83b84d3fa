//! Finds where the payload of a NaN could be seen. Elsewhere a conversion need not spend instructions on it.

use rustc_hash::FxHashSet;

use crate::{Kernel, Kind, Op, Signature, Value};

/// The values with a use that may tell one NaN from another.
#[derive(Debug)]
pub struct Payloads(FxHashSet<Value>);

impl Payloads {
    pub fn of(kernel: &Kernel) -> Self {
        let mut seen = FxHashSet::default();
        kernel.body.walk(&mut |inst| {
            if !matches!(inst.kind, Kind::Op(op) if Self::are_ignored_by(op)) {
                seen.extend(inst.args.iter().chain(inst.regions.iter().flat_map(|region| &region.end.args)));
            }
        });
        Self(seen)
    }

    pub fn may_be_seen(&self, value: Value) -> bool {
        self.0.contains(&value)
    }

    /// Whether an operation treats all NaNs alike, and promises nothing about the payload of one that it gives.
    pub fn are_ignored_by(op: Op) -> bool {
        use Signature::*;
        let keeps_bits = matches!(op, Op::FNeg | Op::FAbs | Op::CopySign);
        // These may give a number for a quiet NaN, and NaN for a signalling one.
        let tells_signalling = matches!(op, Op::FMin | Op::FMax | Op::Pow | Op::Hypot);
        matches!(op.signature(), Float(_) | FloatTest | FloatToInt | IntToFloat) && !keeps_bits && !tells_signalling
    }
}
