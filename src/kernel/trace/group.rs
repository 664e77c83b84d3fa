//! Work-group and sub-group operations, built on the IR's shuffles and votes.

use falx_ir::{Builtin, Memory, Op, Scope, Type, Value};

use super::tracer::Leaves;
use super::{Address, Describe, Function, Operand, Packed, Traced, Tracer, Ty};

/// An implementation of [`Combine`](crate::Combine), with its types erased.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Combiner {
    pub ty: Describe,
    pub identity: fn() -> Packed,
    pub function: &'static Function,
}

impl Combiner {
    pub fn identity(self, t: &mut Tracer) -> Traced {
        let ty = (self.ty)(&mut t.types);
        t.known(ty, (self.identity)())
    }

    /// Puts the combination of `a` and `b` in `place`.
    pub fn combine_into(self, t: &mut Tracer, place: &Operand, a: Operand, b: Operand) -> Traced<()> {
        let args = [t.snapshot(a)?, t.snapshot(b)?];
        let both = t.invoke(self.function, args)?;
        t.assign(place, both)
    }
}

impl Tracer {
    /// Reads a built-in, as an `I64`.
    pub(crate) fn builtin(&mut self, builtin: Builtin) -> Value {
        let value = self.b.builtin(builtin);
        self.b.resize(value, false, Type::I64)
    }

    /// The work-item's index among the members of `scope`, and their number.
    pub(crate) fn rank(&mut self, scope: Scope) -> (Value, Value) {
        match scope {
            Scope::Group => self.b.local_index_and_size(),
            Scope::SubGroup if self.has_fixed_sub_groups => {
                (self.builtin(Builtin::Lane), self.builtin(Builtin::SubGroupSize))
            }
            Scope::SubGroup => (self.builtin(Builtin::Lane), self.b.sub_group_size()),
        }
    }

    /// Returns the `value` of the member numbered `source`, which must exist.
    pub(crate) fn shuffle(&mut self, scope: Scope, value: Operand, source: Value) -> Traced {
        let ty = value.ty;
        if self.types.layout(ty).has_references {
            return self.refuse("a reference is passed between work-items; pass an index, or the value itself");
        }
        if self.types.scalar(ty).is_some() {
            let mine = self.scalar(&value)?;
            return Ok(Operand::value(ty, self.b.shuffle(scope, mine, source)));
        }
        let (from, to) = (self.address(value, false)?, self.allocate(ty));
        self.each_part(ty, &[&from, &to], &mut |t, part, at| {
            let theirs = t.shuffle(scope, Operand::place(part, at[0].clone()), source)?;
            t.store(part, &at[1], theirs)
        })?;
        self.consume(Operand::place(ty, to))
    }

    /// Whether any member's `vote` is true.
    pub(crate) fn any(&mut self, scope: Scope, vote: &Operand) -> Traced {
        let condition = self.scalar(vote)?;
        Ok(Operand::value(vote.ty, self.b.any(scope, condition)))
    }

    /// The sub-group's votes as a value of type `ty`, which is a struct of two `u64`s, the lower lanes first.
    pub(crate) fn ballot(&mut self, vote: &Operand, ty: Ty) -> Traced {
        let (condition, half) = (self.scalar(vote)?, self.types.of::<u64>());
        let [a, b, c, d] = self.b.ballot(condition);
        let halves = [self.b.join_words(a, b), self.b.join_words(c, d)];
        self.assemble(ty, halves.map(|bits| Operand::value(half, bits)))
    }

    /// The combination of the values of the members up to this one. The order is fixed, so every run agrees.
    pub(crate) fn scan(&mut self, scope: Scope, value: Operand, combiner: Combiner) -> Traced {
        let (index, size) = self.rank(scope);
        // Sub-groups may differ in size. Emulated ones are faster if they all run the same number of iterations.
        let widest = if scope == Scope::Group { size } else { self.builtin(Builtin::MaxSubGroupSize) };
        let (total, one) = (self.variable(value)?, self.b.size(1));
        self.advance((one, widest), true, |t, distance| {
            let (has_partner, partner) = (t.b.op(Op::ULe, &[distance, index]), t.b.op(Op::Sub, &[index, distance]));
            let source = t.b.op(Op::Select, &[has_partner, partner, index]);
            let earlier = t.shuffle(scope, total.clone(), source)?;
            t.when(has_partner, |t| combiner.combine_into(t, &total, earlier, total.clone()))?;
            Ok(t.b.op_with(Op::Shl, distance, 1))
        })?;
        self.consume(total)
    }

    /// The combination of the values of all the members.
    pub(crate) fn reduce(&mut self, scope: Scope, value: Operand, combiner: Combiner) -> Traced {
        let (scanned, (_, size)) = (self.scan(scope, value, combiner)?, self.rank(scope));
        let last = self.b.op_with(Op::Sub, size, 1);
        self.shuffle(scope, scanned, last)
    }

    /// A mutable reference, of type `ty`, to new local memory.
    pub(crate) fn local(&mut self, ty: Ty) -> Traced {
        let Some(to) = self.types.target(ty) else { return self.mismatch("this local memory") };
        let base = self.b.kernel.add_memory(Memory::Local(self.types.data_type(to)));
        let address = Address { base, offset: self.b.size(0), extent: Leaves::new() };
        self.reference(Operand::place(to, address), true)
    }
}
