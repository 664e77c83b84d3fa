//! The kernel of a pass. [`layout`](crate::layout) explains its terms.

use falx::{NdItem, device, kernel};
use num_complex::Complex;

use crate::butterfly::{Points, times, transform, twiddle, zeros};
use crate::layout::{Butterfly, Layout};
use crate::line::{Line, Source, Target, Unpacking};
use crate::roots::Real;
use crate::spectrum::unpack;

#[kernel]
pub(crate) fn fft_pass<T: Real>(
    it: NdItem,
    layout: Layout,
    batches: usize,
    twiddles: &[T],
    source: Source<'_, T>,
    target: Target<'_, T>,
    tile: &mut [T],
) {
    let extents = Line::extents(layout.placement, batches, source.data.shape()[1]);
    let mut group = WorkGroup { it, layout, extents, twiddles, source, target, tile };
    // A loop over the stages would be too long to unroll, and its radices would then not be constants.
    group.run_stage(0);
    group.run_stage(1);
    group.run_stage(2);
    group.run_stage(3);
    group.unpack_spectra();
}

#[device]
struct WorkGroup<'a, 's, 't, T: Real> {
    it: NdItem,
    layout: Layout,
    extents: Line,
    twiddles: &'a [T],
    source: Source<'s, T>,
    target: Target<'t, T>,
    tile: &'a mut [T],
}

#[device]
impl<T: Real> WorkGroup<'_, '_, '_, T> {
    fn run_stage(&mut self, index: usize) {
        let (layout, stage) = (self.layout, self.layout.stages[index]);
        if index >= layout.stage_count {
            return;
        }
        if index > 0 {
            self.it.barrier();
        }
        // The work-items either all have tasks of their own, or are the lanes of one.
        let (local, width) = (self.it.local_index(), layout.line_lanes());
        let (slot, lane) = if layout.lanes > 1 { (0, local) } else { (local, 0) };
        let (slots, tasks) = (layout.group_size / layout.lanes, layout.tasks(stage));
        for round in 0..tasks.div_ceil(slots) {
            let task = round * slots + slot;
            let butterfly = layout.butterfly(index, task, lane);
            let bundle = self.it.group_index() * (layout.lines / width) + butterfly.bundle;
            let line = Line::of_bundle(bundle, butterfly.lane, self.extents, Line::steps(layout.placement, width));
            if (task < tasks) & (butterfly.later < stage.later) & line.is_within(self.extents) {
                self.run_butterfly(index, line, butterfly);
            }
        }
    }

    fn run_butterfly(&mut self, index: usize, line: Line, butterfly: Butterfly) {
        let (Layout { placement, tile_parts, .. }, stage) = (self.layout, self.layout.stages[index]);
        let mut points = zeros::<T>();
        #[unroll]
        for k in 0..stage.radix {
            let at = butterfly.place + k * stage.pitch;
            points[k] = if index == 0 {
                line.read(placement, &self.source, butterfly.later + k * stage.later)
            } else {
                tile_parts.get(self.tile, at)
            };
        }
        if index == 0 && placement.earlier > 1 {
            self.join(&mut points, line, butterfly);
        }
        transform(&mut points, stage.radix);
        if stage.later > 1 {
            twiddle(&mut points, stage.radix, |row| self.factor(stage.twiddles + row * stage.later + butterfly.later));
        }
        #[unroll]
        for k in 0..stage.radix {
            let at = butterfly.place + k * stage.pitch;
            if index + 1 < self.layout.stage_count || self.target.spectra.is_some() {
                tile_parts.set(self.tile, at, points[k]);
            } else {
                line.write(placement, &mut self.target, butterfly.earlier + k * stage.earlier, points[k]);
            }
        }
    }

    /// Finishes the transforms of real rows, from their packed transforms in the tile.
    fn unpack_spectra(&mut self) {
        let Some(Unpacking { roots, nyquist }) = &mut self.target.spectra else { return };
        self.it.barrier();
        let Layout { lines, group_size, tile_parts, placement, .. } = self.layout;
        let (half, scale) = (placement.points, self.target.scales[0]);
        let pairs = half / 2 + 1;
        #[unroll]
        for round in 0..(lines * pairs).div_ceil(group_size) {
            let task = round * group_size + self.it.local_index();
            let (line, k) = (task / pairs, task % pairs);
            let row = self.it.group_index() * lines + line;
            if (task < lines * pairs) & (row < self.extents.batch) {
                let packed = [k, (half - k) % half].map(|k| {
                    let value = tile_parts.get(self.tile, self.layout.place_of_result(line, k));
                    Complex { re: value.re * scale, im: value.im * scale }
                });
                unpack([row, k], packed, roots, self.target.data, nyquist);
            }
        }
    }

    fn factor(&self, index: usize) -> Complex<T> {
        self.layout.twiddle_parts.get(self.twiddles, index)
    }

    /// Applies the twiddle factors that come between the earlier passes and this one. Each is the product of one for
    /// the butterfly and one for the point within it, so that the table is far shorter than the transform.
    fn join(&self, points: &mut Points<T>, line: Line, butterfly: Butterfly) {
        let (stage, earlier) = (self.layout.stages[0], self.layout.placement.earlier);
        let first = self.layout.joining_twiddles + line.within;
        twiddle(points, stage.radix, |row| self.factor(first + (stage.later + row) * earlier));
        if stage.later > 1 {
            let shared = self.factor(first + butterfly.later * earlier);
            #[unroll]
            for k in 0..stage.radix {
                points[k] = times(points[k], shared);
            }
        }
    }
}
