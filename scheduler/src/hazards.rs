//! Which unfinished commands read and write each region of a buffer.

use std::collections::VecDeque;
use std::ops::Range;

use smallvec::SmallVec;

use crate::{Access, BufferId, CommandId, Edge, Mode, Reason, Region};

/// How many distinct regions of one buffer are tracked. Beyond that, neighbouring regions are merged.
pub const MAX_FRAGMENTS: usize = 256;

/// The commands that use one region, oldest first. Completed commands are removed lazily.
#[derive(Debug)]
struct Fragment {
    /// From the first byte of `region` to its end.
    span: Range<usize>,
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
        // Pruning a list only when it is full, and leaving it at most half full, costs amortised constant time.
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

    /// Adds a user that already has its edges from this fragment. A writer follows all the others, so replaces them.
    #[inline]
    fn push_user(&mut self, touch: &Touch, unfinished: &impl Fn(CommandId) -> bool) {
        if touch.writes {
            self.reset();
            self.writers.push(touch.command);
        } else {
            self.add(touch.command, false, unfinished);
        }
    }

    #[inline]
    fn reset(&mut self) {
        self.writers.clear();
        self.readers.clear();
    }
}

/// The part of an access that decides ordering.
pub(crate) struct Touch {
    pub command: CommandId,
    pub buffer: BufferId,
    pub region: Region,
    pub writes: bool,
    /// Whether the command will wait for its edges. If not, it is sure to follow only what it really conflicts with.
    pub takes_edges: bool,
}

impl Touch {
    #[inline]
    pub fn new(command: CommandId, access: &Access) -> Self {
        let (buffer, region, writes) = (access.buffer, access.region, access.mode != Mode::Read);
        Self { command, buffer, region, writes, takes_edges: true }
    }
}

#[derive(Debug)]
pub(crate) struct Hazards {
    fragments: Vec<Fragment>,
    limit: usize,
}

impl Hazards {
    pub fn new(limit: usize) -> Self {
        Self { fragments: Vec::new(), limit }
    }

    /// Records an access, and adds enough edges to order it after every earlier access that it conflicts with. Edges
    /// may repeat, and may come from the command itself.
    #[inline]
    pub fn record(&mut self, touch: &Touch, unfinished: impl Fn(CommandId) -> bool, edges: &mut Vec<Edge>) {
        match &mut self.fragments[..] {
            [only] if only.exact && only.region == touch.region => {
                add_edges(only, touch, 0, &unfinished, edges);
                only.push_user(touch, &unfinished);
            }
            _ => self.record_among_many(touch, &unfinished, edges),
        }
    }

    #[inline(never)]
    fn record_among_many(&mut self, touch: &Touch, unfinished: &impl Fn(CommandId) -> bool, edges: &mut Vec<Edge>) {
        let (region, span) = (&touch.region, touch.region.offset()..touch.region.end());
        let is_near = |fragment: &Fragment| fragment.span.start < span.end && span.start < fragment.span.end;
        // If a writer covers this whole access, older conflicting commands already precede it and need no edge.
        let floor = (self.fragments.iter())
            .filter(|fragment| is_near(fragment) && fragment.exact && fragment.region.surely_contains(region))
            .filter_map(|fragment| fragment.writers.first().map(|writer| writer.serial))
            .max()
            .unwrap_or(0);
        let mut placed = false;
        self.fragments.retain_mut(|fragment| {
            if !(is_near(fragment) && fragment.region.overlaps(region)) {
                return true;
            }
            add_edges(fragment, touch, if fragment.exact { floor } else { 0 }, unfinished, edges);
            let same = fragment.exact && fragment.region == *region;
            if !same && (touch.writes && region.surely_contains(&fragment.region) || !fragment.is_in_use(unfinished)) {
                return false;
            }
            if same || touch.writes && touch.takes_edges && !fragment.exact {
                fragment.push_user(touch, unfinished);
            }
            placed |= same;
            true
        });
        if !placed {
            self.fragment_for(region, unfinished).add(touch.command, touch.writes, unfinished);
        }
    }

    /// A new fragment or, at the limit, the existing fragment that grows least by absorbing the region.
    fn fragment_for(&mut self, region: &Region, unfinished: &impl Fn(CommandId) -> bool) -> &mut Fragment {
        let span = region.offset()..region.end();
        if self.fragments.len() == self.limit.min(self.fragments.capacity()) {
            self.fragments.retain_mut(|fragment| fragment.is_in_use(unfinished));
        }
        if self.fragments.len() < self.limit {
            let (writers, readers) = (SmallVec::new(), VecDeque::new());
            return self.fragments.push_mut(Fragment { span, region: *region, exact: true, writers, readers });
        }
        let hull = |fragment: &Fragment| fragment.span.start.min(span.start)..fragment.span.end.max(span.end);
        let nearest = (self.fragments.iter_mut())
            .min_by_key(|fragment| hull(fragment).len() - fragment.span.len())
            .expect("the limit is not zero");
        (nearest.span, nearest.region, nearest.exact) = (hull(nearest), Region::span(hull(nearest)), false);
        nearest
    }

    /// The last writers of the fragments that overlap a region.
    pub fn writers(&self, region: &Region) -> Vec<CommandId> {
        let overlapping = self.fragments.iter().filter(|fragment| fragment.region.overlaps(region));
        overlapping.flat_map(|fragment| fragment.writers.iter().copied()).collect()
    }

    /// The unfinished commands that a writer of the whole buffer would have to follow.
    pub fn last_users(&self, unfinished: impl Fn(CommandId) -> bool) -> Vec<CommandId> {
        let mut users: Vec<CommandId> = Vec::new();
        for fragment in &self.fragments {
            let before: usize = users.len();
            users.extend(fragment.readers.iter().filter(|reader| unfinished(**reader)));
            if !fragment.exact || users.len() == before {
                users.extend(fragment.writers.iter().filter(|writer| unfinished(**writer)));
            }
        }
        users
    }

    /// Forgets every user. Some capacity is kept, so that a buffer in steady use allocates nothing.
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
#[inline]
fn add_edges(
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
