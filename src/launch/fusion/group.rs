//! Decides whether a kernel can be fused with those just before it.

use falx_hal::DeviceInfo;
use falx_runtime::{Requirement, Storage};
use falx_scheduler::Region;
use falx_spirv_codegen::{Footprint, are_independent};

use super::Candidate;
use crate::launch::argument::Kind;
use crate::launch::geometry::fastest_first;

/// The most kernels and instructions in one launch. A driver's build time grows faster than the module's size.
const MAX_KERNELS: usize = 64;
const MAX_INSTRUCTIONS: usize = 4096;
const MAX_ARGUMENT_BYTES: usize = 2048;
/// Room for the arguments that describe the launch itself.
const OWN_ARGUMENT_BYTES: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads(Footprint),
    Writes(Footprint),
    /// The view takes a reduction's result, which is written after every work-item has ended.
    Reduces,
}

/// One kernel's use of one view.
#[derive(Clone, Copy)]
struct Use<'a> {
    kernel: &'static str,
    storage: &'a Storage,
    region: Region,
    effect: Effect,
}

impl Use<'_> {
    /// Why `later` cannot be fused with this use, as the end of a sentence, or `None` if it can.
    fn conflict(&self, later: &Self) -> Option<String> {
        use Effect::*;
        if !std::ptr::eq(self.storage, later.storage) || !self.region.overlaps(&later.region) {
            return None;
        }
        let (does, did) = match (self.effect, later.effect) {
            (Reduces, _) => {
                let (buffer, kernel) = (self.storage.describe(), self.kernel);
                return Some(format!("uses the result that `{kernel}` reduces into {buffer}"));
            }
            (_, Reduces) | (Reads(_), Reads(_)) => return None,
            (Reads(a) | Writes(a), Reads(b) | Writes(b)) if are_independent(&a, &b) => return None,
            (Reads(_), _) => ("write", "read"),
            (_, Reads(_)) => ("read", "write"),
            _ => ("write", "write"),
        };
        let (buffer, kernel) = (self.storage.describe(), self.kernel);
        Some(format!("may {does} elements of {buffer} that other work-items of `{kernel}` {did}"))
    }
}

impl<'a> Candidate<'a> {
    fn uses(&self) -> Vec<Use<'a>> {
        let (analysis, range) = (&self.family.analysis, fastest_first(&self.space.global).map(|extent| extent as u64));
        let of = |view: &Requirement<'a>, effect| Use {
            kernel: self.name(),
            storage: view.storage,
            region: view.region(),
            effect,
        };
        let touched = analysis.facts.accesses.iter().filter_map(|access| {
            let (operand, affine) = analysis.locate(access, &self.call, &self.space)?;
            let footprint = Footprint { affine, bytes: access.bytes, range };
            let effect = if access.writes { Effect::Writes(footprint) } else { Effect::Reads(footprint) };
            Some(of(self.call.operands().nth(operand)?, effect))
        });
        let reduced = (self.call.arguments.iter())
            .filter_map(|it| if let Kind::Reducer(view, _) = &it.0 { Some(of(view, Effect::Reduces)) } else { None });
        touched.chain(reduced).collect()
    }
}

/// Whether the range `outer` contains every work-item of `inner`.
pub(super) fn holds(outer: &[usize], inner: &[usize]) -> bool {
    outer.len() == inner.len() && outer.iter().zip(inner).all(|(outer, inner)| outer >= inner)
}

/// Neighbouring kernels that can share a launch.
#[derive(Default)]
pub(crate) struct FusionGroup<'a> {
    kernels: usize,
    instructions: usize,
    argument_bytes: usize,
    /// The range of the largest kernel, which contains the ranges of the others.
    range: Vec<usize>,
    has_several_ranges: bool,
    reduces: bool,
    views: Vec<Requirement<'a>>,
    /// The distinct uses of views.
    uses: Vec<Use<'a>>,
}

impl<'a> FusionGroup<'a> {
    pub fn of(first: &Candidate<'a>, info: &DeviceInfo) -> Self {
        let mut group = Self::default();
        group.admit(first, info).expect("the first kernel always joins");
        group
    }

    /// Adds a kernel. If it cannot join, returns the reason, which follows the kernel's name in a sentence.
    pub fn admit(&mut self, candidate: &Candidate<'a>, info: &DeviceInfo) -> Result<(), String> {
        let (range, uses) = (&candidate.space.global[..], candidate.uses());
        let is_new = |view: &Requirement<'_>| !self.views.iter().any(|known| known.is_same_view(view));
        let bytes = |argument: &Kind<'_>| match argument {
            Kind::Value { packed, .. } => packed.bytes().len().next_multiple_of(8),
            Kind::View(view) if !is_new(view) => 0,
            Kind::View(view) | Kind::Reducer(view, _) => 8 + 16 * view.shape().len(),
            Kind::Local(..) => 8,
            Kind::Alias(_) | Kind::Composite(..) => 0,
        };
        let has_several_ranges = self.has_several_ranges || self.kernels > 0 && range != self.range;
        let own_bytes: usize = candidate.call.arguments.iter().map(|it| bytes(&it.0)).sum();
        let range_bytes = if has_several_ranges { 8 * range.len() } else { 0 };
        let argument_bytes = self.argument_bytes + own_bytes + range_bytes;
        let instructions = self.instructions + candidate.family.analysis.facts.size;
        let reduces = self.reduces || candidate.call.reduces();

        if self.kernels > 0 {
            if !holds(&self.range, range) && !holds(range, &self.range) {
                return Err(format!("runs over {range:?}, which neither holds nor lies within {:?}", self.range));
            }
            if has_several_ranges && reduces {
                return Err("would give a reduction a launch of several ranges, which changes its order".into());
            }
            if let Some(why) = uses.iter().find_map(|later| self.uses.iter().find_map(|it| it.conflict(later))) {
                return Err(why);
            }
            if self.kernels == MAX_KERNELS || instructions > MAX_INSTRUCTIONS {
                return Err(format!(
                    "would pass the limit of {MAX_KERNELS} kernels or {MAX_INSTRUCTIONS} instructions"
                ));
            }
            let limit = MAX_ARGUMENT_BYTES.min(info.limits.max_argument_bytes);
            if argument_bytes + OWN_ARGUMENT_BYTES > limit {
                return Err(format!("would pass the limit of {limit} bytes of arguments"));
            }
        }

        let views: Vec<Requirement<'a>> = candidate.call.operands().filter(|view| is_new(view)).copied().collect();
        self.views.extend(views);
        for new in uses {
            let is_same = |it: &Use<'_>| {
                std::ptr::eq(it.storage, new.storage) && (it.region, it.effect) == (new.region, new.effect)
            };
            if !self.uses.iter().any(is_same) {
                self.uses.push(new);
            }
        }
        if self.kernels == 0 || holds(range, &self.range) {
            self.range = range.into();
        }
        (self.kernels, self.instructions, self.argument_bytes) = (self.kernels + 1, instructions, argument_bytes);
        (self.has_several_ranges, self.reduces) = (has_several_ranges, reduces);
        Ok(())
    }
}
