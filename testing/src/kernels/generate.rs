//! Random statements, kept valid by knowing where the whole work-group is together.

use falx_ir::{AtomicOp, Op, Order, Type};

use super::syntax::{
    BODY, COUNTERS, Cell, Expression, Form, Guard, Kernel, Memory, Name, Statement, VARIABLES, VARYING,
};
use crate::choices::Choices;

const MAX_DEPTH: usize = 4;
const ORDERS: [Order; 8] = {
    use Order::*;
    [Relaxed, Relaxed, Relaxed, Relaxed, Acquire, Release, AcqRel, SeqCst]
};

/// What is allowed at one place.
#[derive(Clone, Default)]
pub(super) struct Context {
    depth: usize,
    /// Whether the whole work-group gets here together, and may meet.
    is_together: bool,
    /// Whether each sub-group gets here together, though the work-group may not.
    pub is_in_sub_group: bool,
    /// Whether the variables that the group shares may change. A path that part of the group may take rules that out.
    may_steer: bool,
    /// Whether it is inside a `Share`.
    pub is_sharing: bool,
    /// The constructs that any work-item may leave from here.
    exits: Vec<Name>,
    /// Those that only the whole group may leave.
    group_exits: Vec<Name>,
    /// The constructs that have no barrier after this list of statements. Any work-item may leave them at its end.
    tail_exits: Vec<Name>,
    pub loops: Vec<Name>,
}

impl Context {
    fn inner(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    fn apart(&self) -> Self {
        let (group_exits, tail_exits) = Default::default();
        Self { is_together: false, is_in_sub_group: false, may_steer: false, group_exits, tail_exits, ..self.clone() }
    }

    /// The inside of a construct that each sub-group enters together, and that nothing leaves early.
    pub fn in_sub_group(&self) -> Self {
        Self { is_in_sub_group: true, exits: Vec::new(), ..self.apart().inner() }
    }
}

pub(super) struct Generator<'c, 'b> {
    pub choices: &'c mut Choices<'b>,
    pub may_fault: bool,
    /// Statements left to make.
    budget: usize,
    last_name: Name,
}

pub(super) fn kernel(choices: &mut Choices<'_>, is_collective: bool, budget: usize) -> Kernel {
    let width = choices.pick(&[4, 1, 2, 3, 5, 7, 8, 9, 16, 17, 32, 33, 64]);
    let group_size =
        if width < 10 { [width, choices.pick(&[1, 1, 2, 3]), choices.pick(&[1, 1, 2])] } else { [width, 1, 1] };
    let group_count = [choices.pick(&[1, 2, 2, 3]), choices.pick(&[1, 1, 1, 2]), 1 + usize::from(choices.one_in(8))];
    let (data_seed, may_fault) = (choices.below(1 << 16) as u64, choices.one_in(3));
    let mut generator = Generator { choices, may_fault, budget, last_name: BODY };
    let context = Context { is_together: is_collective, may_steer: is_collective, ..Context::default() };
    let body = generator.labelled(BODY, context, budget);
    Kernel { group_size, group_count, data_seed, is_collective, body }
}

/// A [`Statement::Accumulate`], which may stand at the start of any kernel.
pub(super) fn accumulation(choices: &mut Choices<'_>) -> Statement {
    let floats: Vec<usize> = (0..VARYING).filter(|&index| VARIABLES[index].is_float()).collect();
    let (to, op) = (choices.pick(&floats), choices.pick(&[Op::FAdd, Op::FAdd, Op::FSub, Op::FMul, Op::FDiv]));
    let (turns, places) = (choices.pick(&[40, 70, 130, 300]), choices.pick(&[1, 1, 2, 4]));
    let seed = Generator::for_expressions(choices, false).expression(&Context::default(), Type::I32, false, 1);
    Statement::Accumulate { to, op, turns, places, seed }
}

impl<'c, 'b> Generator<'c, 'b> {
    pub fn for_expressions(choices: &'c mut Choices<'b>, may_fault: bool) -> Self {
        Self { choices, may_fault, budget: 0, last_name: BODY }
    }

    /// The body of a block.
    fn labelled(&mut self, name: Name, mut context: Context, most: usize) -> Vec<Statement> {
        if !context.is_together {
            context.exits.push(name);
        } else {
            context.group_exits.push(name);
            if self.choices.one_in(3) {
                context.tail_exits.push(name);
                context.may_steer = false;
            }
        }
        self.statements(&context, most)
    }

    pub fn statements(&mut self, context: &Context, most: usize) -> Vec<Statement> {
        let count = if context.depth == 0 { most } else { 1 + self.choices.below(most) };
        let (mut list, head) = (Vec::new(), Context { tail_exits: Vec::new(), ..context.clone() });
        for left in (0..count).rev() {
            if self.budget == 0 {
                break;
            }
            self.budget -= 1;
            list.push(self.statement(if left == 0 { context } else { &head }));
        }
        if !context.tail_exits.is_empty() {
            let mut tail = context.apart();
            tail.exits.extend(&context.tail_exits);
            let exit = Statement::Exit(self.choices.pick(&context.tail_exits));
            list.push(Statement::If(self.condition(&tail, false), vec![exit], Vec::new()));
            list.push(self.statement(&tail));
        }
        list
    }

    fn statement(&mut self, context: &Context) -> Statement {
        let may_nest = context.depth < MAX_DEPTH && self.budget > 0;
        match self.choices.below(20) {
            4..=6 if may_nest => self.branch(context),
            7 | 8 if may_nest => self.repeat(context),
            9 if may_nest => {
                let (name, (context, _)) = (self.name(), self.enter(context));
                Statement::Block(name, self.labelled(name, context, 4))
            }
            10 | 11 => self.leave(context),
            12..=14 | 16 if context.is_in_sub_group => self.in_sub_group(context, may_nest),
            16 if context.is_together => self.in_sub_group(context, may_nest),
            12..=14 if context.is_together => self.meeting(context, may_nest),
            3 | 15..=19 => self.access(context),
            _ => {
                let to = self.choices.below(if context.may_steer { VARIABLES.len() } else { VARYING });
                Statement::Assign(to, self.expression(context, VARIABLES[to], to >= VARYING, 3))
            }
        }
    }

    fn name(&mut self) -> Name {
        self.last_name += 1;
        self.last_name
    }

    /// The inside of a construct, and whether the group enters it together.
    fn enter(&mut self, context: &Context) -> (Context, bool) {
        let is_uniform = context.is_together && !self.choices.one_in(3);
        (if is_uniform { context.inner() } else { context.apart().inner() }, is_uniform)
    }

    fn condition(&mut self, context: &Context, is_uniform: bool) -> Expression {
        let is_uniform = is_uniform || self.choices.one_in(6);
        self.expression(context, Type::Bool, is_uniform, 2)
    }

    fn branch(&mut self, context: &Context) -> Statement {
        let (inner, is_uniform) = self.enter(context);
        let (condition, yes) = (self.condition(context, is_uniform), self.statements(&inner, 3));
        Statement::If(condition, yes, if self.choices.one_in(2) { self.statements(&inner, 2) } else { Vec::new() })
    }

    fn repeat(&mut self, context: &Context) -> Statement {
        let (name, (mut inner, is_uniform)) = (self.name(), self.enter(context));
        let turns = match self.choices.one_in(3) {
            true => Expression::leaf(Form::Constant(Type::I32, 3)),
            false => self.expression(context, Type::I32, is_uniform, 1),
        };
        inner.tail_exits.clear();
        inner.loops.push(name);
        if is_uniform {
            inner.group_exits.push(name)
        } else {
            inner.exits.push(name)
        }
        let next = self.name();
        let body = vec![Statement::Block(next, self.labelled(next, inner, 4))];
        Statement::Loop { name, turns, bounded: self.choices.one_in(3), body }
    }

    /// An exit or a fault, mostly under a condition.
    fn leave(&mut self, context: &Context) -> Statement {
        let is_uniform = context.is_together && !context.group_exits.is_empty();
        let exits = if is_uniform { &context.group_exits } else { &context.exits };
        let last = match self.choices.below(4) {
            2 if self.may_fault => return Statement::Assert(self.likely(context)),
            3 if self.may_fault => return Statement::If(self.likely(context), Vec::new(), vec![Statement::Panic]),
            _ if exits.is_empty() => return self.access(context),
            _ => Statement::Exit(self.choices.pick(exits)),
        };
        if context.depth > 1 && self.choices.one_in(6) {
            return last;
        }
        Statement::If(self.condition(context, is_uniform), vec![last], Vec::new())
    }

    fn meeting(&mut self, context: &Context, may_nest: bool) -> Statement {
        let to = self.choices.below(VARYING);
        match self.choices.below(8) {
            2..=4 if may_nest && !context.is_sharing => {
                let (exits, group_exits, tail_exits) = Default::default();
                let inner = Context { is_sharing: true, exits, group_exits, tail_exits, ..context.inner() };
                let memory = self.choices.pick(&[Memory::Local, Memory::Global]);
                let operands = [(); 2].map(|()| self.expression(&inner, Type::I32, false, 1)).into();
                let mut body = vec![Statement::Assign(to, Expression { form: Form::Peer(memory), operands })];
                body.extend(self.statements(&inner, 2));
                Statement::Share(body)
            }
            5 | 6 => {
                // A value from one source is the same for the whole group, and may steer it.
                let steers = context.may_steer && self.choices.one_in(2);
                let to = if steers { VARYING + self.choices.below(VARIABLES.len() - VARYING) } else { to };
                let value = self.expression(context, VARIABLES[to], false, 1);
                Statement::Exchange { to, value, source: self.expression(context, Type::I32, steers, 1) }
            }
            7 => {
                let value = self.expression(context, VARIABLES[to], false, 1);
                Statement::Shuffle { to, value, source: self.expression(context, Type::I32, false, 1) }
            }
            _ => Statement::Barrier,
        }
    }

    fn access(&mut self, context: &Context) -> Statement {
        use AtomicOp::*;
        let (to, order) = (self.choices.below(VARYING), self.choices.pick(&ORDERS));
        let word = |this: &mut Self, depth| this.expression(context, Type::I32, false, depth);
        match self.choices.below(8) {
            3 => Statement::Point(self.choices.pick(&[Memory::Global, Memory::Local, Memory::Private])),
            4 if !context.is_sharing => {
                let op = self.choices.pick(&[Load, Store, Swap, CompareSwap, Add, Sub, And, Or, Xor, SMin, UMax]);
                let cell = self.cell(context, &[Memory::Global, Memory::Local]);
                Statement::Atomic { op, order, cell, operands: [word(self, 1), word(self, 1)], old: to }
            }
            5 | 6 => {
                let counter = self.choices.pick(&COUNTERS);
                let (op, is_local, is_wide) =
                    (self.choices.pick(counter), self.choices.one_in(2), self.choices.one_in(3));
                let operand = self.expression(context, if is_wide { Type::I64 } else { Type::I32 }, false, 2);
                Statement::Count { op, order, is_local, is_wide, operand }
            }
            7 => {
                let elements = [(); 2].map(|()| self.expression(context, VARIABLES[to], false, 1));
                Statement::Array { elements, index: word(self, 1), to }
            }
            _ => {
                let memories = [Memory::Private, Memory::Global, Memory::Local, Memory::Reference];
                Statement::Store(self.cell(context, &memories[..if context.is_sharing { 1 } else { 4 }]), word(self, 2))
            }
        }
    }

    fn cell(&mut self, context: &Context, memories: &[Memory]) -> Cell {
        let (memory, guard) = (self.choices.pick(memories), self.guard());
        Cell { memory, guard, index: self.expression(context, Type::I32, false, 1) }
    }

    pub fn guard(&mut self) -> Guard {
        let guards = [Guard::Wrap, Guard::Recheck, Guard::Recheck, Guard::Check];
        self.choices.pick(&guards[..if self.may_fault { 4 } else { 3 }])
    }
}
