//! `for` loops. Every iterator that a kernel may use has random access, so each item is computed from a counter.

use falx_ir::{Label, Op, Type, Value};

use super::control::Cell;
use super::index::Elements;
use super::{Cause, Comparison, Id, Operand, Shape, Stop, Traced, Tracer, Ty};

/// An iterator in the head of a `for` loop.
#[derive(Clone, Copy, Debug)]
pub struct IterId(usize);

/// An iterator. Its length is held as `has_items` and `last`, since an inclusive range may have 2^64 items.
#[derive(Clone, Debug)]
pub(super) struct Iter {
    has_items: Value,
    last: Value,
    items: Items,
}

/// How to make item `k`.
#[derive(Clone, Debug)]
enum Items {
    /// `start + k`. A half-open range keeps its `end`, so that its loop can simply count up to that.
    Range {
        ty: Ty,
        start: Value,
        end: Option<Value>,
    },
    Values(Elements),
    References(Elements, bool),
    /// Item `first + k * step` of `inner`, in wrapping arithmetic.
    Strided {
        inner: IterId,
        first: Value,
        step: Value,
    },
    Enumerate(IterId),
    Zip(IterId, IterId),
    Copied(IterId),
}

/// An open `for` loop.
#[derive(Clone, Copy, Debug)]
pub struct For {
    /// The item of this iteration.
    pub item: Id,
    /// Where `break` goes.
    pub done: Label,
    /// Where `continue` goes.
    pub next: Label,
    iteration: Option<Iteration>,
}

#[derive(Clone, Copy, Debug)]
struct Iteration {
    counter: Cell,
    count: Value,
    /// The counter's last value, for a loop that tests at its end.
    last: Option<Value>,
}

impl Tracer {
    #[track_caller]
    fn iterator(&mut self, make: impl FnOnce(&mut Self) -> Traced<Iter>) -> IterId {
        let Some(iter) = self.attempt(make) else { return IterId(usize::MAX) };
        self.iterators.push(iter);
        IterId(self.iterators.len() - 1)
    }

    fn iter(&self, id: IterId) -> Iter {
        self.iterators[id.0].clone()
    }

    /// `start..end`, `start..=end` or `start..`.
    #[track_caller]
    pub fn range(&mut self, start: Id, end: Option<Id>, inclusive: bool) -> IterId {
        self.iterator(|t| {
            let first = t.get(start)?;
            let (start, _, signed) = t.number(&first)?;
            let Some(end) = end.map(|id| t.scalar(&t.get(id)?)).transpose()? else {
                let items = Items::Range { ty: first.ty, start, end: None };
                return Ok(Iter { has_items: t.b.constant(Type::Bool, 1), last: t.b.size(u64::MAX), items });
            };
            let has_items =
                t.compare_scalars(if inclusive { Comparison::Le } else { Comparison::Lt }, signed, start, end);
            let span = t.b.op(Op::Sub, &[end, start]);
            let span = t.b.resize(span, false, Type::I64);
            let items = Items::Range { ty: first.ty, start, end: (!inclusive).then_some(end) };
            Ok(Iter { has_items, last: t.b.op_with(Op::Sub, span, u64::from(!inclusive)), items })
        })
    }

    /// Iterates over an array by value, or over a borrowed array or slice by reference. `borrow` is `Some(false)` for
    /// `iter()` and `Some(true)` for `iter_mut()`.
    #[track_caller]
    pub fn over(&mut self, sequence: Id, borrow: Option<bool>) -> IterId {
        self.iterator(|t| {
            let mut sequence = t.get(sequence)?;
            if let Some(mutable) = borrow {
                sequence = t.peeled(sequence).and_then(|place| t.reference(place, mutable))?;
            }
            let (shape, elements) = (t.types.shape(sequence.ty).clone(), t.elements(sequence)?);
            let (has_items, last) = (t.b.op_with(Op::Ne, elements.len, 0), t.b.op_with(Op::Sub, elements.len, 1));
            let items = match shape {
                Shape::Reference { mutable, .. } => Items::References(elements, mutable),
                _ => Items::Values(elements),
            };
            Ok(Iter { has_items, last, items })
        })
    }

    /// `inner.rev()`.
    #[track_caller]
    pub fn rev(&mut self, inner: IterId) -> IterId {
        self.iterator(|t| {
            let old = t.iter(inner);
            Ok(Iter { items: Items::Strided { inner, first: old.last, step: t.b.size(u64::MAX) }, ..old })
        })
    }

    /// `inner.step_by(step)`.
    #[track_caller]
    pub fn step_by(&mut self, inner: IterId, step: Id) -> IterId {
        self.iterator(|t| {
            let (old, step) = (t.iter(inner), t.scalar(&t.get(step)?)?);
            let moves = t.b.op_with(Op::Ne, step, 0);
            let step = t.check(Cause::Plain("called `step_by` with a step of zero"), moves, step, &[]);
            let items = Items::Strided { inner, first: t.b.size(0), step };
            Ok(Iter { last: t.b.op(Op::UDiv, &[old.last, step]), items, ..old })
        })
    }

    /// `inner.skip(count)`.
    #[track_caller]
    pub fn skip(&mut self, inner: IterId, count: Id) -> IterId {
        self.iterator(|t| {
            let (old, first) = (t.iter(inner), t.scalar(&t.get(count)?)?);
            let some_left = t.b.op(Op::ULe, &[first, old.last]);
            Ok(Iter {
                has_items: t.b.op(Op::And, &[old.has_items, some_left]),
                last: t.b.op(Op::Sub, &[old.last, first]),
                items: Items::Strided { inner, first, step: t.b.size(1) },
            })
        })
    }

    /// `inner.take(count)`.
    #[track_caller]
    pub fn take_first(&mut self, inner: IterId, count: Id) -> IterId {
        self.iterator(|t| {
            let count = t.scalar(&t.get(count)?)?;
            let (has_items, last) = (t.b.op_with(Op::Ne, count, 0), t.b.op_with(Op::Sub, count, 1));
            let items = Items::Strided { inner, first: t.b.size(0), step: t.b.size(1) };
            Ok(t.shorter(inner, Iter { has_items, last, items }))
        })
    }

    /// `a.zip(b)`.
    #[track_caller]
    pub fn zip(&mut self, a: IterId, b: IterId) -> IterId {
        self.iterator(|t| Ok(t.shorter(a, Iter { items: Items::Zip(a, b), ..t.iter(b) })))
    }

    /// `inner.enumerate()`.
    #[track_caller]
    pub fn enumerate(&mut self, inner: IterId) -> IterId {
        self.iterator(|t| Ok(Iter { items: Items::Enumerate(inner), ..t.iter(inner) }))
    }

    /// `inner.copied()`.
    #[track_caller]
    pub fn copied(&mut self, inner: IterId) -> IterId {
        self.iterator(|t| Ok(Iter { items: Items::Copied(inner), ..t.iter(inner) }))
    }

    /// Shortens `iter` to at most the length of `limit`.
    fn shorter(&mut self, limit: IterId, iter: Iter) -> Iter {
        let limit = self.iter(limit);
        let has_items = self.b.op(Op::And, &[limit.has_items, iter.has_items]);
        Iter { has_items, last: self.b.op(Op::UMin, &[limit.last, iter.last]), ..iter }
    }

    fn item(&mut self, iter: IterId, k: Value) -> Traced {
        let pair = |t: &mut Self, a: Operand, b: Operand| {
            let ty = t.types.tuple(&[a.ty, b.ty]);
            t.assemble(ty, [a, b])
        };
        match self.iter(iter).items {
            Items::Range { ty, start, .. } => {
                let k = self.b.resize(k, false, self.b.ty(start));
                Ok(Operand::value(ty, self.b.op(Op::Add, &[start, k])))
            }
            Items::Values(elements) => {
                let place = elements.at(self, k);
                self.snapshot(place)
            }
            Items::References(elements, mutable) => {
                let place = elements.at(self, k);
                self.reference(place, mutable)
            }
            Items::Strided { inner, first, step } => {
                let distance = self.b.op(Op::Mul, &[k, step]);
                let k = self.b.op(Op::Add, &[first, distance]);
                self.item(inner, k)
            }
            Items::Enumerate(inner) => {
                let (index, item) = (self.usize(k), self.item(inner, k)?);
                pair(self, index, item)
            }
            Items::Zip(a, b) => {
                let (a, b) = (self.item(a, k)?, self.item(b, k)?);
                pair(self, a, b)
            }
            Items::Copied(inner) => {
                let reference = self.item(inner, k)?;
                let place = self.follow(&reference)?;
                self.snapshot(place)
            }
        }
    }

    /// Opens a `for` loop. [`close_for`](Self::close_for) follows its body.
    #[track_caller]
    pub fn open_for(&mut self, id: IterId) -> For {
        let done = self.b.open_block();
        let start = self.attempt(|t| {
            let iter = t.iter(id);
            let first = match iter.items {
                Items::Range { start, end: Some(_), .. } => start,
                _ => {
                    t.b.exit_unless(iter.has_items, done);
                    t.b.size(0)
                }
            };
            Ok((iter, t.cell(first)))
        });
        self.b.open_loop(false);
        let started = self.attempt(|t| {
            let (iter, counter) = start.ok_or(Stop::Diverged)?;
            let count = counter.get(t);
            let Items::Range { ty, end: Some(end), .. } = iter.items else {
                return Ok((t.item(id, count)?, Iteration { counter, count, last: Some(iter.last) }));
            };
            let item = Operand::value(ty, count);
            let signed = t.number(&item)?.2;
            let goes_on = t.compare_scalars(Comparison::Lt, signed, count, end);
            t.b.exit_unless(goes_on, done);
            Ok((item, Iteration { counter, count, last: None }))
        });
        let (item, iteration) =
            started.map_or((Id::NONE, None), |(item, iteration)| (self.register(item), Some(iteration)));
        For { item, done, next: self.b.open_block(), iteration }
    }

    /// Closes a `for` loop.
    #[track_caller]
    pub fn close_for(&mut self, open: For) {
        self.b.close();
        if let Some(Iteration { counter, count, last }) = open.iteration {
            self.attempt(|t| {
                if let Some(last) = last {
                    let is_last = t.b.op(Op::Eq, &[count, last]);
                    t.b.exit_if(is_last, open.done);
                }
                let next = t.b.op_with(Op::Add, count, 1);
                counter.set(t, next);
                Ok(())
            });
        }
        self.b.close();
        self.b.close();
    }
}
