//! Combines many values in blocks, so that the rounding error grows with the logarithm of their number.
//!
//! An accumulator has several levels. Values go into level 0. After [`BLOCK`] of them, level 0 is added to level 1 and
//! starts again, and so on upwards. A compensated sum would work only for addition, and `fast_math` would remove it.

use falx_ir::{Op, Type, Value};

use super::types::Record;
use super::{Combiner, Describe, Function, Operand, Shape, Traced, Tracer, Ty, Types};

/// How many values, or blocks of a lower level, make one block.
pub(crate) const BLOCK: u64 = 32;
/// With this many levels, the top one is full only after 2^35 values.
pub(crate) const LEVELS: usize = 7;

/// The levels of one accumulator take at most this much private memory, unless it has only two.
const MOST_BYTES: u64 = 4096;
/// An accumulator with few levels has longer blocks, so that its top level is full after no fewer than 2^24 values.
const CAPACITY_BITS: u64 = 24;
/// For a type with at most this many scalars, the levels are unrolled so that they can live in registers. For a larger
/// type they are handled in a loop, which keeps the code short.
const UNROLLED_LEAVES: u64 = 4;

/// How a [`Reducer`](crate::Reducer) combines its values, with its types erased.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Accumulator {
    /// The type of the values, and of the result.
    pub element: Describe,
    /// Combines partial results, whose type may be wider than that of the values.
    pub partials: Combiner,
    /// The functions that convert a value to a partial result, and back.
    pub conversions: Option<fn() -> [&'static Function; 2]>,
    /// The most levels that it may have.
    pub most_levels: u64,
}

impl Accumulator {
    /// An accumulator for the totals of this one's blocks, with at most `most` levels.
    pub fn above(self, types: &mut Types, most: u64) -> Self {
        Self { most_levels: most.min(self.levels(types) - 1), ..self }
    }

    pub fn levels(self, types: &mut Types) -> u64 {
        self.levels_that_fit(types).min(self.most_levels)
    }

    fn levels_that_fit(self, types: &mut Types) -> u64 {
        let partial = (self.partials.ty)(types);
        let fit = MOST_BYTES / types.layout(partial).bytes.max(1);
        if types.has_floats(partial) { fit.clamp(2, LEVELS as u64) } else { 1 }
    }

    /// Runs `body` for each of `0..count`.
    fn each_level(
        self,
        t: &mut Tracer,
        count: u64,
        mut body: impl FnMut(&mut Tracer, Value) -> Traced<()>,
    ) -> Traced<()> {
        let partial = (self.partials.ty)(&mut t.types);
        if count > 1 && t.types.layout(partial).leaves > UNROLLED_LEAVES {
            let count = t.b.size(count);
            return t.count_to(count, true, body);
        }
        (0..count).try_for_each(|level| {
            let level = t.b.size(level);
            body(t, level)
        })
    }

    /// The type of the state: a partial result for each level, and a count of the values.
    pub fn ty(self, types: &mut Types) -> Ty {
        let levels = Shape::Array((self.partials.ty)(types), self.levels(types));
        let fields = [("levels", types.intern(levels)), ("count", types.of::<u32>())];
        types.record(Record::Struct("Reducer"), fields)
    }

    /// Makes a variable that holds an empty accumulator.
    pub fn start(self, t: &mut Tracer) -> Traced {
        let ty = self.ty(&mut t.types);
        let state = Operand::place(ty, t.allocate(ty));
        if self.levels_that_fit(&mut t.types) > 1 {
            // Falx adds the upper levels and the variable in `total`, which together are as large as the state. So that
            // much does not count towards the user's limit on private memory.
            t.b.kernel.uncounted_private_bytes += t.types.layout(ty).bytes.next_multiple_of(8);
        }
        self.clear(t, &state).map(|()| state)
    }

    /// A new accumulator that holds `value`, as a temporary.
    pub fn start_with(self, t: &mut Tracer, value: Operand) -> Traced {
        let (state, partial) = (self.start(t)?, self.widen(t, value)?);
        let first = self.bottom(t, &state)?;
        t.assign(&first, partial)?;
        t.consume(state)
    }

    pub fn clear(self, t: &mut Tracer, state: &Operand) -> Traced<()> {
        let levels = self.levels(&mut t.types);
        self.each_level(t, levels, |t, level| self.level(t, state, level).and_then(|place| self.empty(t, &place)))?;
        let zero = t.b.constant(Type::I32, 0);
        set_count(t, state, zero)
    }

    fn empty(self, t: &mut Tracer, level: &Operand) -> Traced<()> {
        self.partials.identity(t).and_then(|identity| t.assign(level, identity))
    }

    fn level(self, t: &mut Tracer, state: &Operand, index: Value) -> Traced {
        let (partial, levels) = ((self.partials.ty)(&mut t.types), t.field_named(state.clone(), "levels")?);
        let first = t.address(levels, true)?;
        Ok(Operand::place(partial, t.nth(&first, partial, index)))
    }

    fn bottom(self, t: &mut Tracer, state: &Operand) -> Traced {
        let zero = t.b.size(0);
        self.level(t, state, zero)
    }

    /// Converts a value to a partial result.
    pub fn widen(self, t: &mut Tracer, value: Operand) -> Traced {
        self.convert(t, value, 0)
    }

    /// Converts a partial result to a value.
    pub fn narrow(self, t: &mut Tracer, partial: Operand) -> Traced {
        self.convert(t, partial, 1)
    }

    fn convert(self, t: &mut Tracer, from: Operand, direction: usize) -> Traced {
        let Some(versions) = self.conversions else { return Ok(from) };
        let from = t.snapshot(from)?;
        t.invoke(versions()[direction], [from])
    }

    /// Adds one of the kernel's values. A value from outside the kernel's own loops is not counted: there are few of
    /// those, and the entry point empties the accumulator after each block of indices.
    pub fn add_value(self, t: &mut Tracer, state: &Operand, value: Operand) -> Traced<()> {
        let partial = self.widen(t, value)?;
        if t.b.loop_depth() > t.entry_loops {
            self.add(t, state, partial)
        } else {
            self.add_uncounted(t, state, partial)
        }
    }

    /// Adds a partial result, and passes each level that is then full up to the next.
    pub fn add(self, t: &mut Tracer, state: &Operand, partial: Operand) -> Traced<()> {
        self.add_uncounted(t, state, partial)?;
        let levels = self.levels(&mut t.types);
        if levels == 1 {
            return Ok(());
        }
        let count = t.field_named(state.clone(), "count").and_then(|count| t.scalar(&count))?;
        let count = t.b.op_with(Op::Add, count, 1);
        set_count(t, state, count)?;

        // The count may wrap, since the capacity of each level divides 2^32.
        let bits = u64::from(BLOCK.ilog2()).max(CAPACITY_BITS / self.levels_that_fit(&mut t.types));
        let is_full = |t: &mut Tracer, level: Value| {
            let (level, block) = (t.b.resize(level, false, Type::I32), t.b.constant(Type::I32, 1 << bits));
            let shift = t.b.op_with(Op::Mul, level, bits);
            let capacity = t.b.op(Op::Shl, &[block, shift]);
            let mask = t.b.op_with(Op::Sub, capacity, 1);
            let held = t.b.op(Op::And, &[count, mask]);
            t.b.op_with(Op::Eq, held, 0)
        };
        let zero = t.b.size(0);
        let ends_a_block = is_full(t, zero);
        t.when(ends_a_block, |t| {
            self.each_level(t, levels - 1, |t, level| {
                let (is_full, next) = (is_full(t, level), t.b.offset(level, 1));
                t.when(is_full, |t| {
                    let (block, above) = (self.level(t, state, level)?, self.level(t, state, next)?);
                    self.partials.combine_into(t, &above, above.clone(), block.clone())?;
                    self.empty(t, &block)
                })
            })
        })
    }

    fn add_uncounted(self, t: &mut Tracer, state: &Operand, partial: Operand) -> Traced<()> {
        let place = self.bottom(t, state)?;
        self.partials.combine_into(t, &place, place.clone(), partial)
    }

    /// Combines all the levels into one partial result, from the bottom up.
    pub fn total(self, t: &mut Tracer, state: &Operand) -> Traced {
        let (levels, bottom) = (self.levels(&mut t.types), self.bottom(t, state)?);
        if levels == 1 {
            return Ok(bottom);
        }
        let total = t.variable(bottom)?;
        self.each_level(t, levels - 1, |t, below| {
            let level = t.b.offset(below, 1);
            let earlier = self.level(t, state, level)?;
            self.partials.combine_into(t, &total, earlier, total.clone())
        })?;
        Ok(total)
    }

    /// The [`total`](Self::total), converted to the type of the values.
    pub fn value(self, t: &mut Tracer, state: &Operand) -> Traced {
        let total = self.total(t, state).and_then(|total| t.snapshot(total))?;
        self.narrow(t, total)
    }
}

fn set_count(t: &mut Tracer, state: &Operand, count: Value) -> Traced<()> {
    let place = t.field_named(state.clone(), "count")?;
    t.assign(&place, Operand::value(place.ty, count))
}
