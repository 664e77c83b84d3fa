//! Builds the IR of a syntax tree, through the tracer.

use falx_ir::Op;

use super::ast::{Ast, Node, Number, Parameter, Role, Step};
use crate::kernel::Item;
use crate::kernel::trace::{Operand, Shape, Traced, Tracer, Ty};

impl Ast {
    /// The types of the parameters, starting with the work-item.
    pub fn parameter_types(&self, t: &mut Tracer) -> Vec<Ty> {
        let item = t.types.of::<Item>();
        let of = |&Parameter { ty, role, .. }: &Parameter| {
            let element = ty.describe()(&mut t.types);
            let to = match role {
                Role::Scalar => return element,
                Role::Input | Role::Output => t.types.intern(Shape::Slice(element)),
                Role::Reducer(reduction) => ty.reducer(reduction).0(&mut t.types),
            };
            t.types.intern(Shape::Reference { to, mutable: role != Role::Input })
        };
        [item].into_iter().chain(self.parameters.iter().map(of)).collect()
    }

    pub fn trace(&self, t: &mut Tracer, mut arguments: Vec<Operand>) -> Traced<()> {
        let mut lowering = Lowering { item: arguments.remove(0), operands: vec![None; self.numbers] };
        for (parameter, argument) in self.parameters.iter().zip(arguments) {
            lowering.operands[parameter.number] = Some(t.snapshot(argument)?);
        }
        lowering.nodes(t, &self.body)
    }
}

struct Lowering {
    item: Operand,
    operands: Vec<Option<Operand>>,
}

impl Lowering {
    fn get(&self, number: Number) -> Operand {
        self.operands[number].clone().expect("a builder lets only what is visible be used")
    }

    fn nodes(&mut self, t: &mut Tracer, nodes: &[Node]) -> Traced<()> {
        for node in nodes {
            t.b.at(node.line);
            self.operands[node.number] = Some(self.node(t, node)?);
        }
        Ok(())
    }

    fn element(&self, t: &mut Tracer, slice: Number, index: Number) -> Traced {
        let (elements, index) = (t.elements(self.get(slice))?, t.scalar(&self.get(index))?);
        let index = t.below(index, elements.len);
        Ok(elements.at(t, index))
    }

    /// A step that has no result returns an arbitrary operand, which nothing uses.
    fn node(&mut self, t: &mut Tracer, node: &Node) -> Traced {
        match node.step {
            Step::Constant(ty, bits) => {
                let ty = ty.describe()(&mut t.types);
                let (scalar, _) = t.types.scalar(ty).expect("each type is a scalar");
                Ok(Operand::value(ty, t.b.constant(scalar, bits)))
            }
            Step::Index => t.field_named(self.item.clone(), "index").and_then(|it| t.snapshot(it)),
            Step::Len(slice) => t.elements(self.get(slice)).map(|elements| t.usize(elements.len)),
            Step::Load { slice, index } => self.element(t, slice, index).and_then(|it| t.snapshot(it)),
            Step::Store { slice, index, value } => {
                self.element(t, slice, index).and_then(|place| t.assign(&place, self.get(value)).map(|()| place))
            }
            Step::Unary(op, a) => op.trace(t, self.get(a)),
            Step::Binary(op, operands) => op.trace(t, operands.map(|it| self.get(it))),
            Step::MulAdd(operands) => t.apply([Op::Fma; 2], &operands.map(|it| self.get(it)), self.get(operands[0]).ty),
            Step::Select(operands) => {
                t.apply([Op::Select; 2], &operands.map(|it| self.get(it)), self.get(operands[1]).ty)
            }
            Step::Cast(value, ty) => {
                let ty = ty.describe()(&mut t.types);
                t.convert(self.get(value), ty)
            }
            Step::Variable(first) => t.variable(self.get(first)),
            Step::Get(variable) => t.snapshot(self.get(variable)),
            Step::Set { variable, value } => t.assign(&self.get(variable), self.get(value)).map(|()| self.get(value)),
            Step::Combine { total, how: (ty, reduction), value } => {
                let line = t.b.line();
                ty.reducer(reduction).1.add_value(t, &self.get(total), self.get(value))?;
                t.b.at(line);
                Ok(self.get(total))
            }
            Step::When(condition, ref body) => {
                let holds = t.scalar(&self.get(condition))?;
                t.when(holds, |t| self.nodes(t, body)).map(|()| self.get(condition))
            }
            Step::Repeat([start, end], ref body) => {
                let ends = (t.scalar(&self.get(start))?, t.scalar(&self.get(end))?);
                let iteration = |t: &mut Tracer, counter| {
                    self.operands[node.number] = Some(t.usize(counter));
                    self.nodes(t, body).map(|()| t.b.op_with(Op::Add, counter, 1))
                };
                t.advance(ends, false, iteration).map(|()| self.get(end))
            }
        }
    }
}
