//! `for` loops. A loop calls `next` until it gives `None`, or else counts the items and asks for each by its position.

use falx_ir::{Label, Op, Type, Value};

use super::control::Cell;
use super::{Escape, Id, Operand, Overload, Shape, Stop, Traced, Tracer};

/// How to loop over a value of some type.
#[derive(Debug)]
pub struct Iteration {
    pub(crate) into_iterator: Overload,
    pub(crate) steps: Steps,
}

/// The methods by which a loop gets its items.
#[derive(Debug)]
pub(crate) enum Steps {
    Next(Overload),
    Counted { has_items: Overload, last_position: Overload, at: Overload },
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
    /// The counter of a loop that goes by position, its value in this iteration, and its last value.
    counter: Option<(Cell, Value, Value)>,
}

/// What a loop goes over.
struct Source {
    /// An array, or a mutable reference to an iterator.
    items: Operand,
    /// The counter and its last value, if the loop goes by position.
    count: Option<(Cell, Value)>,
}

impl Tracer {
    fn source(&mut self, how: &Iteration, iterable: Operand, done: Label) -> Traced<Source> {
        let (items, count) = if let Shape::Array(_, len) = *self.types.shape(iterable.ty) {
            let has_items = self.b.constant(Type::Bool, (len > 0).into());
            self.b.exit_unless(has_items, done);
            (iterable, Some(self.b.size(len.wrapping_sub(1))))
        } else {
            let iterator = match how.into_iterator.only() {
                Some(function) => self.invoke(function, [iterable])?,
                None => iterable,
            };
            let iterator = self.variable(iterator).and_then(|it| self.reference(it, true))?;
            let ask = |t: &mut Self, overload: &Overload, method: &str| {
                t.invoke_method(overload, method, [iterator.clone()], Escape::None).and_then(|it| t.scalar(&it))
            };
            let mut count = None;
            if let Steps::Counted { has_items, last_position, .. } = &how.steps {
                let goes_on = ask(self, has_items, "has_items")?;
                self.b.exit_unless(goes_on, done);
                count = Some(ask(self, last_position, "last_position")?);
            }
            (iterator, count)
        };
        let zero = self.b.size(0);
        Ok(Source { items, count: count.map(|count| (self.cell(zero), count)) })
    }

    /// Opens a `for` loop. [`close_for`](Self::close_for) follows its body.
    #[track_caller]
    pub fn open_for(&mut self, how: Iteration, iterable: Id) -> For {
        let done = self.b.open_block();
        let source = self.attempt(|t| t.source(&how, t.get(iterable)?, done));
        self.b.open_loop(false);
        let mut counter = None;
        let item = self.step(|t| {
            let Source { items, count } = source.ok_or(Stop::Diverged)?;
            let (Steps::Next(method) | Steps::Counted { at: method, .. }) = &how.steps;
            let Some((cell, last)) = count else {
                let item = t.invoke_method(method, "next", [items], Escape::Exit(done))?;
                return t.open_option(item).and_then(|(_, item)| t.snapshot(item));
            };
            let position = cell.get(t);
            counter = Some((cell, position, last));
            if t.types.target(items.ty).is_none() {
                let element = t.elements(items)?.at(t, position);
                return t.snapshot(element);
            }
            let position = t.usize(position);
            t.invoke_method(method, "at", [items, position], Escape::None)
        });
        For { item, done, next: self.b.open_block(), counter }
    }

    /// Closes a `for` loop.
    pub fn close_for(&mut self, open: For) {
        self.b.close();
        if let Some((cell, position, last)) = open.counter {
            let is_last = self.b.op(Op::Eq, &[position, last]);
            self.b.exit_if(is_last, open.done);
            let next = self.b.op_with(Op::Add, position, 1);
            cell.set(self, next);
        }
        self.b.close();
        self.b.close();
    }
}
