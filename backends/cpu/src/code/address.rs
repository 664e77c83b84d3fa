//! Builds loads and stores. The terms of an address are reassociated so that the loop-invariant ones can be hoisted.

use smallvec::SmallVec;

use super::{Builder, Kind, Place, Value};
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

/// How many sums and products of one address are taken apart.
const STEPS: usize = 32;
const CACHE_LINE: usize = 64;

/// A constant, and values with their factors. Arithmetic wraps, so any order gives the same bits.
#[derive(Default)]
struct Sum {
    constant: u64,
    terms: SmallVec<[(Value, u64); 8]>,
    steps: usize,
}

impl Builder {
    pub fn load(&mut self, address: Value, bytes: u8, ty: Type, is_vector: bool) -> Value {
        let (base, offset) = self.split_address(address);
        self.pinned(Kind::Load(Place { offset, bytes }), ty, is_vector, &[base])
    }

    pub fn store(&mut self, address: Value, bytes: u8, value: Value) {
        let (base, offset) = self.split_address(address);
        self.effect(Kind::Store(Place { offset, bytes }), &[base, value]);
    }

    pub fn load_masked(&mut self, address: Value, bytes: u8, ty: Type, mask: Option<Value>) -> Value {
        let (base, offset) = self.split_address(address);
        self.pinned(Kind::Load(Place { offset, bytes }), ty, true, &[&[base], mask.as_slice()].concat())
    }

    pub fn store_masked(&mut self, address: Value, bytes: u8, mask: Option<Value>, value: Value) {
        let (base, offset) = self.split_address(address);
        self.effect(Kind::Store(Place { offset, bytes }), &[&[base], mask.as_slice(), &[value]].concat());
    }

    /// Prefetches this many bytes.
    pub fn prefetch(&mut self, address: Value, bytes: usize) {
        let (base, offset) = self.split_address(address);
        (0..bytes as i32).step_by(CACHE_LINE).for_each(|line| _ = self.effect(Kind::Prefetch(offset + line), &[base]));
    }

    pub fn load_strided(&mut self, address: Value, stride: i8, ty: Type) -> Value {
        let (base, offset) = self.split_address(address);
        self.pinned(Kind::LoadStrided(Place { offset, bytes: lane_bytes(ty) }, stride), ty, true, &[base])
    }

    /// `offsets` is a vector of the bytes from `start` to each lane.
    pub fn gather(&mut self, [start, offsets]: [Value; 2], mask: Value, ty: Type) -> Value {
        let (base, indices, scale) = self.split_offsets(start, offsets);
        let (base, offset) = self.split_address(base);
        self.pinned(Kind::Gather(Place { offset, bytes: lane_bytes(ty) }, scale), ty, true, &[base, indices, mask])
    }

    pub fn scatter(&mut self, [start, offsets]: [Value; 2], mask: Value, value: Value) {
        let (base, indices, scale) = self.split_offsets(start, offsets);
        let ((base, offset), bytes) = (self.split_address(base), lane_bytes(self.code[value].ty));
        self.effect(Kind::Scatter(Place { offset, bytes }, scale), &[base, indices, mask, value]);
    }

    /// The same addresses as a scalar base, and as signed indices with their scale. The indices are 32 bits if they can be.
    fn split_offsets(&mut self, mut base: Value, mut indices: Value) -> (Value, Value, u8) {
        let mut scale: u64 = 1;
        loop {
            let (kind, args) = (self.code[indices].kind, self.code[indices].args.clone());
            let uniform = args.iter().enumerate().find_map(|(k, &arg)| Some((self.code.splatted(arg)?, k)));
            let mut add = |b: &mut Self, term: Value| {
                let term = b.op_with(Op::Mul, term, scale);
                base = b.op(Op::Add, &[base, term]);
            };
            match (kind, uniform) {
                (Kind::Op(Op::Add), Some((term, k))) => {
                    add(self, term);
                    indices = args[1 - k];
                }
                (Kind::Op(Op::Shl), _)
                    if let Some(by) = self.code.bits(args[1]).filter(|&by| by <= 3 && scale << by <= 8) =>
                {
                    (indices, scale) = (args[0], scale << by);
                }
                (Kind::Op(Op::SExtend), _) => return (base, args[0], scale as u8),
                // An unsigned index with its top bit flipped is a signed one, counted from the middle of its range.
                (Kind::Op(Op::UExtend), _) => {
                    let middle = self.constant(Type::I64, 1 << 31);
                    add(self, middle);
                    return (base, self.op_with(Op::Xor, args[0], 1 << 31), scale as u8);
                }
                (Kind::Ramp(stride), _) if stride.unsigned_abs() < 1 << 24 => {
                    add(self, args[0]);
                    let zero = self.constant(Type::I32, 0);
                    return (base, self.ramp(zero, stride), scale as u8);
                }
                _ => return (base, indices, scale as u8),
            }
        }
    }

    pub fn address_of_word(&mut self, word: usize) -> Value {
        let frame = self.pure(Kind::Frame, Type::I64, false, &[]);
        self.op_with(Op::Add, frame, 8 * word as u64)
    }

    pub fn set_word(&mut self, word: usize, value: Value) {
        let address = self.address_of_word(word);
        self.store(address, lane_bytes(self.code[value].ty), value);
    }

    pub fn tidied_address(&mut self, address: Value) -> Value {
        let (base, offset) = self.split_address(address);
        self.op_with(Op::Add, base, offset as u64)
    }

    /// The same address, as a base and a small constant.
    fn split_address(&mut self, address: Value) -> (Value, i32) {
        let mut sum = Sum::default();
        self.take_apart(address, 1, &mut sum);
        sum.terms.sort_by_key(|&(value, _)| (self.depth(value), value));
        let offset = if (sum.constant as i64).unsigned_abs() < 1 << 30 { sum.constant as i32 } else { 0 };
        let mut base = self.constant(Type::I64, sum.constant.wrapping_sub(offset as u64));
        for (value, factor) in sum.terms {
            let (op, factor) = if (factor as i64) < 0 { (Op::Sub, factor.wrapping_neg()) } else { (Op::Add, factor) };
            let term = self.op_with(Op::Mul, value, factor);
            base = self.op(op, &[base, term]);
        }
        (base, offset)
    }

    fn take_apart(&self, value: Value, factor: u64, sum: &mut Sum) {
        let inst = &self.code[value];
        sum.steps += 1;
        let by = inst.args.get(1).and_then(|&arg| self.code.bits(arg));
        match (inst.kind, by, sum.steps <= STEPS) {
            (Kind::Constant(bits), ..) => sum.constant = sum.constant.wrapping_add(bits.wrapping_mul(factor)),
            (Kind::Op(op @ (Op::Add | Op::Sub)), _, true) => {
                self.take_apart(inst.args[0], factor, sum);
                self.take_apart(inst.args[1], if op == Op::Add { factor } else { factor.wrapping_neg() }, sum);
            }
            (Kind::Op(Op::Mul), Some(by), true) => self.take_apart(inst.args[0], factor.wrapping_mul(by), sum),
            (Kind::Op(Op::Shl), Some(by), true) => self.take_apart(inst.args[0], factor << (by % 64), sum),
            _ => match sum.terms.iter_mut().find(|term| term.0 == value) {
                Some(term) => term.1 = term.1.wrapping_add(factor),
                None => sum.terms.push((value, factor)),
            },
        }
    }
}
