//! Builds loads and stores. The terms of an address are reassociated so that the loop-invariant ones can be hoisted.

use smallvec::SmallVec;

use super::{Builder, Kind, Place, Value};
use crate::frame::{CACHE_LINE, lane_bytes};
use falx_ir::{Op, Type};

/// How many sums and products of one address are taken apart.
const STEPS: usize = 32;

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

    /// The address must be a multiple of [`CACHE_LINE`].
    pub fn stream(&mut self, address: Value, value: Value) {
        let ((base, offset), bytes) = (self.split_address(address), lane_bytes(self.code[value].ty));
        self.effect(Kind::Stream(Place { offset, bytes }), &[base, value]);
    }

    /// Prefetches this many bytes.
    pub fn prefetch(&mut self, address: Value, bytes: usize) {
        let (base, offset) = self.split_address(address);
        (0..bytes as i32).step_by(CACHE_LINE).for_each(|line| _ = self.effect(Kind::Prefetch(offset + line), &[base]));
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
    pub(super) fn split_address(&mut self, address: Value) -> (Value, i32) {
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
