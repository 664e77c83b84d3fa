//! Shadow memory: a launch's accesses to one memory, allocated a page at a time.

use super::Stamp;

const PAGE_LOG: u32 = 12;
const PAGE_BYTES: usize = 1 << PAGE_LOG;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Write,
    Read,
    AtomicWrite,
    AtomicRead,
}

impl AccessKind {
    /// The kinds that it races with.
    #[inline]
    fn conflicts(self) -> &'static [Self] {
        match self {
            Self::Write => &[Self::Write, Self::Read, Self::AtomicWrite, Self::AtomicRead],
            Self::Read => &[Self::Write, Self::AtomicWrite],
            Self::AtomicWrite => &[Self::Write, Self::Read],
            Self::AtomicRead => &[Self::Write],
        }
    }
}

/// Up to two accesses of one kind. An access is forgotten if a new one is ordered after it, or if two unordered ones
/// are kept: groups run one at a time, so an access that races with it for lack of a barrier races with a kept one.
type Cell = [Stamp; 2];

struct Page {
    /// The base-2 logarithm of a cell's size: the largest power of two that divides every access so far.
    cell_log: u32,
    /// The cells for each kind of access, empty until the first such access.
    layers: [Vec<Cell>; 4],
}

impl Page {
    #[cold]
    fn refine(&mut self, cell_log: u32) {
        let parts = 1 << (self.cell_log - cell_log);
        for layer in self.layers.iter_mut().filter(|layer| !layer.is_empty()) {
            *layer = layer.iter().flat_map(|&cell| std::iter::repeat_n(cell, parts)).collect();
        }
        self.cell_log = cell_log;
    }
}

pub(crate) struct Shadow {
    bytes: usize,
    pages: Vec<Option<Box<Page>>>,
}

impl Shadow {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, pages: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.pages.iter_mut().flatten().flat_map(|page| &mut page.layers).for_each(Vec::clear);
    }

    /// Records an access, and returns an earlier access that races with it, if any.
    #[inline]
    pub fn record(
        &mut self,
        bytes: std::ops::Range<usize>,
        kind: AccessKind,
        stamp: Stamp,
        precedes: impl Fn(Stamp) -> bool,
    ) -> Option<(AccessKind, Stamp)> {
        let mut conflict = None;
        let mut at = bytes.start;
        while at < bytes.end {
            let (index, start) = (at >> PAGE_LOG, at % PAGE_BYTES);
            let end = PAGE_BYTES.min(start + (bytes.end - at));
            at += end - start;
            if self.pages.len() <= index {
                self.pages.resize_with(index + 1, || None);
            }
            let page =
                self.pages[index].get_or_insert_with(|| Box::new(Page { cell_log: 3, layers: Default::default() }));
            if (start | end).trailing_zeros() < page.cell_log {
                page.refine((start | end).trailing_zeros());
            }
            if page.layers[kind as usize].is_empty() {
                let page_bytes = PAGE_BYTES.min(self.bytes - (index << PAGE_LOG));
                page.layers[kind as usize].resize(page_bytes.div_ceil(1 << page.cell_log), Cell::default());
            }
            for cell in start >> page.cell_log..end >> page.cell_log {
                for &other in kind.conflicts() {
                    let Some(earlier) = page.layers[other as usize].get(cell) else { continue };
                    if let Some(&earlier) = earlier.iter().find(|&&earlier| !precedes(earlier)) {
                        conflict = Some((other, earlier));
                    }
                }
                let kept = &mut page.layers[kind as usize][cell];
                kept[usize::from(!precedes(kept[0]))] = stamp;
            }
        }
        conflict
    }
}
