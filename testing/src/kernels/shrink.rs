//! The ways to make a kernel simpler. Each function makes the one that is asked for, and says whether it did.

use falx_ir::{Order, Type};

use super::syntax::{Expression, Form, Guard, Kernel, Statement};
use crate::choices::Nth;

pub(super) fn kernel(kernel: &mut Kernel, nth: &mut Nth) -> bool {
    let mut extents = kernel.group_count.iter_mut().chain(&mut kernel.group_size);
    statements(&mut kernel.body, nth)
        || extents.any(|extent| [1, extent.div_ceil(2)].into_iter().any(|smaller| nth.replace(extent, smaller)))
        || nth.replace(&mut kernel.data_seed, 0)
}

fn statements(list: &mut Vec<Statement>, nth: &mut Nth) -> bool {
    nth.remove(list, 0)
        || (0..list.len()).any(|index| unwrap(list, index, nth))
        || list.iter_mut().any(|it| statement(it, nth))
}

/// Puts the inside of a construct in its place. A `Share` needs its barriers, and stays.
fn unwrap(list: &mut Vec<Statement>, index: usize, nth: &mut Nth) -> bool {
    let insides = match &list[index] {
        Statement::If(_, yes, no) => vec![yes, no],
        Statement::Block(_, body) | Statement::Loop { body, .. } | Statement::Detour { body, .. } => vec![body],
        _ => Vec::new(),
    };
    let inside = insides.into_iter().filter(|inside| !inside.is_empty()).find(|_| nth.is_now()).cloned();
    inside.map(|inside| drop(list.splice(index..=index, inside))).is_some()
}

fn statement(statement: &mut Statement, nth: &mut Nth) -> bool {
    match statement {
        Statement::Assign(_, value) | Statement::Assert(value) | Statement::Accumulate { seed: value, .. } => {
            expression(value, nth)
        }
        Statement::Store(cell, value) => {
            each([value, &mut cell.index], nth) || nth.replace(&mut cell.guard, Guard::Wrap)
        }
        Statement::Atomic { order, cell, operands: [a, b], .. } => {
            each([a, b, &mut cell.index], nth)
                || nth.replace(&mut cell.guard, Guard::Wrap)
                || nth.replace(order, Order::Relaxed)
        }
        Statement::Count { order, operand, .. } => expression(operand, nth) || nth.replace(order, Order::Relaxed),
        Statement::Array { elements: [a, b], index, .. } => each([a, b, index], nth),
        Statement::If(condition, yes, no) => statements(yes, nth) || statements(no, nth) || expression(condition, nth),
        Statement::Block(_, body) | Statement::Share(body) => statements(body, nth),
        Statement::Loop { turns, body, .. } => statements(body, nth) || expression(turns, nth),
        Statement::Detour { operand, body, .. } => statements(body, nth) || expression(operand, nth),
        Statement::Compare { value, source, .. }
        | Statement::Exchange { value, source, .. }
        | Statement::Shuffle { value, source, .. } => each([value, source], nth),
        Statement::Point(_) | Statement::Idiom(..) | Statement::Exit(_) | Statement::Panic | Statement::Barrier => {
            false
        }
    }
}

fn each<'e>(expressions: impl IntoIterator<Item = &'e mut Expression>, nth: &mut Nth) -> bool {
    expressions.into_iter().any(|it| expression(it, nth))
}

fn expression(whole: &mut Expression, nth: &mut Nth) -> bool {
    if matches!(whole.form, Form::Constant(..)) {
        return false;
    }
    let constants = [0, 1].map(|bits| Expression::leaf(Form::Constant(Type::I32, bits)));
    if let Some(part) = constants.iter().chain(&whole.operands).find(|_| nth.is_now()) {
        *whole = part.clone();
        return true;
    }
    each(&mut whole.operands, nth)
}
