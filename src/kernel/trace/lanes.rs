//! Short vectors, whose operators work lane by lane.

use falx_ir::Op;

use super::types::Record;
use super::{Binary, Operand, Remainder, Shape, Traced, Tracer, Ty, Unary};

impl Tracer {
    /// Whether the operand is a vector behind any number of references.
    pub(super) fn is_vector(&self, operand: &Operand) -> bool {
        self.types.lanes(self.types.innermost(operand.ty)).is_some()
    }

    /// The value of one lane of a vector. Any other operand is the same in every lane.
    pub(crate) fn lane(&mut self, operand: &Operand, position: usize) -> Traced {
        let mut operand = self.peeled(operand.clone())?;
        if self.is_vector(&operand) {
            operand = self.part(operand, position)?;
        }
        self.snapshot(operand)
    }

    /// Like [`assemble`](Self::assemble). The padding of a vector repeats its last lane.
    pub(crate) fn assemble_padded(&mut self, ty: Ty, mut parts: Vec<Operand>) -> Traced {
        if let (Shape::Record(_, fields), Some(last)) = (self.types.shape(ty), parts.last().cloned()) {
            parts.resize(fields.len(), last);
        }
        self.assemble(ty, parts)
    }

    /// Makes a vector of type `ty`, each lane of which `compute` finds from that lane of all the operands.
    pub(crate) fn each_lane(
        &mut self,
        ty: Ty,
        operands: &[Operand],
        mut compute: impl FnMut(&mut Self, Vec<Operand>) -> Traced,
    ) -> Traced {
        let Some(count) = self.types.lanes(ty) else { return self.mismatch("this vector") };
        let mut results = Vec::new();
        for position in 0..count {
            let lanes = operands.iter().map(|operand| self.lane(operand, position)).collect::<Traced<_>>()?;
            results.push(compute(self, lanes)?);
        }
        self.assemble_padded(ty, results)
    }

    pub(super) fn vector_unary(&mut self, op: Unary, a: Operand) -> Traced {
        self.each_lane(self.types.innermost(a.ty), &[a], |t, lanes| t.primitive_unary(op, lanes[0].clone()))
    }

    /// `a op b`, where at least one is a vector. The result has the type of the first that is.
    pub(super) fn vector_binary(&mut self, op: Binary, a: Operand, b: &Operand) -> Traced {
        let ty = self.types.innermost(if self.is_vector(&a) { a.ty } else { b.ty });
        let &Shape::Record(Record::Vector { remainder, .. }, _) = self.types.shape(ty) else {
            return self.mismatch("this operand");
        };
        self.each_lane(ty, &[a, b.clone()], |t, lanes| match (op, remainder) {
            (Binary::Rem, Remainder::Floored { through_integer }) => {
                let (a, b) = (t.scalar(&lanes[0])?, t.scalar(&lanes[1])?);
                let quotient = t.b.op(Op::FDiv, &[a, b]);
                let mut whole = t.b.op(Op::Floor, &[quotient]);
                if through_integer {
                    whole = t.b.op_with(Op::FAdd, whole, 0);
                }
                let multiple = t.b.op(Op::FMul, &[whole, b]);
                Ok(Operand::value(lanes[0].ty, t.b.op(Op::FSub, &[a, multiple])))
            }
            _ => t.primitive(op, lanes[0].clone(), &lanes[1]),
        })
    }
}
