//! Plans the memory of a graph's temporaries, so that those whose lifetimes do not overlap share it.

use std::alloc::Layout;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use falx_runtime::{Origin, Storage, StorageHandle};
use falx_scheduler::{BufferId, Footprint, Mode};

use super::plan::Plan;
use crate::queue::recorder::{Command, Recording};

/// The buffers that stand in for a graph's temporaries.
#[derive(Default)]
pub(super) struct Slots {
    pub storages: Vec<StorageHandle>,
    /// The index of each temporary's slot.
    pub of: BTreeMap<BufferId, usize>,
}

/// Adds a command's uses to the footprint of each buffer. With `by_proof`, a view that its kernel is sure to replace
/// counts as overwritten.
pub(super) fn add_uses(footprints: &mut BTreeMap<BufferId, Footprint>, command: &Command<'_>, by_proof: bool) {
    let modes = command.requirements.iter().enumerate().map(|(index, view)| {
        (view, if by_proof && command.action.replaces(index) { Mode::Overwrite } else { view.mode })
    });
    let of_kind = |needs_data: bool| modes.clone().filter(move |(_, mode)| mode.needs_data() == needs_data);
    for (view, mode) in of_kind(true).chain(of_kind(false)) {
        footprints
            .entry(view.storage.id)
            .or_insert_with(|| Footprint::new(view.storage.bytes()))
            .add(&view.region(), mode);
    }
}

/// The steps in which each buffer is used, for the buffers that only the recording holds and that carry nothing from one
/// replay to the next.
fn lifetimes<'r>(recording: &'r Recording, plan: &Plan<'_>) -> Vec<(RangeInclusive<usize>, &'r Storage)> {
    let (mut footprints, mut steps) = (BTreeMap::new(), BTreeMap::<BufferId, RangeInclusive<usize>>::new());
    for (position, step) in plan.steps.iter().enumerate() {
        for (_, command) in &step.commands {
            add_uses(&mut footprints, command, true);
            for view in &command.requirements {
                let lifetime = steps.entry(view.storage.id).or_insert(position..=position);
                *lifetime = *lifetime.start()..=position;
            }
        }
    }
    let is_temporary = |storage: &&Arc<Storage>| {
        let is_replaced = |it: &Footprint| it.uses().iter().all(|(_, mode)| !mode.needs_data());
        let is_private =
            Arc::strong_count(storage) == 1 && storage.is_private() && !plan.temporaries.contains(&storage.id);
        is_private && storage.bytes() > 0 && footprints.get(&storage.id).is_some_and(is_replaced)
    };
    recording.storages().filter(is_temporary).map(|storage| (steps[&storage.id].clone(), &**storage)).collect()
}

/// Gives each temporary, in the order of first use, the free slot that is nearest to its size.
pub(super) fn assign(recording: &Recording, plan: &Plan<'_>) -> Slots {
    let mut lifetimes: Vec<(RangeInclusive<usize>, &Storage)> = lifetimes(recording, plan);
    lifetimes.sort_by_key(|(steps, _)| *steps.start());
    let (mut sizes, mut of) = (Vec::<usize>::new(), BTreeMap::<BufferId, usize>::new());
    // The slots in use, by their last step, and the free ones, by their size.
    let (mut busy, mut free) = (BTreeSet::<(usize, usize)>::new(), BTreeSet::<(usize, usize)>::new());
    let mut alignment: usize = 1;
    for (steps, storage) in lifetimes {
        while let Some(&(last, slot)) = busy.first().filter(|(last, _)| last < steps.start()) {
            busy.remove(&(last, slot));
            free.insert((sizes[slot], slot));
        }
        // A small temporary leaves a much larger slot to the large ones.
        let (bytes, all) = (storage.bytes(), usize::MAX);
        let larger = free.range((bytes, 0)..=(bytes.saturating_mul(4), all)).next();
        let nearest: Option<(usize, usize)> = larger.or_else(|| free.range(..(bytes, 0)).next_back()).copied();
        let slot: usize = nearest.inspect(|key| _ = free.remove(key)).map_or(sizes.len(), |(_, slot)| slot);
        sizes.resize(sizes.len().max(slot + 1), 0);
        (sizes[slot], alignment) = (sizes[slot].max(bytes), alignment.max(storage.element_alignment()));
        busy.insert((*steps.end(), slot));
        of.insert(storage.id, slot);
    }
    let unit: Layout = Layout::from_size_align(alignment, alignment).expect("it is the alignment of an element");
    // SAFETY: the buffers are given no memory.
    let storages =
        sizes.iter().map(|bytes| unsafe { Storage::create(&[bytes.div_ceil(alignment)], unit, Origin::Zeros) });
    Slots { storages: storages.collect(), of }
}
