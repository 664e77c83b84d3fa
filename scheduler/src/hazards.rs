//! Which unfinished commands read and write each region of a buffer.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::{BufferId, CommandId, Edge, Reason, Region};

/// How many distinct regions of one buffer are told apart. Past it, neighbours are treated as one.
pub const MAX_FRAGMENTS: usize = 256;

/// The users of one region, oldest first. Completed commands are weeded out lazily.
#[derive(Debug)]
struct Fragment {
    region: Region,
    /// Whether each user names exactly `region`. Then there is at most one writer, and the readers follow it.
    exact: bool,
    writers: SmallVec<[CommandId; 1]>,
    readers: VecDeque<CommandId>,
}

impl Fragment {
    fn is_in_use(&mut self, unfinished: &impl Fn(CommandId) -> bool) -> bool {
        while self.readers.pop_front_if(|reader| !unfinished(*reader)).is_some() {}
        while self.writers.last().is_some_and(|writer| !unfinished(*writer)) {
            self.writers.pop();
        }
        !(self.readers.is_empty() && self.writers.is_empty())
    }

    fn add(&mut self, command: CommandId, writes: bool, unfinished: &impl Fn(CommandId) -> bool) {
        // Weeding a list only when it is full, and leaving it at most half full, costs constant time a command.
        if writes {
            if self.writers.len() == self.writers.capacity() {
                self.writers.retain(|writer| unfinished(*writer));
                self.writers.reserve(self.writers.len());
            }
            self.writers.push(command);
        } else {
            if self.readers.len() == self.readers.capacity() {
                self.readers.retain(|reader| unfinished(*reader));
                self.readers.reserve(self.readers.len());
            }
            self.readers.push_back(command);
        }
    }

    fn reset(&mut self) {
        self.writers.clear();
        self.readers.clear();
    }
}

/// One access, as ordering sees it.
pub(crate) struct Touch {
    pub command: CommandId,
    pub buffer: BufferId,
    pub region: Region,
    pub writes: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Hazards {
    fragments: Vec<Fragment>,
}

impl Hazards {
    /// Records an access, and adds edges enough to put it after every earlier one that it conflicts with. They may
    /// repeat, and may come from the command itself.
    pub fn record(&mut self, touch: &Touch, unfinished: impl Fn(CommandId) -> bool, edges: &mut Vec<Edge>) {
        let region = &touch.region;
        // Whatever conflicts with this access and is older than a writer of all of it already precedes that writer.
        let floor = (self.fragments.iter())
            .filter(|fragment| fragment.exact && fragment.region.surely_contains(region))
            .filter_map(|fragment| fragment.writers.first().map(|writer| writer.serial))
            .max()
            .unwrap_or(0);
        let mut placed = false;
        self.fragments.retain_mut(|fragment| {
            if !fragment.region.overlaps(region) {
                return fragment.is_in_use(&unfinished);
            }
            follow(fragment, touch, if fragment.exact { floor } else { 0 }, &unfinished, edges);
            let same = fragment.exact && fragment.region == *region;
            if touch.writes && !same && region.surely_contains(&fragment.region) {
                return false;
            }
            if touch.writes && (same || !fragment.exact) {
                // The writer follows all of these users, so it can stand for them.
                fragment.reset();
                fragment.writers.push(touch.command);
            } else if same {
                fragment.add(touch.command, false, &unfinished);
            }
            placed |= same;
            same || fragment.is_in_use(&unfinished)
        });
        if !placed {
            self.fragment_for(region).add(touch.command, touch.writes, &unfinished);
        }
    }

    /// A new fragment or, at the limit, the one that grows least by taking the region in.
    fn fragment_for(&mut self, region: &Region) -> &mut Fragment {
        if self.fragments.len() < MAX_FRAGMENTS {
            let fresh = Fragment { region: *region, exact: true, writers: SmallVec::new(), readers: VecDeque::new() };
            return self.fragments.push_mut(fresh);
        }
        let length = |region: &Region| region.end() - region.offset();
        let nearest = (self.fragments.iter_mut())
            .min_by_key(|fragment| {
                let hull = length(&fragment.region.hull(region));
                (hull - length(&fragment.region), hull)
            })
            .expect("the limit is not zero");
        nearest.region = nearest.region.hull(region);
        nearest.exact = false;
        nearest
    }

    /// Forgets every user. A little room is kept, so that a buffer in steady use allocates nothing.
    pub fn clear(&mut self) {
        self.fragments.truncate(1);
        if let Some(fragment) = self.fragments.first_mut() {
            fragment.reset();
            fragment.exact = true;
            fragment.readers.shrink_to(1024);
        }
    }
}

/// Adds edges from those users of an overlapping fragment that conflict with `touch` and are no older than `floor`.
fn follow(
    fragment: &Fragment,
    touch: &Touch,
    floor: u64,
    unfinished: &impl Fn(CommandId) -> bool,
    edges: &mut Vec<Edge>,
) {
    let before = edges.len();
    if touch.writes {
        let readers = fragment.readers.iter().rev().take_while(|reader| reader.serial >= floor);
        let reason = Reason::WriteAfterRead(touch.buffer);
        edges.extend(readers.filter(|reader| unfinished(**reader)).map(|&from| Edge { from, reason }));
    }
    if fragment.exact && edges.len() > before {
        return;
    }
    let reason = if touch.writes { Reason::WriteAfterWrite } else { Reason::ReadAfterWrite }(touch.buffer);
    for &from in &fragment.writers {
        if from.serial >= floor && unfinished(from) {
            edges.push(Edge { from, reason });
        }
    }
}
