//! Operations on vectors, a register at a time.

use cranelift_codegen::ir::{self, ConstantData, InstBuilder, types};
use smallvec::smallvec;

use super::{Emitter, Parts, REGISTER_BYTES, lanes_in_register, register_type};
use crate::code::{Kind, Value};
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

impl Emitter<'_> {
    pub(super) fn constant_ramp(&mut self, ty: Type, first: u64, stride: i64) -> Parts {
        let first = if ty == Type::Bool { first.wrapping_neg() } else { first };
        let lane = |k: usize| first.wrapping_add(stride.wrapping_mul(k as i64) as u64).to_le_bytes();
        let bytes: Vec<u8> =
            (0..self.code.lanes).flat_map(|k| lane(k).into_iter().take(lane_bytes(ty).into())).collect();
        let mut register = |bytes: &[u8]| {
            let constant = self.b.func.dfg.constants.insert(ConstantData::from(bytes));
            self.b.ins().vconst(register_type(ty), constant)
        };
        if stride == 0 {
            let same = register(&bytes[..REGISTER_BYTES]);
            return smallvec![same; self.registers(ty)];
        }
        bytes.chunks(REGISTER_BYTES).map(register).collect()
    }

    pub(super) fn ramp(&mut self, first: Value, stride: i64) -> Parts {
        let (ty, mut first) = (self.code[first].ty, self.scalar(first));
        if ty == Type::Bool {
            first = self.b.ins().bmask(types::I32, first);
        }
        let same = self.b.ins().splat(register_type(ty), first);
        if stride == 0 {
            return smallvec![same; self.registers(ty)];
        }
        self.constant_ramp(ty, 0, stride).into_iter().map(|steps| self.b.ins().iadd(same, steps)).collect()
    }

    pub(super) fn pack(&mut self, ty: Type, lanes: &[ir::Value]) -> Parts {
        let register = |lanes: &[ir::Value]| {
            let first = self.b.ins().scalar_to_vector(register_type(ty), lanes[0]);
            (1..).zip(&lanes[1..]).fold(first, |register, (k, &lane)| self.b.ins().insertlane(register, lane, k as u8))
        };
        lanes.chunks(lanes_in_register(ty)).map(register).collect()
    }

    pub(super) fn lane(&mut self, vector: Value, lane: usize) -> ir::Value {
        if let Some(scalar) = self.code.splatted(vector) {
            return self.scalar(scalar);
        }
        let count = lanes_in_register(self.code[vector].ty);
        let register = self.parts(vector)[lane / count];
        self.b.ins().extractlane(register, (lane % count) as u8)
    }

    /// A 32-bit lane, extended with zeros. Extracting a lane is slow, so lanes are extracted in pairs.
    pub(super) fn index_in_lane(&mut self, vector: Value, lane: usize) -> ir::Value {
        self.forget_other_blocks();
        let key = (vector, lane / 2);
        let pair = self.pair.filter(|pair| pair.0 == key).map(|pair| pair.1).unwrap_or_else(|| {
            let register = self.parts(vector)[lane / 4];
            let register = self.cast(register, types::I64X2);
            self.b.ins().extractlane(register, (lane / 2 % 2) as u8)
        });
        self.pair = Some((key, pair));
        if lane % 2 == 1 {
            return self.b.ins().ushr_imm_u(pair, 32);
        }
        let low = self.b.ins().ireduce(types::I32, pair);
        self.b.ins().uextend(types::I64, low)
    }

    /// `Any`, `All` or `Bits` of a mask.
    pub(super) fn summary(&mut self, kind: Kind, mask: Value) -> ir::Value {
        let inst = &self.code[mask];
        if (kind, inst.kind) == (Kind::Any, Kind::Op(Op::Not)) {
            let all = self.all_bits(inst.args[0]);
            return self.b.ins().icmp_imm_u(ir::condcodes::IntCC::NotEqual, all, 0b1111);
        }
        match kind {
            Kind::Any => {
                let any = self.joined(Op::Or, mask);
                self.b.ins().vany_true(any)
            }
            Kind::All => {
                let all = self.all_bits(mask);
                self.b.ins().icmp_imm_u(ir::condcodes::IntCC::Equal, all, 0b1111)
            }
            _ => {
                let parts = self.parts(mask);
                let first = self.b.ins().vhigh_bits(types::I32, parts[0]);
                (1..).zip(&parts[1..]).fold(first, |bits, (k, &part)| {
                    let more = self.b.ins().vhigh_bits(types::I32, part);
                    let more = self.b.ins().ishl_imm_u(more, 4 * k);
                    self.b.ins().bor(bits, more)
                })
            }
        }
    }

    /// The registers of a mask, joined into one.
    fn joined(&mut self, op: Op, mask: Value) -> ir::Value {
        let mut parts = self.parts(mask);
        while parts.len() > 1 {
            parts = parts.chunks(2).map(|pair| self.plain_operation(op, types::I32X4, pair)).collect();
        }
        parts[0]
    }

    fn all_bits(&mut self, mask: Value) -> ir::Value {
        let all = self.joined(Op::And, mask);
        self.b.ins().vhigh_bits(types::I32, all)
    }

    /// Picks four 32-bit lanes from the eight of two registers.
    fn shuffled(&mut self, pair: [ir::Value; 2], picks: [u8; 4], to: ir::Type) -> ir::Value {
        let bytes: Vec<u8> = picks.into_iter().flat_map(|pick| 4 * pick..4 * pick + 4).collect();
        let picks = self.b.func.dfg.immediates.push(ConstantData::from(bytes));
        let [a, b] = pair.map(|register| self.cast(register, types::I8X16));
        let shuffled = self.b.ins().shuffle(a, b, picks);
        self.cast(shuffled, to)
    }

    /// The low halves of 64-bit lanes.
    fn narrowed(&mut self, parts: &[ir::Value]) -> Parts {
        parts.chunks(2).map(|pair| self.shuffled([pair[0], pair[1]], [0, 2, 4, 6], types::I32X4)).collect()
    }

    fn widened(&mut self, parts: &[ir::Value], is_signed: bool) -> Parts {
        let halves = |&part: &ir::Value| match is_signed {
            true => [self.b.ins().swiden_low(part), self.b.ins().swiden_high(part)],
            false => [self.b.ins().uwiden_low(part), self.b.ins().uwiden_high(part)],
        };
        parts.iter().flat_map(halves).collect()
    }

    pub(super) fn vector_operation(&mut self, op: Op, value: Value) -> Parts {
        let inst = &self.code[value];
        let (ty, from, to) = (inst.ty, self.code[inst.args[0]].ty, register_type(inst.ty));
        if self.code.goes_lane_by_lane(value) {
            let count = self.code.lanes;
            let lane = |lane| {
                let args: Parts = inst.args.iter().map(|&arg| self.lane(arg, lane)).collect();
                self.operation(op, ty, &args)
            };
            let lanes: Vec<_> = (0..count).map(lane).collect();
            return self.pack(ty, &lanes);
        }
        if op == Op::Select {
            return self.select(ty, [inst.args[0], inst.args[1], inst.args[2]]);
        }
        let mut args: Vec<Parts> = inst.args.iter().map(|&arg| self.parts(arg)).collect();
        match op {
            Op::UExtend | Op::SExtend => return self.widened(&args[0], op == Op::SExtend),
            Op::Truncate => return self.narrowed(&args[0]),
            Op::FConvert => return self.converted(ty, &args[0]),
            Op::CopySign => {
                let sign = self.constant_ramp(ty, ty.sign_bit(), 0)[0];
                return args[0].iter().zip(&args[1]).map(|(&a, &b)| self.b.ins().bitselect(sign, b, a)).collect();
            }
            Op::UToF | Op::SToF if ty == Type::F64 => {
                let convert = |part: ir::Value| {
                    let high = self.shuffled([part, part], [2, 3, 2, 3], types::I32X4);
                    [part, high].map(|half| {
                        let wide = self.widened(&[half], op == Op::SToF)[0];
                        self.plain_operation(op, to, &[wide])
                    })
                };
                return args[0].iter().copied().flat_map(convert).collect();
            }
            Op::Shl | Op::UShr | Op::SShr => args[1] = smallvec![self.lane(inst.args[1], 0); args[0].len()],
            _ => {}
        }
        let register = |k: usize| self.plain_operation(op, to, &args.iter().map(|arg| arg[k]).collect::<Parts>());
        let parts: Parts = (0..args[0].len()).map(register).collect();
        if op.is_test() && lane_bytes(from) == 8 { self.narrowed(&parts) } else { parts }
    }

    fn converted(&mut self, to: Type, parts: &[ir::Value]) -> Parts {
        if to == Type::F64 {
            let promote = |&part: &ir::Value| {
                let high = self.shuffled([part, part], [2, 3, 2, 3], types::F32X4);
                [part, high].map(|half| self.b.ins().fvpromote_low(half))
            };
            return parts.iter().flat_map(promote).collect();
        }
        let demote = |pair: &[ir::Value]| {
            let halves = [pair[0], pair[1]].map(|part| self.b.ins().fvdemote(part));
            self.shuffled(halves, [0, 1, 4, 5], types::F32X4)
        };
        parts.chunks(2).map(demote).collect()
    }

    fn select(&mut self, ty: Type, [condition, yes, no]: [Value; 3]) -> Parts {
        let (to, test) = (register_type(ty), &self.code[condition]);
        let (yeses, noes) = (self.parts(yes), self.parts(no));
        // With the comparison beside it, Cranelift sees a minimum or a maximum.
        if test.kind == Kind::Op(Op::FLt) && (test.args[..] == [yes, no] || test.args[..] == [no, yes]) {
            let extreme = |(&a, &b): (&ir::Value, &ir::Value)| {
                let mask = self.plain_operation(Op::FLt, to, &if test.args[0] == yes { [a, b] } else { [b, a] });
                let mask = self.cast(mask, to);
                self.b.ins().bitselect(mask, a, b)
            };
            return yeses.iter().zip(&noes).map(extreme).collect();
        }
        let mut masks = self.parts(condition);
        if lane_bytes(ty) == 8 {
            let doubled =
                |&mask: &ir::Value| [[0, 0, 1, 1], [2, 2, 3, 3]].map(|it| self.shuffled([mask; 2], it, types::I32X4));
            masks = masks.iter().flat_map(doubled).collect();
        }
        let blend = |k: usize| {
            let [mask, yes, no] = [masks[k], yeses[k], noes[k]].map(|part| self.cast(part, types::I32X4));
            let blended = match self.isa.has_blendv_lowering(types::I32X4) {
                true => self.b.ins().blendv(mask, yes, no),
                false => self.b.ins().bitselect(mask, yes, no),
            };
            self.cast(blended, to)
        };
        (0..masks.len()).map(blend).collect()
    }
}
