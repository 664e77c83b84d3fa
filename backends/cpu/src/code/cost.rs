//! An estimate of the time that code takes, by which scalar and vector code are compared.

use super::{Code, Isa, Kind, Node, Value};
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

/// The number of iterations that is assumed for a loop.
const ITERATIONS: f64 = 8.0;

impl Code {
    /// The cost of one work-item, in simple instructions.
    pub fn cost(&self) -> f64 {
        // Two of the loops are those over the rows and the columns of the group.
        self.cost_of(&self.body) / (ITERATIONS * ITERATIONS * self.lanes as f64)
    }

    fn cost_of(&self, nodes: &[Node]) -> f64 {
        let cost = |node: &Node| {
            let inner = node.regions().iter().map(|inner| self.cost_of(inner)).sum::<f64>();
            match node {
                Node::Inst(value) => self.instruction_cost(*value) as f64,
                Node::Loop(..) => ITERATIONS * (inner + 1.0),
                Node::If(..) => inner + 1.0,
                _ => inner,
            }
        };
        nodes.iter().take_while(|node| !matches!(node, Node::Rare)).map(cost).sum()
    }

    fn instruction_cost(&self, value: Value) -> usize {
        let inst = &self[value];
        let widest = inst.args.iter().filter(|&&arg| self[arg].is_vector).map(|&arg| lane_bytes(self[arg].ty));
        let widest = widest.chain(inst.is_vector.then_some(lane_bytes(inst.ty))).max();
        let registers =
            widest.map_or(1, |bytes| (self.lanes * usize::from(bytes)).div_ceil(self.features.isa.register_bytes()));
        let lanes = if widest.is_some() { self.lanes } else { 1 };
        match inst.kind {
            Kind::Get(_) | Kind::Set(_) | Kind::Op(Op::Bitcast) => 0,
            Kind::Lane(_) => 2,
            Kind::Pack => 2 * lanes,
            // The ordinary accesses that follow also do the work of the inactive lanes.
            Kind::Refill => 4 * lanes,
            Kind::LoadEach { .. } if self.constant_lanes(inst.args[1]).is_some() => lanes,
            // These are only a little quicker than the ordinary accesses that they replace, and a mask saves no time.
            Kind::Gather(..) | Kind::Scatter(..) => lanes * if self.bits(inst.args[2]) == Some(1) { 5 } else { 9 },
            Kind::LoadEach { .. } | Kind::StoreEach(..) => 5 * lanes,
            Kind::LoadRecords(..) | Kind::StoreRecords(..) => lanes * usize::from(lane_bytes(inst.ty)) / 8,
            Kind::Call(_) => 60 * lanes,
            Kind::Atomic(..) => 20,
            Kind::Op(op) if op.divides() => 16 * lanes,
            Kind::Op(_) if inst.is_vector && self.goes_lane_by_lane(value) => 4 * lanes,
            Kind::Op(Op::FDiv | Op::Sqrt) => 12 * registers,
            Kind::Op(Op::Mul) if inst.is_vector && inst.ty == Type::I64 => 6 * registers,
            _ => registers,
        }
    }

    /// Whether the processor lacks an instruction for an operation on vectors.
    pub fn goes_lane_by_lane(&self, value: Value) -> bool {
        use Op::*;
        let (inst, isa) = (&self[value], self.features.isa);
        let (Kind::Op(op), from) = (inst.kind, self[inst.args[0]].ty) else { return false };
        match op {
            UToF | SToF | FToU | FToS | LeadingZeros if isa == Isa::Avx512 => false,
            Shl | UShr | SShr => !isa.is_wide() && self.splatted(inst.args[1]).is_none(),
            UMulHi | SMulHi => !isa.is_wide() || from == Type::I64,
            UToF | SToF => from == Type::I64,
            FToS if isa.is_wide() => inst.ty != Type::I32,
            FToU | FToS => (from, inst.ty) != (Type::F32, Type::I32),
            Add | Sub | Mul | And | Or | Xor | Not | UMin | SMin | UMax | SMax => false,
            Select | UExtend | SExtend | Truncate | FConvert | F32ToF16 | Bitcast => false,
            _ => !op.is_test() && !inst.ty.is_float(),
        }
    }
}
