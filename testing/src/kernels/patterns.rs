//! The patterns that the optimiser looks for, which random statements seldom make. Each may start any kernel.

use falx_ir::{Op, Type};

use super::generate::{self, Context, Generator};
use super::syntax::{Cell, Expression, Form, Guard, Idiom, Kernel, Memory, Name, Statement};
use crate::choices::Choices;

/// Names that no generated construct has.
const OUTER: Name = Name::MAX;
const INNER: Name = Name::MAX - 1;

fn constant(bits: usize) -> Expression {
    Expression::leaf(Form::Constant(Type::I32, bits as u64))
}

/// Mixes a value into one of the two `I32` variables, in a way that depends on the order of such steps.
fn mix(to: usize, value: Expression) -> Statement {
    let op = |op, operands: [Expression; 2]| Expression { form: Form::Op(op, Type::I32), operands: operands.into() };
    Statement::Assign(to, op(Op::Add, [op(Op::Mul, [Expression::leaf(Form::Variable(to)), constant(31)]), value]))
}

/// A nest of two loops with constant trip counts, which index a private array and a table, and may leave early.
pub(super) fn counted_loop(choices: &mut Choices<'_>) -> Vec<Statement> {
    let may_fault = choices.one_in(4);
    let (mut generator, mut context) = (Generator::for_expressions(choices, may_fault), Context::default());
    let mut body = Vec::new();
    context.loops = vec![OUTER, INNER];
    for _ in 0..2 + generator.choices.below(3) {
        let turn = Expression::leaf(Form::Turn(generator.choices.pick(&context.loops)));
        let index = Expression {
            form: Form::Op(Op::Add, Type::I32),
            operands: vec![turn, constant(generator.choices.below(3))],
        };
        let (to, guard) = (generator.choices.below(2), generator.guard());
        body.push(match generator.choices.below(6) {
            0 | 1 => {
                Statement::Store(Cell { memory: Memory::Private, guard, index }, Expression::leaf(Form::Variable(to)))
            }
            2 => mix(to, Expression { form: Form::Cell(Memory::Private, guard), operands: vec![index] }),
            3 => mix(to, Expression { form: Form::Table(guard), operands: vec![index] }),
            4 => Statement::Array { elements: [Expression::leaf(Form::Variable(to)), constant(7)], index, to },
            _ => {
                let exit = Statement::Exit(generator.choices.pick(&context.loops));
                Statement::If(generator.expression(&context, Type::Bool, false, 1), vec![exit], Vec::new())
            }
        });
    }
    let inner_turns = if generator.choices.one_in(2) { Expression::leaf(Form::Turn(OUTER)) } else { constant(3) };
    let inner = Statement::Loop { name: INNER, turns: inner_turns, bounded: false, body };
    let last =
        mix(0, Expression { form: Form::Table(Guard::Wrap), operands: vec![Expression::leaf(Form::Turn(OUTER))] });
    vec![Statement::Loop {
        name: OUTER,
        turns: constant(1 + generator.choices.below(4)),
        bounded: false,
        body: vec![inner, last],
    }]
}

/// A short kernel with no barriers that starts with some idioms. It is small enough for every pass to take it on.
pub(super) fn idioms(choices: &mut Choices<'_>) -> Kernel {
    let budget = choices.below(4);
    let mut kernel = generate::kernel(choices, false, budget);
    for _ in 0..1 + choices.below(2) {
        let idiom = choices.pick(&[Idiom::Tile, Idiom::Gather, Idiom::Stencil, Idiom::Run, Idiom::Indices]);
        kernel.body.insert(0, Statement::Idiom(idiom, choices.bits() >> 32));
    }
    kernel
}
