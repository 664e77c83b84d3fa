//! Random arithmetic on a work-item's id, near the ends of its types, as a condition and as an index. Scalar code is
//! the oracle: it reasons about no ramps.

use falx_hal::Device;
use falx_ir::{Builder, Builtin, Op, Type, Value};

use crate::hal;
use crate::streams::{module, run};

const ITEMS: u64 = 96;
/// The words of input, which the results follow. The first are `EDGES`, where the compiler cannot see them.
const INPUTS: u64 = 256;
const EDGES: [u64; 8] = [0, 1, 7, 40, !20, !50 >> 1, (1 << 31) - 30, (1 << 32) - 45];
const RESULTS: u64 = 8;

struct Generator<'b> {
    b: &'b mut Builder,
    rng: fastrand::Rng,
    cells: Value,
}

impl Generator<'_> {
    fn uniform(&mut self, ty: Type) -> Value {
        let k = self.rng.usize(..EDGES.len());
        let at = self.b.size(8 * k as u64);
        if self.rng.bool() { self.b.load(ty, self.cells, at) } else { self.b.constant(ty, EDGES[k] & ty.mask()) }
    }

    fn slope(&mut self, ty: Type, depth: u32) -> Value {
        use Op::*;
        let Some(depth) = depth.checked_sub(1) else {
            let id = self.b.builtin(Builtin::LocalId(0));
            return self.b.resize(id, false, ty);
        };
        let op =
            self.rng.choice([Add, Add, Sub, Sub, Mul, UMin, SMin, UMax, SMax, UDiv, URem, Select, UExtend]).unwrap();
        if op == UExtend {
            let other = self.slope(if ty == Type::I32 { Type::I64 } else { Type::I32 }, depth);
            return self.b.resize(other, self.rng.bool(), ty);
        }
        let a = self.slope(ty, depth);
        let other = if self.rng.u8(..4) == 0 { self.slope(ty, depth / 2) } else { self.uniform(ty) };
        let pair = if self.rng.u8(..3) == 0 { [other, a] } else { [a, other] };
        match op {
            Mul => self.b.op_with(Mul, a, self.rng.choice([2, 3, ty.mask()]).unwrap()),
            UDiv | URem => {
                let divisor = self.b.op_with(Or, pair[1], 1);
                self.b.op(op, &[pair[0], divisor])
            }
            Select => {
                let condition = self.condition(depth);
                self.b.op(Select, &[condition, pair[0], pair[1]])
            }
            _ => self.b.op(op, &pair),
        }
    }

    fn condition(&mut self, depth: u32) -> Value {
        use Op::*;
        if depth > 0 && self.rng.u8(..4) == 0 {
            let both = [self.condition(depth - 1), self.condition(depth - 1)];
            return self.b.op(if self.rng.bool() { And } else { Or }, &both);
        }
        let ty = if self.rng.bool() { Type::I32 } else { Type::I64 };
        let mut sides = [self.slope(ty, depth), self.uniform(ty)];
        self.rng.shuffle(&mut sides);
        self.b.op(self.rng.choice([Eq, Ne, ULt, ULe, SLt, SLe]).unwrap(), &sides)
    }

    fn result(&mut self, row: u64) {
        let (depths, id) = ([self.rng.u32(..3), self.rng.u32(..4)], self.b.builtin(Builtin::LocalId(0)));
        let (condition, index) = (self.condition(depths[0]), self.slope(Type::I64, depths[1]));
        self.b.open_if(condition);
        let index = self.b.op_with(if self.rng.bool() { Op::UMin } else { Op::URem }, index, INPUTS - 1);
        let [from, to] = [index, id].map(|word| self.b.op_with(Op::Mul, word, 8));
        let (value, to) = (self.b.load(Type::I64, self.cells, from), self.b.offset(to, 8 * (INPUTS + row * ITEMS)));
        self.b.store(self.cells, to, value);
        self.b.close();
    }
}

#[test]
fn vector_code_agrees_with_scalar_code() {
    let widths = crate::widths().into_iter().filter(|width| matches!(width.1, Some(1 | 4 | 16)));
    let devices: Vec<_> = widths.map(|width| hal(1, width)).collect();
    for seed in 0..20 {
        let module = module(&*devices[0], |b, cells| {
            let mut generator = Generator { b, rng: fastrand::Rng::with_seed(seed), cells };
            (0..RESULTS).for_each(|row| generator.result(row));
        });
        let words = |device: &dyn Device| {
            let mut words: Vec<u64> =
                EDGES.into_iter().chain(1000..).take((INPUTS + RESULTS * ITEMS) as usize).collect();
            run(device, &module, ITEMS as usize, &mut words);
            words
        };
        let expected = words(&*devices[0]);
        assert!(devices[1..].iter().all(|device| words(&**device) == expected), "seed {seed}");
    }
}
