//! Reductions, across the work-items of a launch or within one work-item.

use std::marker::PhantomData;

use super::combine::Rounding;
use super::trace::{Accumulator, BLOCK, Combiner, LEVELS, Packed, Ty, Types};
use super::{Combine, DeviceType, Sum};

/// A kernel parameter that reduces values from all the work-items to one. Its argument is a view of one element.
///
/// The result includes that element's old value, unless the accessor is `no_init`. It depends on the device, the
/// range and the data alone, so every run gives the same bits. Floats are combined in blocks, so the error of a sum
/// grows only with the logarithm of its length.
///
/// ```
/// # use falx::prelude::*;
/// #[kernel]
/// fn least(it: Item, values: &[i32], result: &mut Reducer<i32, Min>) {
///     result.combine(values[it.index()]);
/// }
///
/// let result = Buffer::new(1);
/// Queue::new()?.parallel_for(3, least(&Buffer::from(vec![5, 3, 4]), result.write_only().no_init()))?;
/// assert_eq!(result.into_vec()?, [3]);
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Debug)]
pub struct Reducer<T, Op> {
    start: T,
    blocks: Blocks<T>,
    /// Takes the values in place of `blocks` if they are summed in `f32`.
    wide: Blocks<f32>,
    operation: PhantomData<Op>,
}

impl<T: Copy, Op: Combine<T>> Reducer<T, Op> {
    /// Makes a reducer that is private to one work-item, or one to pass to a kernel's `host` function.
    pub fn new(start: T) -> Self {
        Self { start, blocks: Blocks::after(start), wide: Blocks::after(0.0), operation: PhantomData }
    }

    /// Adds a value to the result. A work-item may do so any number of times.
    pub fn combine(&mut self, value: T) {
        match Op::__ROUNDING {
            Rounding::SumInF32 { widen, .. } => self.wide.add::<Sum>(widen(value)),
            _ => self.blocks.add::<Op>(value),
        }
    }

    /// The result so far of a reducer from [`new`](Self::new). On a kernel's parameter it covers only some of the
    /// values.
    pub fn total(&self) -> T {
        match Op::__ROUNDING {
            Rounding::SumInF32 { widen, narrow, .. } => narrow(widen(self.start) + self.wide.total::<Sum>()),
            _ => self.blocks.total::<Op>(),
        }
    }

    /// The same as [`total`](Self::total).
    pub fn into_inner(self) -> T {
        self.total()
    }
}

impl Accumulator {
    pub fn of<T: DeviceType, O: Combine<T>>() -> Self {
        let (partials, conversions, most) = match O::__ROUNDING {
            Rounding::Exact => (Combiner::of::<T, O>(), None, 1),
            Rounding::IfFloat => (Combiner::of::<T, O>(), None, LEVELS),
            Rounding::SumInF32 { versions, .. } => (Combiner::of::<f32, Sum>(), Some(versions), LEVELS),
        };
        Self { element: Types::of::<T>, partials, conversions, most_levels: most as u64 }
    }
}

impl<T: DeviceType, Op: Combine<T>> DeviceType for Reducer<T, Op> {
    const __PACKED: usize = 0;

    fn __describe(types: &mut Types) -> Ty {
        Accumulator::of::<T, Op>().ty(types)
    }

    fn __pack(&self, _: &mut Packed) {}
}

#[falx_macros::library]
impl<T: Copy, Op: Combine<T>> ReducerMethods<T, Op> for Reducer<T, Op> {
    fn new(start: T) -> Reducer<T, Op> {
        native!(|t, args, _| Accumulator::of::<T, Op>().start_with(t, args[0].clone()), start)
    }

    fn combine(&mut self, value: T) {
        native!(
            |t, args, _| Accumulator::of::<T, Op>().add_value(t, &args[0], args[1].clone()).and_then(|()| t.nothing()),
            self,
            value
        )
    }

    fn total(&self) -> T {
        native!(|t, args, _| Accumulator::of::<T, Op>().value(t, &args[0]), self)
    }

    fn into_inner(self) -> T {
        self.total()
    }
}

/// The host version of an [`Accumulator`]. It groups values in the same way.
#[derive(Debug)]
struct Blocks<T> {
    levels: [Option<T>; LEVELS],
    count: u64,
}

impl<T: Copy> Blocks<T> {
    fn after(start: T) -> Self {
        Self { levels: std::array::from_fn(|level| (level == 0).then_some(start)), count: 0 }
    }

    fn add<Op: Combine<T>>(&mut self, mut value: T) {
        self.count += 1;
        for (level, held) in (1..).zip(&mut self.levels) {
            value = held.take().map_or(value, |earlier| Op::combine(earlier, value));
            if level == LEVELS as u32 || !self.count.is_multiple_of(BLOCK.pow(level)) {
                *held = Some(value);
                return;
            }
        }
    }

    fn total<Op: Combine<T>>(&self) -> T {
        let levels = self.levels.into_iter().flatten();
        levels.reduce(|later, earlier| Op::combine(earlier, later)).unwrap_or(Op::IDENTITY)
    }
}
