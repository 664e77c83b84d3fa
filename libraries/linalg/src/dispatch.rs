//! Submits the kernels of a product.

use falx::{Accessor, Buffer, Closure, Element, Event, Queue, Result};

use crate::Real;
use crate::plan::Plan;
use crate::problem::Problem;
use crate::split::{finish, unchanged};
use crate::target::Target;
use crate::winners::winner;

/// Sets each element of `c` to `epilogue(sum, &old, [matrix, row, column])`. `c` is the problem's output, and is
/// `no_init` unless the epilogue reads the old value.
pub(crate) fn dispatch<T: Real, U: Element>(
    queue: &Queue,
    problem: Problem<'_, T, U>,
    c: Accessor<'_, U, 3>,
    epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
) -> Result<Event> {
    let (info, sizes) = (queue.device().info(), problem.sizes());
    let plan = match Plan::cached(Target::of(info), sizes) {
        Plan::Tiled(tiling, split) => Plan::Tiled(winner(info, sizes).unwrap_or(tiling), split),
        plan => plan,
    };
    follow(plan, queue, problem, c, epilogue)
}

/// Like [`dispatch`], with a plan that suits the problem's sizes.
pub(crate) fn follow<T: Real, U: Element>(
    plan: Plan,
    queue: &Queue,
    problem: Problem<'_, T, U>,
    c: Accessor<'_, U, 3>,
    epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
) -> Result<Event> {
    let (sums, parts) = match plan {
        Plan::Packed(blocking) => return blocking.launch(queue, problem, c, epilogue),
        Plan::Tensor(_, split) | Plan::Tiled(_, split) | Plan::Thin(_, split) => {
            if split.parts == 1 {
                return launch_in_parts(plan, queue, problem, c, epilogue);
            }
            let sums = Buffer::<T::Sum, 3>::new([problem.batch * split.parts, problem.m, problem.n]);
            launch_in_parts(plan, queue, problem.with_output(sums.view()), sums.read_write().no_init(), unchanged())?;
            (sums, split.parts)
        }
        Plan::Direct(spread) => spread.partial_sums(queue, problem)?,
        Plan::Zeros => (Buffer::new([0, problem.m, problem.n]), 0),
    };
    finish(queue, parts, sums.view(), c, epilogue)
}

/// Launches the kernel of a plan that has a split. It stores each part of a sum by itself.
fn launch_in_parts<T: Real, U: Element>(
    plan: Plan,
    queue: &Queue,
    problem: Problem<'_, T, U>,
    c: Accessor<'_, U, 3>,
    epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
) -> Result<Event> {
    match plan {
        Plan::Tensor(block, split) => block.launch(queue, problem, split, c, epilogue),
        Plan::Tiled(tiling, split) => tiling.launch(queue, problem, split, c, epilogue),
        Plan::Thin(teams, split) => teams.launch(queue, problem, split, c, epilogue),
        _ => unreachable!("{plan:?} has no split"),
    }
}
