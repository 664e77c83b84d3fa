//! Every exact operation and every kind of access, at every width, against Rust's own arithmetic.

use falx_ir::{Builder, Builtin, Op, Signature, Type, Value};

use crate::streams::{module, run};
use crate::{hal, widths};

const TYPES: [Type; 7] = [Type::Bool, Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];
const EDGES: usize = 16;
const ITEMS: usize = EDGES * EDGES;

fn edges(ty: Type) -> [u64; EDGES] {
    let (top, two) = (ty.sign_bit(), |power| 2f64.powi(power));
    if !ty.is_float() {
        let wide = [0x3c01, 0x7c00, 0x0100_0001, 0x8000_0081, 0xdead_beef_1234_5678, 0x8000_0080_0000_0001];
        let all = [0, 1, 2, 7, 31, top - 1, top, top + 1, !0, !4].into_iter().chain(wide);
        return all.map(|bits| bits & ty.mask()).collect::<Vec<_>>().try_into().unwrap();
    }
    let large = [two(31), -two(31) - 256.0, two(32) - 256.0, two(32), two(63) + two(41), two(64)];
    let all = [0.0, -0.0, 0.5, -2.5, 1e-7, 70_000.3, -f64::INFINITY, f64::INFINITY, f64::NAN].into_iter().chain(large);
    all.map(|float| ty.float_bits(float)).chain([3]).collect::<Vec<_>>().try_into().unwrap()
}

/// Each exact operation that takes operands of this type, with the type of its result.
fn operations(from: Type) -> Vec<(Op, Type)> {
    let all = Op::ALL.iter().filter(|op| op.is_exact()).flat_map(|&op| TYPES.map(|to| (op, to)));
    let fits = |&(op, to): &(Op, Type)| match op {
        Op::Select => from == to,
        _ => op.signature().fits(&vec![from; op.signature().arity()], to),
    };
    all.filter(fits).collect()
}

/// The operands that an operation is defined for, given a way to do the operations that make them so.
fn defined<T: Copy>(op: Op, ty: Type, [a, b, c]: [T; 3], is_odd: T, mut with: impl FnMut(Op, T, u64) -> T) -> [T; 3] {
    match op.signature() {
        Signature::Select => [is_odd, b, c],
        Signature::Shift => [a, with(Op::And, b, u64::from(ty.bits()) - 1), c],
        _ if op.divides() => {
            let even = with(Op::And, b, !1);
            [a, with(Op::Or, even, 2), c]
        }
        _ => [a, b, c],
    }
}

fn place(b: &mut Builder, row: usize, id: Value) -> Value {
    let own = b.op_with(Op::Mul, id, 8);
    b.offset(own, (8 * row * ITEMS) as u64)
}

fn check_operations(from: Type) {
    let (edges, operations) = (edges(from), operations(from));
    let operands = |k: usize| [k / EDGES, k % EDGES, (k * 7 + k / EDGES) % EDGES].map(|edge| edges[edge]);
    // The second operand is in turn a vector, and a constant.
    let cases: Vec<_> =
        operations.iter().flat_map(|&it| [(it, None), (it, Some(edges[3])), (it, Some(edges[11]))]).collect();
    let body = |b: &mut Builder, cells| {
        let id = b.builtin(Builtin::LocalId(0));
        let loaded = [0, 1, 2].map(|row| {
            let at = place(b, row, id);
            let bits = b.load(Type::I64, cells, at);
            b.reinterpret(bits, from)
        });
        let odd = b.op_with(Op::And, id, 1);
        let is_odd = b.reinterpret(odd, Type::Bool);
        for (row, &((op, to), constant)) in cases.iter().enumerate() {
            let second = constant.map_or(loaded[1], |bits| b.constant(from, bits));
            let args =
                defined(op, from, [loaded[0], second, loaded[2]], is_odd, |op, it, bits| b.op_with(op, it, bits));
            let args = &args[..op.signature().arity()];
            let result = if args.len() == 1 { b.convert(op, args[0], to) } else { b.op(op, args) };
            let (bits, at) = (b.to_bits(result), place(b, 3 + row, id));
            let bits = b.resize(bits, false, Type::I64);
            b.store(cells, at, bits);
        }
    };
    for width in widths() {
        let device = hal(1, width);
        let mut words: Vec<u64> = (0..3).flat_map(|row| (0..ITEMS).map(move |k| operands(k)[row])).collect();
        words.resize((3 + cases.len()) * ITEMS, 0);
        run(&*device, &module(&*device, body), ITEMS, &mut words);
        for (&((op, to), constant), found) in cases.iter().zip(words[3 * ITEMS..].chunks(ITEMS)) {
            for (k, &found) in found.iter().enumerate() {
                let [a, b, c] = operands(k);
                let with = |op: Op, it, bits| op.evaluate(from, [it, bits & from.mask(), 0], from).unwrap();
                let args = defined(op, from, [a, constant.unwrap_or(b), c], k as u64 & 1, with);
                let expected = op.evaluate(if op == Op::Select { Type::Bool } else { from }, args, to).unwrap();
                let [x, y] = [found, expected].map(|bits| to.float(bits));
                let is_alike = x.is_nan() && y.is_nan() || x == y && matches!(op, Op::FMin | Op::FMax);
                assert!(
                    found == expected || to.is_float() && is_alike,
                    "{op:?} of {from} {args:x?} is {found:x}, not {expected:x}, with {width:?}"
                );
            }
        }
    }
}

#[test]
fn each_operation_on_integers_and_booleans() {
    TYPES.into_iter().filter(|ty| !ty.is_float()).for_each(check_operations);
}

#[test]
fn each_operation_on_floats() {
    [Type::F32, Type::F64].into_iter().for_each(check_operations);
}

/// How a work-item finds its element, from its id.
#[derive(Clone, Copy, Debug)]
enum Index {
    Stride(i64),
    /// A permutation that is worked out in this type, and extended with or without its sign.
    Scrambled(Type, bool),
}

const ACCESSED: usize = 64;
/// The elements that each case has for itself. The middle one is that of work-item 0.
const ROOM: usize = 2 * 9 * ACCESSED;

impl Index {
    fn of(self, id: usize) -> i64 {
        match self {
            Self::Stride(stride) => stride * id as i64,
            Self::Scrambled(_, is_signed) => (id as i64 ^ 21) - if is_signed { 30 } else { 0 },
        }
    }

    fn build(self, b: &mut Builder, id: Value) -> Value {
        match self {
            Self::Stride(stride) => b.op_with(Op::Mul, id, stride as u64),
            Self::Scrambled(ty, is_signed) => {
                let id = b.resize(id, false, ty);
                let index = b.op_with(Op::Xor, id, 21);
                let index = b.op_with(Op::Sub, index, if is_signed { 30 } else { 0 });
                b.resize(index, is_signed, Type::I64)
            }
        }
    }
}

/// Each case complements the elements that its work-items reach, and must leave all the others alone.
#[test]
fn each_kind_of_access_reaches_only_the_active_lanes_elements() {
    let scrambled = [(Type::I32, false), (Type::I32, true), (Type::I64, true)].map(|it| Index::Scrambled(it.0, it.1));
    let indices = [1, -1, 2, 3, 4, -5, 8, 9].map(Index::Stride).into_iter().chain(scrambled);
    let cases: Vec<(Index, bool)> = indices.flat_map(|index| [(index, false), (index, true)]).collect();
    let takes_part = |id: usize| (id * id) & 12 == 0;
    for ty in [Type::I8, Type::I16, Type::I32, Type::F64] {
        let size = ty.bytes() as usize;
        let body = |b: &mut Builder, cells| {
            let id = b.builtin(Builtin::LocalId(0));
            for (case, &(index, is_masked)) in cases.iter().enumerate() {
                let square = b.op(Op::Mul, &[id, id]);
                let low = b.op_with(Op::And, square, if is_masked { 12 } else { 0 });
                let is_active = b.op_with(Op::Eq, low, 0);
                b.open_if(is_active);
                let index = index.build(b, id);
                let bytes = b.op_with(Op::Mul, index, size as u64);
                let at = b.offset(bytes, ((case * ROOM + ROOM / 2) * size) as u64);
                let old = b.load(ty, cells, at);
                let old = b.to_bits(old);
                let new = b.op(Op::Not, &[old]);
                let new = b.reinterpret(new, ty);
                b.store(cells, at, new);
                b.close();
            }
        };
        let mut rng = fastrand::Rng::with_seed(5);
        let before: Vec<u64> = (0..cases.len() * ROOM * size / 8).map(|_| rng.u64(..)).collect();
        let mut expected = before.clone();
        for (case, &(index, is_masked)) in cases.iter().enumerate() {
            for id in (0..ACCESSED).filter(|&id| !is_masked || takes_part(id)) {
                let byte = (case * ROOM + ROOM / 2).wrapping_add_signed(index.of(id) as isize) * size;
                expected[byte / 8] ^= ty.mask() << (byte % 8 * 8);
            }
        }
        for width in widths() {
            let (device, mut words) = (hal(1, width), before.clone());
            run(&*device, &module(&*device, body), ACCESSED, &mut words);
            let wrong = words.iter().zip(&expected).position(|(found, expected)| found != expected);
            assert!(wrong.is_none(), "{ty}, {:?}, with {width:?}", wrong.map(|word| cases[word * 8 / size / ROOM]));
        }
    }
}
