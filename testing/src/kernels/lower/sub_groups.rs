//! The statements in which a sub-group takes a path of its own, or checks its operations against each other.

use falx_ir::{Builtin, Memory, Op, Scope, Type, Value};

use super::Lowering;
use crate::kernels::syntax::{
    Expression, INPUT_WORDS, MAX_GROUP_ITEMS, Shape, Statement, Steering, Subject, VARIABLES,
};

impl Lowering<'_> {
    pub(super) fn detour(&mut self, shape: Shape, steering: Steering, operand: &Expression, body: &[Statement]) {
        let operand = self.typed(operand, Type::I32);
        let number = self.steer(steering, operand);
        let is_odd = self.cast(number, Type::Bool, false);
        // Both copies of the body get the same lines, so that a fault has the same site in each.
        let first_line = *self.statements;
        match shape {
            Shape::BothSides => {
                self.b.open_if(is_odd);
                self.statements(body);
                self.b.otherwise();
                *self.statements = first_line;
                self.statements(body);
            }
            Shape::EarlyExit => {
                let label = self.b.open_block();
                self.b.open_if(is_odd);
                self.statements(body);
                self.b.exit(label);
                self.b.close();
                *self.statements = first_line;
                self.statements(body);
            }
            _ => self.in_one_turn(shape, number, operand, body),
        }
        self.b.close();
    }

    /// Opens a loop of up to four turns, and adds its inside.
    fn in_one_turn(&mut self, shape: Shape, number: Value, operand: Value, body: &[Statement]) {
        let (counter, start, zero) = (self.b.variable(Type::I32), self.b.size(0), self.b.constant(Type::I32, 0));
        let (last, halved) = (self.b.op_with(Op::And, number, 3), self.b.op_with(Op::UShr, number, 1));
        self.b.store(counter, start, zero);
        let label = self.b.open_loop(false);
        let turn = self.b.load(Type::I32, counter, start);
        let chosen = match shape {
            Shape::OneTurn => self.b.op(Op::And, &[last, halved]),
            Shape::LastTurn => last,
            _ => zero,
        };
        let (is_chosen, next) = (self.b.op(Op::Eq, &[turn, chosen]), self.b.op_with(Op::Add, turn, 1));
        self.b.store(counter, start, next);
        self.b.open_if(is_chosen);
        self.statements(body);
        if shape == Shape::LastTurn {
            self.b.exit(label);
        }
        self.b.close();
        if shape == Shape::OneTurn {
            let goes_on = self.b.op(Op::ULt, &[turn, last]);
            self.b.exit_unless(goes_on, label);
        } else if shape == Shape::WhileAny {
            let own_last = self.b.op(Op::And, &[last, operand]);
            let has_turns = self.b.op(Op::ULt, &[turn, own_last]);
            let goes_on = self.b.any(Scope::SubGroup, has_turns);
            self.b.exit_unless(goes_on, label);
        }
    }

    /// An `I32` that the sub-group shares.
    fn steer(&mut self, steering: Steering, operand: Value) -> Value {
        let (id, is_odd) = (self.b.builtin(Builtin::SubGroupId), self.cast(operand, Type::Bool, false));
        let number = match steering {
            Steering::Id => return id,
            Steering::Input => {
                // This holds for every id, but no proof rests on what a driver says of sub-groups.
                let index = self.b.resize(id, false, Type::I64);
                let is_inside = self.b.op_with(Op::ULt, index, 2 * INPUT_WORDS as u64);
                let index = self.check(is_inside, index);
                self.input(Type::I32, index)
            }
            Steering::Broadcast => {
                let size = self.b.sub_group_size();
                let last = self.b.op_with(Op::Sub, size, 1);
                self.b.shuffle(Scope::SubGroup, operand, last)
            }
            Steering::Any => {
                let any = self.b.any(Scope::SubGroup, is_odd);
                self.b.resize(any, false, Type::I32)
            }
            Steering::Ballot => self.b.ballot(is_odd)[0],
        };
        self.b.op(Op::Add, &[number, id])
    }

    pub(super) fn compare(&mut self, subject: Subject, to: usize, value: &Expression, source: &Expression) {
        let (value, size) = (self.typed(value, VARIABLES[to]), self.b.sub_group_size());
        let source = self.member(source, size);
        let is_right = match subject {
            Subject::Votes => self.votes_agree(value, source, size),
            Subject::Barrier => self.exchanges_agree(value, source),
        };
        let wrong = self.b.constant(self.b.ty(value), 0x5555_5555_5555_5555);
        let value = self.b.op(Op::Select, &[is_right, value, wrong]);
        self.assign(to, value);
    }

    /// Whether a ballot has the source's vote, has no lane that does not exist, and is empty unless any lane voted.
    fn votes_agree(&mut self, value: Value, source: Value, size: Value) -> Value {
        let vote = self.cast(value, Type::Bool, false);
        let b = &mut *self.b;
        let ([low, high, ..], any) = (b.ballot(vote), b.any(Scope::SubGroup, vote));
        let (bits, theirs) = (b.join_words(low, high), b.shuffle(Scope::SubGroup, vote, source));
        let (shifted, last) = (b.op(Op::UShr, &[bits, source]), b.op_with(Op::Sub, size, 1));
        let (bit, top) = (b.op_with(Op::And, shifted, 1), b.op(Op::UShr, &[bits, last]));
        let (is_set, has_bits) = (b.op_with(Op::Ne, bit, 0), b.op_with(Op::Ne, bits, 0));
        let both = [b.op(Op::Eq, &[is_set, theirs]), b.op(Op::Eq, &[has_bits, any])];
        let all = [b.op(Op::And, &both), b.op_with(Op::ULe, top, 1)];
        b.op(Op::And, &all)
    }

    /// Whether the source's value is the same through local memory as through a shuffle.
    fn exchanges_agree(&mut self, value: Value, source: Value) -> Value {
        let bits = self.bits(value);
        let b = &mut *self.b;
        let (word, slots) = (
            b.resize(bits, false, Type::I32),
            b.kernel.add_memory(Memory::Local(Type::I32.array(MAX_GROUP_ITEMS as u64))),
        );
        let mine = b.op_with(Op::Mul, self.rank, 4);
        let (theirs, expected) = (b.shuffle(Scope::SubGroup, mine, source), b.shuffle(Scope::SubGroup, word, source));
        b.store(slots, mine, word);
        b.sub_group_barrier();
        let found = b.load(Type::I32, slots, theirs);
        b.sub_group_barrier();
        b.op(Op::Eq, &[found, expected])
    }
}
