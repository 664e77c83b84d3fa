//! Compiles the sections of a launch, and gives each its parts.
//!
//! Each section leaves one record of its reducers' partial results in a buffer, and a last piece combines those.

use std::alloc::Layout;
use std::sync::Arc;

use falx_runtime::{DispatchArgument, LaunchList, Origin, Part, Piece, Requirement, Slot, Storage, StorageHandle};
use falx_scheduler::{Mode, Region};

use super::parts::Footprint;
use super::{Cut, Member, Section};
use crate::Result;
use crate::launch::Call;
use crate::launch::argument::Kind;
use crate::launch::build::Variant;
use crate::launch::range::Space;

/// A launch that is ready to be submitted in pieces.
pub(crate) struct Split {
    pub pieces: Vec<Piece>,
    /// The buffer of partial results, if the kernel has reducers.
    pub partials: Option<StorageHandle>,
}

impl Call<'_> {
    pub(super) fn pieces(&self, space: &Space, members: &[Member<'_>], cut: &Cut<'_, '_>) -> Result<Split> {
        let of = |section: &Section| cut.footprints[section.member].parts(&section.units);
        let footprints: Vec<Vec<Footprint>> = cut.sections.iter().map(of).collect();
        let views: Vec<&Requirement<'_>> = self.operands().collect();
        // A section may give up old values only if no other section's results are among them.
        let replaces: Vec<bool> =
            (0..views.len()).map(|it| views[it].is_no_init() && are_disjoint(&footprints, it)).collect();
        let (mut pieces, mut variants) = (Vec::<Piece>::new(), Vec::<Arc<Variant>>::new());
        for (Section { member, units, is_transient }, footprints) in cut.sections.iter().zip(footprints) {
            let (family, section) = (&cut.footprints[*member].family, space.section(cut.dimension, units));
            let choice = self.choose(family, &section, section.launched().iter().product(), members[*member].device)?;
            let mode = |operand: usize| if replaces[operand] { Mode::Overwrite } else { Mode::Read };
            let operands =
                footprints.iter().enumerate().map(|(operand, it)| Part { mode: mode(operand), ..it.touched });
            let kept = footprints.iter().zip(&replaces).filter(|(it, replaces)| !**replaces && !it.written.is_empty());
            let writes = kept.map(|(it, _)| Part { region: it.written, mode: Mode::Write, ..it.touched });
            let (list, parts) = (Arc::new(choice.list), operands.chain(writes).collect());
            pieces.push(Piece { queue: *member, list, parts, is_transient: *is_transient });
            variants.push(choice.variant);
        }
        let partials = self.reduces().then(|| self.combine(space, members, &mut pieces, &variants[0])).transpose()?;
        Ok(Split { pieces, partials })
    }

    /// Sends each piece's reducers to a record of its own, and adds the piece that combines the records.
    fn combine(
        &self,
        space: &Space,
        members: &[Member<'_>],
        pieces: &mut Vec<Piece>,
        first: &Variant,
    ) -> Result<StorageHandle> {
        let record = &first.finish.as_ref().expect("a reduction has a second stage").1;
        let (count, queue) = (pieces.len(), pieces[0].queue);
        // SAFETY: the buffer is given no memory.
        let partials = unsafe { Storage::create(&[count, record.bytes / 8], Layout::new::<u64>(), Origin::Zeros) };
        let part = |bytes: std::ops::Range<usize>, mode: Mode| {
            let region: Region = Region::span(bytes);
            Part::of(&Requirement::of_region(&partials, region, mode), region, mode)
        };
        let operands =
            self.arguments.iter().filter_map(|it| Some((it.requirement()?, matches!(it.0, Kind::Reducer(..)))));
        let operands: Vec<(&Requirement<'_>, bool)> = operands.collect();
        for (index, piece) in pieces.iter_mut().enumerate() {
            let reducers = piece.parts.iter_mut().zip(&operands).filter(|(_, (_, is_reducer))| *is_reducer);
            for ((own, _), field) in reducers.zip(&record.fields) {
                *own = part(index * record.bytes + field.start..index * record.bytes + field.end, Mode::Overwrite);
            }
        }
        let mut last = self.finish(first, space, count, members[queue].device)?;
        for argument in &mut last.arguments {
            if let DispatchArgument::Memory(slot @ Slot::Scratch) | DispatchArgument::Offset(slot @ Slot::Scratch) =
                argument
            {
                *slot = Slot::Operand(operands.len());
            }
        }
        let results = operands.iter().map(|&(view, is_reducer)| {
            Part::of(view, if is_reducer { view.region() } else { Region::EMPTY }, view.mode)
        });
        let parts: Vec<Part> = results.chain([part(0..count * record.bytes, Mode::Read)]).collect();
        let list = Arc::new(LaunchList::new(self.name(), vec![last], 0, Some(Arc::clone(&first.reporter) as _)));
        pieces.push(Piece { queue, list, parts, is_transient: false });
        Ok(partials)
    }
}

fn are_disjoint(footprints: &[Vec<Footprint>], operand: usize) -> bool {
    let regions = footprints.iter().map(|section| section[operand].touched.region).filter(|region| !region.is_empty());
    let mut regions: Vec<Region> = regions.collect();
    regions.sort_unstable_by_key(Region::offset);
    regions.is_sorted_by(|a, b| a.end() <= b.offset())
}
