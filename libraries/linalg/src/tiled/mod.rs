//! Products on a GPU, in tiles that pass through local memory and add up in registers.

mod kernel;
mod tiling;

use falx::{Accessor, Closure, Element, Event, Local, NdRange, Queue, Result, specialize};

use self::kernel::{Form, QUAD, multiply_tiles};
pub(crate) use self::tiling::Tiling;
use crate::Real;
use crate::problem::Problem;
use crate::split::Split;

impl Tiling {
    pub fn launch<T: Real, U: Element>(
        self,
        queue: &Queue,
        Problem { a, b, batch, m, n, .. }: Problem<'_, T, U>,
        split: Split,
        c: Accessor<'_, U, 3>,
        epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
    ) -> Result<Event> {
        let form = specialize(Form {
            tiling: self,
            are_contiguous: [!a.is_transposed, b.is_transposed],
            has_whole_quads: [a.is_transposed && m.is_multiple_of(QUAD), n.is_multiple_of(QUAD)],
        })
        .unlimited();
        let slabs = (Local::new(self.slabs(0)), Local::new(self.slabs(1)));
        let global = [batch * split.parts, m.div_ceil(self.tile[0]), n.div_ceil(self.tile[1]) * self.items()];
        let launch = multiply_tiles::<T, T::Sum, U, _>(form, split, [a.view, b.view], slabs, c, epilogue);
        queue.parallel_for(NdRange::new(global, [1, 1, self.items()]), launch)
    }
}
