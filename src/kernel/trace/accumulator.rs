//! Combines many values in blocks, so that the rounding error grows with the logarithm of their number.
//!
//! An accumulator has several levels. Values go into level 0. After [`BLOCK`] of them, that level goes into level 1 and
//! starts again, and so on upwards. A compensated sum would serve only addition, and `fast_math` would optimise it away.

use falx_spirv_codegen::ir::{Op, Type, Value};

use super::types::Record;
use super::{Combiner, Describe, Function, Operand, Shape, Traced, Tracer, Ty, Types};
use crate::kernel::combine::Rounding;
use crate::kernel::reducer::{BLOCK, LEVELS};
use crate::kernel::{Combine, DeviceType, Sum};

/// The levels of one accumulator take at most this much private memory, unless it has only one.
const MOST_BYTES: u64 = 1024;

/// How the values of a [`Reducer`](crate::Reducer) are gathered, with its types erased.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Accumulator {
    /// The type of the values, and of the result.
    pub element: Describe,
    /// Combines partial results, whose type may be wider than that of the values.
    pub partials: Combiner,
    /// The functions that convert a value to a partial result, and back.
    conversions: Option<fn() -> [&'static Function; 2]>,
    /// The fewest and the most levels that it has if its operation rounds.
    levels: (u64, u64),
}

impl Accumulator {
    pub fn of<T: DeviceType, O: Combine<T>>() -> Self {
        let (partials, conversions, most) = match O::__ROUNDING {
            Rounding::Exact => (Combiner::of::<T, O>(), None, 1),
            Rounding::IfFloat => (Combiner::of::<T, O>(), None, LEVELS),
            Rounding::SumInF32 { twins, .. } => (Combiner::of::<f32, Sum>(), Some(twins), LEVELS),
        };
        Self { element: Types::of::<T>, partials, conversions, levels: (1, most as u64) }
    }

    /// The same with at most `most` levels, for a short run of partial results.
    pub fn shallow(self, most: u64) -> Self {
        Self { levels: (1, self.levels.1.min(most)), ..self }
    }

    /// The same, in blocks however large its type is.
    pub fn always_in_blocks(self) -> Self {
        Self { levels: (self.levels.1.min(2), self.levels.1), ..self }
    }

    pub fn levels(self, types: &mut Types) -> u64 {
        let partial = (self.partials.ty)(types);
        let fit = MOST_BYTES / types.layout(partial).bytes.max(1);
        if types.has_floats(partial) { fit.clamp(self.levels.0, self.levels.1) } else { 1 }
    }

    /// The type of its state: a partial result for each level, and how many values have been counted.
    pub fn ty(self, types: &mut Types) -> Ty {
        let levels = Shape::Array((self.partials.ty)(types), self.levels(types));
        let fields = [("levels", types.intern(levels)), ("count", types.of::<u32>())];
        types.record(Record::Struct("Reducer"), fields)
    }

    /// A new variable that has gathered nothing.
    pub fn start(self, t: &mut Tracer) -> Traced {
        let ty = self.ty(&mut t.types);
        let state = Operand::place(ty, t.allocate(ty));
        self.clear(t, &state).map(|()| state)
    }

    /// A new accumulator that holds `value`, as a temporary.
    pub fn start_with(self, t: &mut Tracer, value: Operand) -> Traced {
        let (state, partial) = (self.start(t)?, self.widen(t, value)?);
        let first = level_of(t, &state, 0)?;
        t.assign(&first, partial)?;
        t.consume(state)
    }

    pub fn clear(self, t: &mut Tracer, state: &Operand) -> Traced<()> {
        (0..self.levels(&mut t.types)).try_for_each(|level| self.clear_level(t, state, level))?;
        let zero = t.b.constant(Type::I32, 0);
        set_count(t, state, zero)
    }

    fn clear_level(self, t: &mut Tracer, state: &Operand, level: u64) -> Traced<()> {
        let (place, identity) = (level_of(t, state, level)?, self.partials.identity(t)?);
        t.assign(&place, identity)
    }

    /// A value as a partial result.
    pub fn widen(self, t: &mut Tracer, value: Operand) -> Traced {
        self.convert(t, value, 0)
    }

    /// A partial result as a value.
    pub fn narrow(self, t: &mut Tracer, partial: Operand) -> Traced {
        self.convert(t, partial, 1)
    }

    fn convert(self, t: &mut Tracer, from: Operand, direction: usize) -> Traced {
        let Some(twins) = self.conversions else { return Ok(from) };
        let from = t.snapshot(from)?;
        t.invoke(twins()[direction], [from])
    }

    /// Adds one of the kernel's values. Outside the kernel's loops it needs no counting: few values come that way, and
    /// the entry point's own loop empties the accumulator after each block of indices.
    pub fn add_value(self, t: &mut Tracer, state: &Operand, value: Operand) -> Traced<()> {
        let partial = self.widen(t, value)?;
        if t.b.loop_depth() > t.entry_loops { self.add(t, state, partial) } else { self.add_to(t, state, 0, partial) }
    }

    /// Adds a partial result, and passes each level that is then full up to the next.
    pub fn add(self, t: &mut Tracer, state: &Operand, partial: Operand) -> Traced<()> {
        self.add_to(t, state, 0, partial)?;
        if self.levels(&mut t.types) == 1 {
            return Ok(());
        }
        let count = t.field_named(state.clone(), "count").and_then(|count| t.scalar(&count))?;
        let count = t.b.op_with(Op::Add, count, 1);
        set_count(t, state, count)?;
        self.carry(t, state, 0, count)
    }

    fn add_to(self, t: &mut Tracer, state: &Operand, level: u64, partial: Operand) -> Traced<()> {
        let place = level_of(t, state, level)?;
        self.partials.combine_into(t, &place, place.clone(), partial)
    }

    fn carry(self, t: &mut Tracer, state: &Operand, level: u64, count: Value) -> Traced<()> {
        let above = level + 1;
        if above == self.levels(&mut t.types) {
            return Ok(());
        }
        // The count may wrap, since each capacity divides 2^32.
        let held = t.b.op_with(Op::And, count, BLOCK.pow(above as u32) - 1);
        let is_full = t.b.op_with(Op::Eq, held, 0);
        t.when(is_full, |t| {
            let block = level_of(t, state, level)?;
            self.add_to(t, state, above, block)?;
            self.clear_level(t, state, level)?;
            self.carry(t, state, above, count)
        })
    }

    /// The partial result of all that it has gathered.
    pub fn total(self, t: &mut Tracer, state: &Operand) -> Traced {
        let top = self.levels(&mut t.types) - 1;
        let total = level_of(t, state, top)?;
        if top == 0 {
            return Ok(total);
        }
        let total = t.variable(total)?;
        for level in (0..top).rev() {
            let block = level_of(t, state, level)?;
            self.partials.combine_into(t, &total, total.clone(), block)?;
        }
        Ok(total)
    }

    /// The same, as a value.
    pub fn value(self, t: &mut Tracer, state: &Operand) -> Traced {
        let total = self.total(t, state).and_then(|total| t.snapshot(total))?;
        self.narrow(t, total)
    }
}

fn level_of(t: &mut Tracer, state: &Operand, level: u64) -> Traced {
    t.field_named(state.clone(), "levels").and_then(|levels| t.part(levels, level as usize))
}

fn set_count(t: &mut Tracer, state: &Operand, count: Value) -> Traced<()> {
    let place = t.field_named(state.clone(), "count")?;
    t.assign(&place, Operand::value(place.ty, count))
}
