//! The shuffles and votes of a sub-group, which is one bundle with all its lanes active.

use super::Vectorizer;
use crate::code::{Kind, Value};
use crate::kernel::{self, Shape};
use falx_ir::{self as ir, Type};

impl Vectorizer<'_> {
    pub(super) fn shuffle(&mut self, value: ir::Value, source: ir::Value, result: ir::Value) -> Value {
        if self.shapes.value(value) == Shape::UNIFORM {
            return self.held(value);
        }
        let (value, sources) = (self.vector(value), self.vector(source));
        if let Some(lane) = self.b.code.bits(sources).filter(|_| !self.is_vector(result)) {
            return self.b.lane(value, lane as usize % self.b.code.lanes);
        }
        let sources = self.as_constant(sources).unwrap_or(sources);
        let shuffled = self.b.pure(Kind::Permute, Type::I32, true, &[value, sources]);
        if self.is_vector(result) { shuffled } else { self.b.lane(shuffled, 0) }
    }

    /// `kind` is `Any` or `Ballot`.
    pub(super) fn vote(&mut self, kind: kernel::Kind, condition: ir::Value) -> Value {
        let votes = self.vector(condition);
        if kind == kernel::Kind::Any { self.b.any(votes) } else { self.b.pure(Kind::Bits, Type::I32, false, &[votes]) }
    }
}
