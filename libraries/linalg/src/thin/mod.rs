//! Products on a GPU with few rows or few columns, such as those with a vector.

mod kernel;
mod teams;

use falx::{Accessor, Closure, Element, Event, Local, NdRange, Queue, Result, specialize};

use self::kernel::{Form, multiply_thin};
pub(crate) use self::teams::{MOST_ROWS, Teams};
use crate::Real;
use crate::problem::Problem;
use crate::split::Split;

impl Teams {
    pub fn launch<T: Real, U: Element>(
        self,
        queue: &Queue,
        problem: Problem<'_, T, U>,
        split: Split,
        c: Accessor<'_, U, 3>,
        epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
    ) -> Result<Event> {
        let (Problem { a, b, batch, n, k, .. }, is_swapped) = problem.with_fewest_rows();
        let form = specialize(Form {
            teams: self,
            are_contiguous: [!a.is_transposed, b.is_transposed],
            has_whole_teams: !b.is_transposed && n.is_multiple_of(self.columns),
            has_whole_runs: k.is_multiple_of(self.run),
            is_swapped,
            is_single: batch * split.parts == 1,
        })
        .unlimited();
        let items = self.teams * self.lanes;
        let range = NdRange::new([batch * split.parts, n.div_ceil(self.teams * self.columns) * items], [1, items]);
        let shared = Local::new(self.shared());
        queue.parallel_for(range, multiply_thin::<T, T::Sum, U, _>(form, split, [a.view, b.view], shared, c, epilogue))
    }
}
