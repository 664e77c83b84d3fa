//! The code that the optimiser looks for. Each idiom makes its own choices from a seed, and mixes all that it loads or
//! computes into the first variable, in a way that depends on the order.

use falx_ir::{Builtin, Op, Type, Value};
use fastrand::Rng;

use super::{Lowering, line};
use crate::kernels::data::Array;
use crate::kernels::syntax::{INPUT_WORDS, Idiom, TILE_CELLS};

const INPUT_BYTES: u64 = 8 * INPUT_WORDS as u64;

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

impl Lowering<'_> {
    pub(super) fn idiom(&mut self, idiom: Idiom, seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        match idiom {
            Idiom::Tile => self.tile(rng),
            Idiom::Gather => self.gather(rng),
            Idiom::Stencil => self.stencil(rng),
            Idiom::Run => self.run(rng),
            Idiom::Indices => self.indices(rng),
        }
    }

    fn mix(&mut self, value: Value) {
        let value = self.b.resize(value, false, Type::I64);
        let high = self.b.op_with(Op::UShr, value, 32);
        for half in [value, high] {
            let (old, half) = (self.variable(0), self.b.resize(half, false, Type::I32));
            let scaled = self.b.op_with(Op::Mul, old, 31);
            let new = self.b.op(Op::Add, &[scaled, half]);
            self.assign(0, new);
        }
    }

    /// A number up to `mask`, which is a constant, the same for the launch, or different in each work-item.
    fn small(&mut self, rng: &mut Rng, mask: u64) -> Value {
        let choices = [self.b.size(rng.u64(..)), self.shared.argument, self.item, self.variable(2)];
        self.b.op_with(Op::And, pick(rng, &choices), mask)
    }

    /// A loop from `first` up to `bound`. One in four asks to be unrolled.
    fn count_up(
        &mut self,
        rng: &mut Rng,
        test: Op,
        [first, bound]: [Value; 2],
        body: impl FnOnce(&mut Self, &mut Rng, Value),
    ) {
        let (counter, start) = (self.b.variable(self.b.ty(first)), self.b.size(0));
        self.b.store(counter, start, first);
        let label = self.b.open_loop(false);
        if rng.u8(..4) == 0 {
            self.b.unroll();
        }
        let count = self.b.load(self.b.ty(first), counter, start);
        let (goes_on, next) = (self.b.op(test, &[count, bound]), self.b.op_with(Op::Add, count, 1));
        self.b.exit_unless(goes_on, label);
        self.b.store(counter, start, next);
        body(self, rng, count);
        self.b.close();
    }

    /// Checks that `index < length`, on a line of its own.
    fn below(&mut self, index: Value, length: u64) -> Value {
        *self.statements += 1;
        self.b.at(line(*self.statements));
        let is_inside = self.b.op_with(Op::ULt, index, length);
        self.check(is_inside, index)
    }

    /// An element of the input's last `length` bytes, so that a larger index is out of bounds.
    fn last_bytes(&mut self, index: Value, length: u64) -> Value {
        let index = self.b.op_with(Op::Add, index, INPUT_BYTES - length);
        let byte = self.input(Type::I8, index);
        self.b.resize(byte, false, Type::I64)
    }

    /// Loads and stores near each cell of a small rectangle. Rows are a pitch apart, and overlap if that is short.
    fn tile(&mut self, rng: &mut Rng) {
        let bounds = |this: &mut Self, rng: &mut Rng, most: u64| {
            // A loop that starts near the greatest number has a bound that may wrap round.
            let (first, shift) = (this.small(rng, 1), if rng.u8(..6) == 0 { 3 } else { 0 });
            let first = this.b.op_with(Op::Sub, first, shift);
            let count = if rng.u8(..4) == 0 { this.small(rng, 3) } else { this.b.size(rng.u64(1..=most)) };
            ([first, this.b.op(Op::Add, &[first, count])], shift)
        };
        let (rows, up) = bounds(self, rng, 3);
        self.count_up(rng, Op::ULt, rows, |this, rng, y| {
            let (columns, left) = bounds(this, rng, 4);
            this.count_up(rng, Op::ULt, columns, |this, rng, x| {
                let place = [this.b.op_with(Op::Add, y, up), this.b.op_with(Op::Add, x, left)];
                (0..rng.u8(2..6)).for_each(|_| this.tile_access(rng, place));
            });
        });
    }

    fn tile_access(&mut self, rng: &mut Rng, place: [Value; 2]) {
        let [y, x] = place.map(|index| match rng.u8(..8) {
            0 => self.b.size(rng.u64(..3)),
            1 => self.small(rng, 1),
            _ => self.b.op_with(Op::Add, index, rng.u64(..2)),
        });
        let (tile, row) =
            (self.element(Array::Tiles, self.item, 4 * TILE_CELLS), self.b.op(Op::Mul, &[y, self.shared.pitch]));
        let index = self.b.op(Op::Add, &[row, x]);
        let (base, offset) = self.indexed(tile, index, 4);
        let (value, is_conditional) = (self.variable(0), rng.u8(..6) == 0);
        let condition =
            if is_conditional { self.cast(value, Type::Bool, false) } else { self.b.constant(Type::Bool, 1) };
        self.b.open_if(condition);
        if rng.u8(..3) == 0 {
            self.b.store(base, offset, value);
        } else {
            let loaded = self.b.load(Type::I32, base, offset);
            self.mix(loaded);
        }
        self.b.close();
    }

    /// A loop that loads indices and loads through them, with checks that seldom fail. Some of its work is invariant.
    fn gather(&mut self, rng: &mut Rng) {
        let (test, length) = (pick(rng, &[Op::ULt, Op::SLt]), pick(rng, &[256, 256, 256, 254, 250, 200, 2]));
        let bounds = [if rng.bool() { self.b.size(0) } else { self.small(rng, 3) }, self.small(rng, 31)];
        let fixed = self.small(rng, 255);
        self.count_up(rng, test, bounds, |this, rng, k| {
            for _ in 0..rng.u8(1..4) {
                let value = match rng.u8(..9) {
                    // The second check is proved by the first.
                    0 | 1 => {
                        let length = pick(rng, &[32, 30, 22, 9]);
                        this.below(k, length);
                        let k = this.below(k, length + 1);
                        let index = this.last_bytes(k, length);
                        let index = this.below(index, 255);
                        this.last_bytes(index, 255)
                    }
                    2 => {
                        let index = this.below(fixed, pick(rng, &[length, 100, 1]));
                        this.last_bytes(index, 256)
                    }
                    3 => {
                        let divisor = this.b.op_with(Op::Sub, fixed, 1);
                        let is_defined = this.b.op_with(Op::Ne, divisor, 0);
                        let divisor = this.check(is_defined, divisor);
                        this.b.op(Op::UDiv, &[this.shared.argument, divisor])
                    }
                    4 => {
                        let (value, (base, offset)) =
                            (this.variable(0), this.element(Array::Tiles, this.item, 4 * TILE_CELLS));
                        this.b.store(base, offset, value);
                        continue;
                    }
                    5 => this.input(Type::I32, k),
                    6 => {
                        let place = this.b.op(Op::Xor, &[this.item, k]);
                        let place = this.b.op_with(Op::And, place, 63);
                        let word = this.input(Type::I32, place);
                        let is_odd = this.cast(word, Type::Bool, false);
                        this.b.open_if(is_odd);
                        this.mix(word);
                        this.b.close();
                        continue;
                    }
                    _ => {
                        let start = this.b.op_with(Op::And, this.item, 127);
                        let mut index = this.b.op(Op::Add, &[start, k]);
                        index = this.last_bytes(index, 256);
                        for _ in 0..rng.u8(1..3) {
                            let checked = this.below(index, length);
                            index = this.last_bytes(checked, length);
                        }
                        index
                    }
                };
                this.mix(value);
            }
        });
    }

    /// Loads at the neighbours of a work-item's id, which are clamped, wrapped round or tested against the edges.
    fn stencil(&mut self, rng: &mut Rng) {
        let id = self.b.builtin(Builtin::GlobalId(0));
        if rng.u8(..3) != 0 {
            return (0..rng.u8(1..3)).for_each(|_| self.neighbour(rng, id));
        }
        let bounds = [self.b.size(0), self.b.op_with(Op::And, self.shared.argument, 3)];
        self.count_up(rng, Op::ULt, bounds, |this, rng, k| {
            let place = this.b.op(Op::Add, &[id, k]);
            this.neighbour(rng, place);
        });
    }

    fn neighbour(&mut self, rng: &mut Rng, place: Value) {
        let (ty, is_signed) = (pick(rng, &[Type::I64, Type::I64, Type::I32]), rng.bool());
        let signed = |unsigned: Op, signed: Op| if is_signed { signed } else { unsigned };
        let width = self.b.op_with(Op::Mul, self.shared.pitch, pick(rng, &[2, 4, 8]));
        let width = if rng.u8(..4) == 0 { self.b.size(64) } else { width };
        let (x, width) = (self.b.resize(place, false, ty), self.b.resize(width, false, ty));
        let shift = pick(rng, &[0, 1, 2, 61, !0, !1, !20, 0x7fff_fff0]);
        let x = self.b.op_with(Op::Add, x, shift);
        let edge = self.b.constant(ty, rng.u64(..3));
        let x = match rng.u8(..8) {
            0 | 1 => {
                let x = self.b.op(signed(Op::UMax, Op::SMax), &[x, edge]);
                self.b.op(signed(Op::UMin, Op::SMin), &[x, width])
            }
            2 => self.b.op(signed(Op::URem, Op::SRem), &[x, width]),
            3 => self.b.op(signed(Op::UDiv, Op::SDiv), &[x, width]),
            4 => self.b.op_with(Op::UShr, x, 6),
            5 => {
                let is_outside = self.b.op(pick(rng, &[Op::Eq, Op::SLt, Op::ULe]), &[x, edge]);
                self.b.op(Op::Select, &[is_outside, width, x])
            }
            6 => self.b.op(Op::And, &[x, width]),
            _ => x,
        };
        let is_inside = if rng.u8(..3) == 0 {
            self.b.op(signed(Op::ULt, Op::SLt), &[x, width])
        } else {
            self.b.constant(Type::Bool, 1)
        };
        self.b.open_if(is_inside);
        let x = self.b.resize(x, is_signed, Type::I64);
        let index =
            if rng.u8(..5) == 0 { self.below(x, INPUT_BYTES) } else { self.b.op_with(Op::And, x, INPUT_BYTES - 1) };
        let value = self.input(Type::I8, index);
        [x, value].into_iter().for_each(|it| self.mix(it));
        self.b.close();
    }

    /// Loads or stores every number in some 16 bytes of the tile, in any order, with a few other accesses in between.
    fn run(&mut self, rng: &mut Rng) {
        for _ in 0..rng.u8(1..4) {
            let (ty, is_store) = (pick(rng, &[Type::I8, Type::I16, Type::I32, Type::I32, Type::I64]), rng.bool());
            let (row, tile) = (self.small(rng, 1), self.element(Array::Tiles, self.item, 4 * TILE_CELLS));
            let (base, start) = self.indexed(tile, row, pick(rng, &[16, 16, 32, 8]));
            let mut places: Vec<(u64, bool)> = (0..16 / ty.bytes()).map(|k| (k, is_store)).collect();
            places.extend((0..rng.u8(..2)).map(|_| (rng.u64(..6), rng.bool())));
            rng.shuffle(&mut places);
            for (k, is_store) in places {
                let offset = self.b.offset(start, k * ty.bytes());
                let value = if is_store { self.variable(0) } else { self.b.load(ty, base, offset) };
                self.mix(value);
                if is_store {
                    let value = self.b.resize(value, true, ty);
                    self.b.store(base, offset, value);
                }
            }
        }
    }

    /// Arithmetic on ids and parameters, whose ranges lie on either side of the limits of 32 bits.
    fn indices(&mut self, rng: &mut Rng) {
        use Op::*;
        let mut values =
            vec![self.b.builtin(Builtin::GlobalId(0)), self.shared.pitch, self.small(rng, u32::MAX.into())];
        for _ in 0..rng.u8(4..10) {
            let [a, b] = [(); 2].map(|()| pick(rng, &values));
            let edge = pick(rng, &[0, 1 << 31, 1 << 32, (1u64 << 31).wrapping_neg()]).wrapping_sub(rng.u64(..24));
            let op =
                pick(rng, &[Add, Add, Add, Sub, Mul, UMin, UMax, SMin, SMax, ULt, SLe, Eq, UDiv, URem, SDiv, SRem]);
            let value = match op {
                Add => self.b.op_with(op, a, edge),
                _ if !op.divides() => self.b.op(op, &[a, b]),
                _ if rng.bool() => {
                    let divisor = self.b.op_with(Add, self.shared.pitch, pick(rng, &[0, 1 << 30, 1 << 31, 1 << 32]));
                    self.b.op(op, &[a, divisor])
                }
                // Any 32-bit divisor but 0 and -1, which is the same for the whole launch.
                _ => {
                    let bits = self.b.op_with(SShr, self.shared.argument, rng.u64(..64));
                    let bits = self.b.resize(bits, false, Type::I32);
                    let (next, one) = (self.b.op_with(Add, bits, 1), self.b.constant(Type::I32, 1));
                    let is_barred = self.b.op_with(ULe, next, 1);
                    let (dividend, divisor) = (self.variable(0), self.b.op(Select, &[is_barred, one, bits]));
                    self.b.op(op, &[dividend, divisor])
                }
            };
            values.push(self.b.resize(value, false, Type::I64));
            let rounded = if rng.u8(..4) == 0 { self.cast(value, Type::F32, rng.bool()) } else { value };
            let bits = self.bits(rounded);
            self.mix(bits);
        }
    }
}
