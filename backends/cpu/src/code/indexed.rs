//! Builds the accesses of wide vectors whose lanes each have an address of their own.
//!
//! Each takes a scalar address, a vector of the bytes from there to each lane, and the mask of the active lanes if
//! some may not be. In ordinary loads and stores, an inactive lane repeats the access of the last active one.

use smallvec::SmallVec;

use super::{Builder, Isa, Kind, Place, Value};
use falx_ir::{Op, Type};

/// The size of a record, which is a run of fields that one instruction moves for a lane.
pub(crate) const RECORD_BYTES: u8 = 16;

type Fields = SmallVec<[Value; 4]>;

/// The operands that address the lanes of an access.
struct Indexed {
    base: Value,
    indices: Value,
    place: Place,
    scale: u8,
}

impl Builder {
    pub fn gather(
        &mut self,
        addresses: [Value; 2],
        mask: Option<Value>,
        bytes: u8,
        ty: Type,
        is_padded: bool,
    ) -> Value {
        let Indexed { base, indices, place, scale } = self.indexed(addresses, bytes);
        if self.suits_gathers(indices, mask, bytes) {
            let mask = self.or_all_lanes(mask);
            return self.pinned(Kind::Gather(place, scale), ty, true, &[base, indices, mask]);
        }
        let indices = self.refilled(mask, indices);
        self.pinned(Kind::LoadEach { place, scale, is_padded }, ty, true, &[base, indices])
    }

    pub fn scatter(&mut self, addresses: [Value; 2], mask: Option<Value>, bytes: u8, value: Value) {
        let Indexed { base, indices, place, scale } = self.indexed(addresses, bytes);
        if self.code.features.isa == Isa::Avx512 && self.suits_gathers(indices, mask, bytes) {
            let mask = self.or_all_lanes(mask);
            self.effect(Kind::Scatter(place, scale), &[base, indices, mask, value]);
        } else {
            let args = [base, self.refilled(mask, indices), self.refilled(mask, value)];
            self.effect(Kind::StoreEach(place, scale), &args);
        }
    }

    /// Loads a record of `ty`s for each lane, and returns a vector for each field.
    pub fn gather_records(&mut self, addresses: [Value; 2], mask: Option<Value>, ty: Type) -> Fields {
        let Indexed { base, indices, place, scale } = self.indexed(addresses, RECORD_BYTES);
        let args = [base, self.refilled(mask, indices)];
        let load = |row: u8| self.pinned(Kind::LoadRecords(place, scale, row), ty, true, &args);
        let rows: Fields = (0..RECORD_BYTES / ty.bytes() as u8).map(load).collect();
        self.transposed(rows)
    }

    pub fn scatter_records(&mut self, addresses: [Value; 2], mask: Option<Value>, fields: &[Value]) {
        let Indexed { base, indices, place, scale } = self.indexed(addresses, RECORD_BYTES);
        let (indices, fields) =
            (self.refilled(mask, indices), fields.iter().map(|&it| self.refilled(mask, it)).collect());
        for (row, records) in (0..).zip(self.transposed(fields)) {
            self.effect(Kind::StoreRecords(place, scale, row), &[base, indices, records]);
        }
    }

    /// Transposes the square that the vectors form in each 16 bytes.
    fn transposed(&mut self, mut rows: Fields) -> Fields {
        let (ty, half) = (self.code[rows[0]].ty, rows.len() / 2);
        for _ in 0..rows.len().ilog2() {
            let row = |k: usize| {
                self.pure(Kind::Interleave { is_upper: k % 2 == 1 }, ty, true, &[rows[k / 2], rows[k / 2 + half]])
            };
            rows = (0..rows.len()).map(row).collect();
        }
        rows
    }

    /// The mask, or else one with every lane set.
    pub fn or_all_lanes(&mut self, mask: Option<Value>) -> Value {
        let yes = self.constant(Type::Bool, 1);
        mask.unwrap_or_else(|| self.splat(yes))
    }

    /// Whether the instructions that gather and scatter are quicker for an access than ordinary ones.
    fn suits_gathers(&self, indices: Value, mask: Option<Value>, bytes: u8) -> bool {
        self.code.features.gathers && bytes >= 4 && (mask.is_some() || self.code.constant_lanes(indices).is_none())
    }

    fn refilled(&mut self, mask: Option<Value>, vector: Value) -> Value {
        match mask.filter(|_| self.code.splatted(vector).is_none()) {
            Some(mask) => self.pure(Kind::Refill, self.code[vector].ty, true, &[mask, vector]),
            None => vector,
        }
    }

    fn indexed(&mut self, [start, offsets]: [Value; 2], bytes: u8) -> Indexed {
        let (base, indices, scale) = self.split_offsets(start, offsets);
        let (base, offset) = self.split_address(base);
        Indexed { base, indices, place: Place { offset, bytes }, scale }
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
}
