//! Turns a segment into code that runs it for a rectangle of work-items, one bundle of neighbours along x at a time.
//!
//! A value with a linear shape is held as the scalar of its first lane, until something needs all its lanes. Scalar
//! code is the case of one lane, where every value is uniform. At least one lane is always active, so a uniform
//! instruction needs no mask.

mod agreement;
mod atomics;
mod control;
mod guess;
mod memory;
mod pattern;
mod sub_groups;

use rustc_hash::FxHashMap;

use self::control::Target;
use crate::code::{self, Builder, Code, Node, RECORD_BYTES, Value};
use crate::frame;
use crate::kernel::{Inst, Kernel, Kind, Region, Restart, Shape, Shapes, Speculated};
use crate::math::Functions;
use falx_ir::{self as ir, Op, Type};

/// Code for the work-items that the frame names, one at a time.
pub(crate) fn scalar_code(kernel: &Kernel, functions: &Functions, segment: &Region) -> Code {
    code(kernel, functions, (segment, &Shapes::default(), &[]), 1)
}

/// Code for the work-items that the frame names, `lanes` at a time. The number of columns must be a multiple of
/// `lanes`, and there must be a restart for each checkpoint.
pub(crate) fn vector_code(
    kernel: &Kernel,
    functions: &Functions,
    segment: &Speculated,
    restarts: &[Restart],
    lanes: usize,
) -> Code {
    code(kernel, functions, (&segment.region, &segment.shapes, restarts), lanes)
}

fn code(
    kernel: &Kernel,
    functions: &Functions,
    (segment, shapes, restarts): (&Region, &Shapes, &[Restart]),
    lanes: usize,
) -> Code {
    let mut b = Builder::new(kernel.features, lanes);
    let [rows, columns, done, given_up, leave] = [(); 5].map(|()| b.label());
    b.open();
    let y = start_loop(&mut b, frame::ROWS);
    let mut x = start_loop(&mut b, frame::COLUMNS);
    // A bundle that is a whole row starts at 0, which saves the work on its addresses.
    let is_whole_row = kernel.ir.group_size.is_some_and(|[row, ..]| row as usize == lanes);
    if is_whole_row {
        x.1 = b.constant(Type::I64, 0);
    }
    b.open();
    b.open();
    let mut vectorizer = Vectorizer {
        b,
        kernel,
        functions,
        shapes,
        restarts,
        saves: &[],
        id: [x.1, y.1],
        done,
        given_up,
        values: FxHashMap::default(),
        targets: FxHashMap::default(),
        mask: None,
        resumes: Vec::new(),
        loops: 0,
        copies: 0,
    };
    vectorizer.region(segment);
    let mut b = vectorizer.b;
    b.close_block(given_up);
    b.push(Node::Rare);
    b.set_word(frame::GIVEN_UP, x.1);
    b.set_word(frame::GIVEN_UP + 1, y.1);
    b.push(Node::Exit(leave));
    b.close_block(done);
    if is_whole_row {
        b.push(Node::Exit(columns));
        b.close_loop(columns);
    } else {
        end_loop(&mut b, x, lanes, frame::COLUMNS, columns);
    }
    end_loop(&mut b, y, 1, frame::ROWS, rows);
    b.close_block(leave);
    b.finish()
}

/// Opens a loop over the range in two words of the frame, and returns its counter.
fn start_loop(b: &mut Builder, range: usize) -> (code::Variable, Value) {
    let first = b.word(range, Type::I64);
    let counter = b.variable_from(first);
    b.open_loop();
    (counter, b.get(counter))
}

fn end_loop(b: &mut Builder, (counter, now): (code::Variable, Value), step: usize, range: usize, label: code::Label) {
    // The sum is pinned. If it were merged with an equal sum in the kernel, the old and the new counter would both be live.
    let (step, end) = (b.constant(Type::I64, step as u64), b.word(range + 1, Type::I64));
    let next = b.effect(code::Kind::Op(Op::Add), &[now, step]);
    b.set(counter, next);
    let goes_on = b.op(Op::ULt, &[next, end]);
    b.exit_unless(goes_on, label);
    b.close_loop(label);
}

struct Vectorizer<'k> {
    b: Builder,
    kernel: &'k Kernel,
    functions: &'k Functions,
    shapes: &'k Shapes,
    restarts: &'k [Restart],
    /// The instructions that save live values if the bundle gives up here.
    saves: &'k [Inst],
    /// The local x and y of the first lane.
    id: [Value; 2],
    /// The blocks that a bundle leaves when it has ended the segment, and when it gives up.
    done: code::Label,
    given_up: code::Label,
    values: FxHashMap<ir::Value, Value>,
    targets: FxHashMap<ir::Label, Target>,
    /// The mask of the active lanes, or `None` if all are active.
    mask: Option<Value>,
    /// The blocks after which other lanes are waiting, the innermost last.
    resumes: Vec<code::Label>,
    loops: usize,
    /// How many of the open branches have a second copy of an arm.
    copies: usize,
}

impl Vectorizer<'_> {
    /// A value as it is held: a vector, or the first lane if its shape is linear.
    fn held(&mut self, value: ir::Value) -> Value {
        match self.kernel.bits(value) {
            Some(bits) => self.b.constant(self.kernel.ty(value), bits),
            None => self.values[&value],
        }
    }

    fn vector(&mut self, value: ir::Value) -> Value {
        let held = self.held(value);
        if let Shape::Linear(stride) = self.shapes.value(value) { self.b.ramp(held, stride) } else { held }
    }

    fn is_vector(&self, value: ir::Value) -> bool {
        !matches!(self.shapes.value(value), Shape::Linear(_))
    }

    /// A value as a vector if `like` is held as one, and otherwise as it is held.
    fn held_like(&mut self, value: ir::Value, like: ir::Value) -> Value {
        if self.is_vector(like) { self.vector(value) } else { self.held(value) }
    }

    fn local_id(&mut self, axis: usize) -> Value {
        self.id.get(axis).copied().unwrap_or_else(|| self.b.word(frame::PLANE, Type::I64))
    }

    fn inst(&mut self, inst: &Inst) {
        let value = match (inst.kind, inst.results.first().copied()) {
            (Kind::If { label, .. } | Kind::Block(label) | Kind::Loop(label), _) => return self.construct(inst, label),
            (Kind::Op(op) | Kind::SpeculativeExtend(op), Some(result)) => self.operation(op, &inst.args, result),
            (Kind::Math(function), Some(result)) => {
                let args: Vec<_> = inst.args.iter().map(|&arg| self.held_like(arg, result)).collect();
                let mask = self.mask.filter(|_| self.is_vector(result));
                self.functions.apply(&mut self.b, function, &args, mask)
            }
            (Kind::Word(word), Some(result)) => self.b.word(word, self.kernel.ty(result)),
            (Kind::Usually, _) => self.held(inst.args[0]),
            (Kind::LocalId(axis), _) => self.local_id(axis),
            (Kind::FirstColumn, _) => self.local_id(0),
            (Kind::Lane, _) => self.b.constant(Type::I32, 0),
            (Kind::Shuffle, Some(result)) => self.shuffle(inst.args[0], inst.args[1], result),
            (Kind::Any | Kind::Ballot, _) => self.vote(inst.kind, inst.args[0]),
            (Kind::SubGroupBarrier, _) => return,
            (Kind::Load(access), _) if access.bytes == RECORD_BYTES => return self.load_records(access, inst),
            (Kind::Store(access), _) if access.bytes == RECORD_BYTES => return self.store_records(access, inst),
            (Kind::Load(access), Some(result)) => self.load(access, inst.args[0], result),
            (Kind::Store(access), _) => return self.store(access, inst.args[0], inst.args[1]),
            (Kind::Prefetch(access), _) => return self.prefetch(access, inst.args[0]),
            (Kind::Atomic(access, op, order), _) => self.atomic(access, op, order, inst),
            (Kind::SetWord(word), _) => {
                let value = self.vector(inst.args[0]);
                let value = self.b.lane(value, 0);
                return self.b.set_word(word, value);
            }
            (Kind::Barrier, _) => return self.mask = None,
            (Kind::Checkpoint(k), _) => return self.saves = &self.restarts[k].saves,
            (Kind::Rare, _) => return self.b.push(Node::Rare),
            (Kind::Expect(truth), _) => return self.expect(inst.args[0], truth),
            (Kind::GiveUp, _) => return self.give_up(),
            (kind, None) => unreachable!("{kind:?} has a result"),
        };
        self.values.extend(inst.results.first().map(|&result| (result, value)));
    }

    fn operation(&mut self, op: Op, operands: &[ir::Value], result: ir::Value) -> Value {
        let mut args: Vec<_> = operands.iter().map(|&arg| self.held_like(arg, result)).collect();
        let ty = self.kernel.ty(result);
        match (op, self.shapes.value(result), self.mask) {
            (Op::UExtend | Op::SExtend, Shape::Linear(stride), _) if stride != 0 => {
                let stays_linear = self.does_not_wrap(args[0], stride, op == Op::SExtend);
                self.give_up_unless(stays_linear);
            }
            // An inactive lane may have any divisor.
            (_, Shape::Varying, Some(mask))
                if op.divides() && self.b.code.bits(args[1]).is_none_or(|bits| ty.signed(bits) <= 0) =>
            {
                let one = self.b.like(args[1], 1);
                args[1] = self.b.op(Op::Select, &[mask, args[1], one]);
            }
            _ => {}
        }
        self.b.op_to(op, ty, &args)
    }

    fn give_up_unless(&mut self, condition: Value) {
        let fails = self.b.not(condition);
        self.b.open();
        self.give_up();
        self.b.close_if(fails);
    }

    fn give_up(&mut self) {
        let (mask, saves) = (self.mask, self.saves);
        self.b.push(Node::Rare);
        self.insts(saves);
        self.b.push(Node::Exit(self.given_up));
        self.mask = mask;
    }

    /// Gives up unless the condition has this value in every active lane.
    fn expect(&mut self, condition: ir::Value, truth: bool) {
        let condition = self.vector(condition);
        let Some(is_sure) = self.surely(condition, truth) else {
            let holds = self.in_all_active_lanes(condition, truth);
            return self.give_up_unless(holds);
        };
        if self.mask.is_none() && self.is_exact(condition) || self.b.code.splatted(condition).is_some() {
            return self.give_up_unless(is_sure);
        }
        let is_in_doubt = self.b.not(is_sure);
        self.b.open();
        self.b.push(Node::Rare);
        let holds = self.in_all_active_lanes(condition, truth);
        self.give_up_unless(holds);
        self.b.close_if(is_in_doubt);
    }

    fn in_all_active_lanes(&mut self, condition: Value, truth: bool) -> Value {
        let others = if truth { self.b.not(condition) } else { condition };
        let others = self.b.within(self.mask, others);
        let has_others = self.b.any(others);
        self.b.not(has_others)
    }
}
