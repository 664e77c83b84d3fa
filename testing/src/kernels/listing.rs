//! A random kernel as text, for people.

use std::fmt::{self, Display, Formatter};

use super::syntax::{Cell, Expression, Form, Kernel, Statement, VARIABLES};

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?} groups of {:?}, on data from seed {}", self.group_count, self.group_size, self.data_seed)?;
        list(f, &self.body, 1)
    }
}

fn variable(index: usize) -> String {
    format!("v{index}_{:?}", VARIABLES[index]).to_lowercase()
}

fn list(f: &mut Formatter<'_>, statements: &[Statement], depth: usize) -> fmt::Result {
    let indent = "    ".repeat(depth);
    for statement in statements {
        let (head, body) = describe(statement);
        writeln!(f, "{indent}{head}")?;
        list(f, body, depth + 1)?;
        if let Statement::If(_, _, no) = statement
            && !no.is_empty()
        {
            writeln!(f, "{indent}else")?;
            list(f, no, depth + 1)?;
        }
    }
    Ok(())
}

/// A statement's own line, and the statements under it.
fn describe(statement: &Statement) -> (String, &[Statement]) {
    let line = match statement {
        Statement::If(condition, yes, _) => return (format!("if {condition}"), yes),
        Statement::Block(name, body) => return (format!("block {name}"), body),
        Statement::Loop { name, turns, body, .. } => return (format!("loop {name}, {turns} % 5 times"), body),
        Statement::Share(body) => return ("between barriers".into(), body),
        Statement::Detour { shape, steering, operand, body } => {
            return (format!("once, as {shape:?} on the sub-group's {steering:?} of {operand}"), body);
        }
        Statement::Compare { subject, to, value, source } => {
            format!("{} = {value} if {subject:?} agrees with lane {source}", variable(*to))
        }
        Statement::Assign(to, value) => format!("{} = {value}", variable(*to)),
        Statement::Store(cell, value) => format!("{cell} = {value}"),
        Statement::Point(memory) => format!("Reference = &{memory:?}"),
        Statement::Atomic { op, order, cell, operands: [a, b], old } => {
            format!("{} = atomic {op:?} {order:?} ({cell}, {a}, {b})", variable(*old))
        }
        Statement::Count { op, order, is_local, is_wide, operand } => {
            let (space, bits) = (if *is_local { "local" } else { "global" }, if *is_wide { 64 } else { 32 });
            format!("atomic {op:?} {order:?} ({space} counter of {bits} bits, {operand})")
        }
        Statement::Array { elements: [a, b], index, to } => format!("{} = [{a}, {b}][{index}]", variable(*to)),
        Statement::Accumulate { to, op, turns, places, seed } => {
            format!("{} {op:?}= each of {turns} + Argument % 8 terms from {seed}, in {places} places", variable(*to))
        }
        Statement::Idiom(idiom, seed) => format!("{} = mix of {idiom:?} {seed}", variable(0)),
        Statement::Exit(name) => format!("exit {name}"),
        Statement::Assert(condition) => format!("assert {condition}"),
        Statement::Panic => "panic".into(),
        Statement::Barrier => "barrier".into(),
        Statement::Exchange { to, value, source } => format!("{} = {value} of work-item {source}", variable(*to)),
        Statement::Shuffle { to, value, source } => format!("{} = {value} by way of lane {source}", variable(*to)),
    };
    (line, &[])
}

impl Display for Cell {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}[{:?} {}]", self.memory, self.guard, self.index)
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.form {
            Form::Constant(ty, bits) => write!(f, "{bits:#x}_{ty:?}"),
            Form::Variable(index) => f.write_str(&variable(index)),
            Form::Builtin(builtin) => write!(f, "{builtin:?}"),
            Form::Op(op, ty) => write!(f, "{op:?}_{ty:?}"),
            form => write!(f, "{form:?}"),
        }?;
        let operands: Vec<String> = self.operands.iter().map(Self::to_string).collect();
        if operands.is_empty() { Ok(()) } else { write!(f, "({})", operands.join(", ")) }
    }
}
