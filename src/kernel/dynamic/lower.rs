//! Traces a recipe, as a twin traces a function.

use falx_ir::Op;

use super::ast::{Ast, Node, Number, Parameter, Role, Step};
use super::{Binary, Type, Unary};
use crate::kernel::Item;
use crate::kernel::trace::{self, Operand, Shape, Traced, Tracer, Ty};

impl Ast {
    /// The work-item's comes first.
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

    fn assign(&self, t: &mut Tracer, place: Operand, value: Number) -> Traced {
        let address = t.address(place.clone(), true)?;
        t.store(place.ty, &address, self.get(value)).map(|()| place)
    }

    /// A step with no result gives anything.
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
                self.element(t, slice, index).and_then(|it| self.assign(t, it, value))
            }
            Step::Unary(op, a) => unary(t, op, &self.get(a)),
            Step::Binary(op, operands) => binary(t, op, operands.map(|it| self.get(it))),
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
            Step::Set { variable, value } => self.assign(t, self.get(variable), value),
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

fn unary(t: &mut Tracer, op: Unary, a: &Operand) -> Traced {
    let (value, ty, _) = t.number(a)?;
    let result = match op.on_floats().filter(|_| ty.is_float()) {
        Some(op) => t.b.op(op, &[value]),
        None if op == Unary::Not => t.b.op(Op::Not, &[value]),
        None => {
            let zero = t.b.constant(ty, 0);
            let negated = t.b.op(Op::Sub, &[zero, value]);
            if op == Unary::Neg { negated } else { t.b.op(Op::SMax, &[value, negated]) }
        }
    };
    Ok(Operand::value(a.ty, result))
}

fn binary(t: &mut Tracer, op: Binary, [a, b]: [Operand; 2]) -> Traced {
    let mut primitive = |op: trace::Binary| t.primitive(op, a.clone(), &b);
    // For a float, a signed integer, and any other.
    let [float, signed, unsigned] = match op {
        Binary::Add => return primitive(trace::Binary::Add),
        Binary::Sub => return primitive(trace::Binary::Sub),
        Binary::Mul => return primitive(trace::Binary::Mul),
        Binary::Div => return primitive(trace::Binary::Div),
        Binary::Rem => return primitive(trace::Binary::Rem),
        Binary::And => return primitive(trace::Binary::BitAnd),
        Binary::Or => return primitive(trace::Binary::BitOr),
        Binary::Xor => return primitive(trace::Binary::BitXor),
        Binary::Shl => return primitive(trace::Binary::Shl),
        Binary::Shr => return primitive(trace::Binary::Shr),
        Binary::Gt => return binary(t, Binary::Lt, [b, a]),
        Binary::Ge => return binary(t, Binary::Le, [b, a]),
        Binary::Min => [Op::FMin, Op::SMin, Op::UMin],
        Binary::Max => [Op::FMax, Op::SMax, Op::UMax],
        Binary::Powf => [Op::Pow; 3],
        Binary::Atan2 => [Op::Atan2; 3],
        Binary::Eq => [Op::FEq, Op::Eq, Op::Eq],
        Binary::Ne => [Op::FNe, Op::Ne, Op::Ne],
        Binary::Lt => [Op::FLt, Op::SLt, Op::ULt],
        Binary::Le => [Op::FLe, Op::SLe, Op::ULe],
    };
    let compares = matches!(op, Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le);
    let ty = if compares { Type::Bool.describe()(&mut t.types) } else { a.ty };
    let ops = if t.number(&a)?.1.is_float() { [float; 2] } else { [signed, unsigned] };
    t.apply(ops, &[a, b], ty)
}
