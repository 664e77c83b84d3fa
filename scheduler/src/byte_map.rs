//! An exact map from each byte of a buffer to a value.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use smallvec::SmallVec;

use crate::Region;
use crate::layout::{Cell, Layout};

/// A run-length map from every index to a value, keyed by the start of each run. Neighbouring runs differ.
#[derive(Clone, Debug, PartialEq)]
struct Runs<V>(BTreeMap<usize, V>);

impl<V: Clone + PartialEq> Runs<V> {
    fn new(value: V) -> Self {
        Self(BTreeMap::from([(0, value)]))
    }

    /// The start and the value of the run that contains `at`.
    fn run_of(&self, at: usize) -> (usize, &V) {
        let (&start, value) = self.0.range(..=at).next_back().expect("a run starts at zero");
        (start, value)
    }

    /// Makes a run start at `at`.
    fn split(&mut self, at: usize) {
        let (start, value) = self.run_of(at);
        if start != at {
            self.0.insert(at, value.clone());
        }
    }

    fn update(&mut self, range: &Range<usize>, change: impl FnMut(&mut V)) {
        self.split(range.start);
        self.split(range.end);
        self.0.range_mut(range.clone()).map(|(_, value)| value).for_each(change);
        let mut previous: Option<&V> = range.start.checked_sub(1).map(|before| self.run_of(before).1);
        let repeats =
            self.0.range(range.start..=range.end).filter(|&(_, value)| previous.replace(value) == Some(value));
        for start in repeats.map(|(&start, _)| start).collect::<SmallVec<[usize; 4]>>() {
            self.0.remove(&start);
        }
    }

    fn within(&self, range: &Range<usize>) -> impl Iterator<Item = (Range<usize>, &V)> {
        let Range { start, end } = *range;
        let mut current: Option<(usize, &V)> = Some((start, self.run_of(start).1));
        let mut later = self.0.range(start + 1..end);
        std::iter::from_fn(move || {
            let (from, value) = current?;
            current = later.next().map(|(&next, value)| (next, value));
            Some((from..current.map_or(end, |(next, _)| next), value))
        })
    }
}

/// Nested run-length maps of planes, rows and bytes, so that a box costs the same however many rows it has.
#[derive(Debug)]
struct RunTree<V> {
    layout: Layout,
    planes: Runs<Runs<Runs<V>>>,
}

impl<V: Clone + PartialEq> RunTree<V> {
    fn new(layout: Layout, value: V) -> Self {
        Self { layout, planes: Runs::new(Runs::new(Runs::new(value))) }
    }

    fn first(&self) -> &V {
        &self.planes.0[&0].0[&0].0[&0]
    }

    #[inline(never)]
    fn try_visit(&self, region: &Region, mut visit: impl FnMut(Region, &V) -> ControlFlow<()>) -> ControlFlow<()> {
        self.layout.try_cells(region, &mut |cell| {
            for (planes, plane) in self.planes.within(&cell.planes) {
                for (rows, row) in plane.within(&cell.rows) {
                    for (bytes, value) in row.within(&cell.bytes) {
                        visit(self.layout.region(&Cell { planes: planes.clone(), rows: rows.clone(), bytes }), value)?;
                    }
                }
            }
            ControlFlow::Continue(())
        })
    }

    fn all(&self, region: &Region, test: impl Fn(&V) -> bool) -> bool {
        let step = |_, value: &V| if test(value) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        self.try_visit(region, step).is_continue()
    }

    fn update(&mut self, region: &Region, change: &impl Fn(&mut V)) {
        self.layout.each_cell(region, |cell| {
            self.planes.update(&cell.planes, |plane| plane.update(&cell.rows, |row| row.update(&cell.bytes, change)));
        });
    }
}

#[derive(Debug)]
enum Values<V> {
    Uniform(V),
    Mixed(RunTree<V>),
}

/// A value for each byte of a buffer. While all are equal it allocates nothing.
#[derive(Debug)]
pub(crate) struct ByteMap<V> {
    whole: Region,
    values: Values<V>,
}

impl<V: Clone + PartialEq> ByteMap<V> {
    pub fn new(bytes: usize, value: V) -> Self {
        Self { whole: Region::span(0..bytes), values: Values::Uniform(value) }
    }

    pub fn whole(&self) -> Region {
        self.whole
    }

    /// Whether all bytes have one value.
    pub fn is_uniform(&self) -> bool {
        matches!(self.values, Values::Uniform(_))
    }

    /// Whether every byte of `region` passes the test.
    #[inline]
    pub fn all(&self, region: &Region, test: impl Fn(&V) -> bool) -> bool {
        match &self.values {
            Values::Uniform(value) => test(value) || region.is_empty(),
            Values::Mixed(tree) => tree.all(region, test),
        }
    }

    /// Cuts `region` into disjoint pieces of one value each.
    #[inline]
    pub fn visit(&self, region: &Region, mut visit: impl FnMut(Region, &V)) {
        match &self.values {
            Values::Uniform(_) if region.is_empty() => {}
            Values::Uniform(value) => visit(*region, value),
            Values::Mixed(tree) => {
                let _ = tree.try_visit(region, |piece, value| {
                    visit(piece, value);
                    ControlFlow::Continue(())
                });
            }
        }
    }

    #[inline]
    pub fn set(&mut self, region: &Region, value: &V) {
        if !self.all(region, |old| old == value) {
            self.update(region, |old| old.clone_from(value));
        }
    }

    #[inline(never)]
    pub fn update(&mut self, region: &Region, change: impl Fn(&mut V)) {
        let mut tree = match &mut self.values {
            _ if region.is_empty() => return,
            Values::Uniform(value) if *region == self.whole => return change(value),
            Values::Uniform(value) => RunTree::new(Layout::LINEAR, value.clone()),
            Values::Mixed(tree) => {
                RunTree { layout: tree.layout, planes: std::mem::replace(&mut tree.planes, Runs(BTreeMap::new())) }
            }
        };
        let layout = tree.layout.refined_for(region);
        if layout != tree.layout {
            let mut finer = RunTree::new(layout, tree.first().clone());
            let _ = tree.try_visit(&self.whole, |piece, value| {
                finer.update(&piece, &|old| old.clone_from(value));
                ControlFlow::Continue(())
            });
            tree = finer;
        }
        tree.update(region, &change);
        let first = tree.first();
        self.values = if tree.all(&self.whole, |value| value == first) {
            Values::Uniform(first.clone())
        } else {
            Values::Mixed(tree)
        };
    }
}
