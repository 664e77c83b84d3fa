//! Loads and stores of scalars, and of lanes that lie side by side.

use iced_x86::Code::*;
use smallvec::smallvec;

use super::super::function::{Address, Arg, Base, Reg, Size};
use super::super::opcode::form;
use super::{Parts, Selector, by_width, scalar_size};
use crate::code::{Inst, Kind, Place, Value};
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

impl Selector<'_> {
    pub(super) fn address(&mut self, base: Value, offset: i32) -> Address {
        let address = match self.fusible(base, Op::Add) {
            Some(_) => self.sum(base),
            None => Address::new(Base::Reg(self.scalar(base).name), 0),
        };
        address.plus(offset as isize)
    }

    /// The line goes only as far as the second cache, since the rows of a tile often compete for one set of the first.
    pub(super) fn prefetch(&mut self, base: Value, offset: i32) {
        let address = self.address(base, offset);
        self.effect(Prefetcht1_m8, &[Arg::Memory(address)]);
    }

    pub(super) fn load_scalar(&mut self, ty: Type, bytes: u8, from: Arg) -> Reg {
        let code = match (ty, bytes) {
            (Type::F32, _) => self.single([Movd_xmm_rm32, VEX_Vmovd_xmm_rm32]),
            (Type::F64, _) => self.single([Movq_xmm_xmmm64, VEX_Vmovq_xmm_xmmm64]),
            (_, 1) => Movzx_r32_rm8,
            (_, 2) => Movzx_r32_rm16,
            _ => by_width(ty, Mov_r32_rm32, Mov_r64_rm64),
        };
        self.define(code, scalar_size(ty), &[from])
    }

    pub(super) fn store_scalar(&mut self, to: Address, bytes: u8, value: Reg) {
        let (code, size) = match (value.size, bytes) {
            (Size::Xmm, 4) => (self.single([Movd_rm32_xmm, VEX_Vmovd_rm32_xmm]), Size::Xmm),
            (Size::Xmm, _) => (self.single([Movq_xmmm64_xmm, VEX_Vmovq_xmmm64_xmm]), Size::Xmm),
            (_, 1) => (Mov_rm8_r8, Size::Byte),
            (_, 2) => (Mov_rm16_r16, Size::Word),
            (size, _) => (form(Mov_rm32_r32, size.rank()), size),
        };
        self.effect(code, &[Arg::Memory(to), value.sized(size).into()]);
    }

    /// For each part of a vector, the operand that masks its access.
    fn masks_of_access(&mut self, ty: Type, mask: Option<Value>) -> Vec<Option<Arg>> {
        let Some(mask) = mask else { return vec![None; self.part_count(ty)] };
        let mask = self.parts(mask);
        self.mask_for(ty, &mask).into_iter().map(|part| Some(self.mask_operand(self.width(ty), part))).collect()
    }

    pub(super) fn load(&mut self, place: Place, load: Value) -> Parts {
        let inst = &self.code[load];
        let address = self.address(inst.args[0], place.offset);
        if inst.is_vector {
            return self.load_vector(inst.ty, place.bytes, address, inst.args.get(1).copied());
        }
        self.last_load = (place.bytes == lane_bytes(inst.ty)).then_some((load, address));
        self.unchanged = self.last_load.map(|_| load);
        smallvec![self.load_scalar(inst.ty, place.bytes, Arg::Memory(address)).into()]
    }

    pub(super) fn load_vector(&mut self, ty: Type, bytes: u8, address: Address, mask: Option<Value>) -> Parts {
        let (size, step) = (self.width(ty), self.lanes_in_part(ty) * usize::from(bytes));
        let code = match bytes {
            1 => VEX_Vpmovzxbd_xmm_xmmm32,
            2 => VEX_Vpmovzxwd_xmm_xmmm64,
            _ => by_width(ty, VEX_Vmovups_xmm_xmmm128, VEX_Vmovupd_xmm_xmmm128),
        };
        let (code, masks) = (self.packed(code, size), self.masks_of_access(ty, mask));
        let load = |(k, mask): (usize, Option<Arg>)| {
            let from = Arg::Memory(address.plus((k * step) as isize));
            Arg::from(match mask {
                None => self.define(code, size, &[from]),
                Some(mask @ Arg::Masked(_)) => self.define(code, size, &[from, mask, Arg::Zeroing]),
                Some(mask) => self.define(form(VEX_Vmaskmovps_xmm_xmm_m128, size.rank()), size, &[mask, from]),
            })
        };
        masks.into_iter().enumerate().map(load).collect()
    }

    pub(super) fn store(&mut self, place: Place, inst: &Inst) {
        let (address, value) = (self.address(inst.args[0], place.offset), inst.args[inst.args.len() - 1]);
        if inst.is_vector {
            self.store_vector(place.bytes, address, (inst.args.len() == 3).then(|| inst.args[1]), value);
        } else if let Some(term) = self.added_in_place(place, inst) {
            let size = scalar_size(inst.ty);
            let (code, term) = match self.code.bits(term).and_then(|bits| Arg::number(size, bits)) {
                Some(constant) => (Add_rm32_imm32, constant),
                None => (Add_rm32_r32, self.scalar(term).into()),
            };
            self.effect(form(code, size.rank()), &[Arg::Memory(address), term]);
        } else {
            let value = self.scalar(value);
            self.store_scalar(address, place.bytes, value);
        }
    }

    /// What a store adds to the integer that was just loaded from its place, if nothing else uses that or the sum.
    fn added_in_place(&self, place: Place, store: &Inst) -> Option<Value> {
        let (load, sum) = (self.unchanged?, store.args[1]);
        let &[a, b] = self.fusible(sum, Op::Add)? else { return None };
        let is_same_place = self.code[load].kind == Kind::Load(place) && self.code[load].args[0] == store.args[0];
        (is_same_place && self.uses[load.0] == 1 && self.uses[sum.0] == 1 && [a, b].contains(&load))
            .then_some(if a == load { b } else { a })
    }

    pub(super) fn stream(&mut self, place: Place, inst: &Inst) {
        let (address, size) = (self.address(inst.args[0], place.offset), self.width(inst.ty));
        for (k, part) in self.registers(inst.args[1]).into_iter().enumerate() {
            let to = Arg::Memory(address.plus((k * size.bytes()) as isize));
            self.effect(self.packed(VEX_Vmovntps_m128_xmm, size), &[to, part.into()]);
        }
    }

    pub(super) fn store_vector(&mut self, bytes: u8, address: Address, mask: Option<Value>, value: Value) {
        let ty = self.code[value].ty;
        let (size, step) = (self.width(ty), self.lanes_in_part(ty) * usize::from(bytes));
        let whole = by_width(ty, VEX_Vmovups_xmmm128_xmm, VEX_Vmovupd_xmmm128_xmm);
        for (k, (part, mask)) in self.registers(value).into_iter().zip(self.masks_of_access(ty, mask)).enumerate() {
            let address = address.plus((k * step) as isize);
            let code = match (bytes, mask) {
                (1 | 2, _) if !self.has_avx512() => {
                    let packed = self.narrow_part(size, part.into(), bytes);
                    match step {
                        16 => self.effect(whole, &[Arg::Memory(address), packed.into()]),
                        _ => self.store_scalar(address, step as u8, packed),
                    }
                    continue;
                }
                (_, Some(mask @ Arg::Use(_))) => {
                    let code = form(VEX_Vmaskmovps_m128_xmm_xmm, size.rank());
                    self.effect(code, &[Arg::Memory(address), mask, part.into()]);
                    continue;
                }
                (1, _) => form(EVEX_Vpmovdb_xmmm32_k1z_xmm, size.rank()),
                (2, _) => form(EVEX_Vpmovdw_xmmm64_k1z_xmm, size.rank()),
                _ => self.packed(whole, size),
            };
            self.effect(code, &[&[Arg::Memory(address), part.into()], mask.as_slice()].concat());
        }
    }
}
