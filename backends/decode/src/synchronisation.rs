//! Atomics, barriers and group operations.

use spirv::{GroupOperation, MemorySemantics, Op};

use crate::arithmetic::{BOOL, Class, FLOAT, INT, NUMBER, WRONG_RESULT};
use crate::body::{Body, ResultId};
use crate::error::{Result, require, unsupported};
use crate::words::Raw;
use crate::{Atomic, AtomicOp, Collective, Combine, Group, Operation, Ordering, Route, Scan, Scope, TypeId};

fn atomic_op(op: Op) -> Option<(AtomicOp, Class)> {
    Some(match op {
        Op::AtomicLoad => (AtomicOp::Load, NUMBER),
        Op::AtomicExchange => (AtomicOp::Exchange, NUMBER),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => (AtomicOp::CompareExchange, INT),
        Op::AtomicIIncrement => (AtomicOp::Increment, INT),
        Op::AtomicIDecrement => (AtomicOp::Decrement, INT),
        Op::AtomicISub => (AtomicOp::Sub, INT),
        Op::AtomicIAdd => (AtomicOp::Combine(Combine::IAdd), INT),
        Op::AtomicSMin => (AtomicOp::Combine(Combine::SMin), INT),
        Op::AtomicUMin => (AtomicOp::Combine(Combine::UMin), INT),
        Op::AtomicSMax => (AtomicOp::Combine(Combine::SMax), INT),
        Op::AtomicUMax => (AtomicOp::Combine(Combine::UMax), INT),
        Op::AtomicAnd => (AtomicOp::Combine(Combine::And), INT),
        Op::AtomicOr => (AtomicOp::Combine(Combine::Or), INT),
        Op::AtomicXor => (AtomicOp::Combine(Combine::Xor), INT),
        Op::AtomicFAddEXT => (AtomicOp::Combine(Combine::FAdd), FLOAT),
        Op::AtomicFMinEXT => (AtomicOp::Combine(Combine::FMin), FLOAT),
        Op::AtomicFMaxEXT => (AtomicOp::Combine(Combine::FMax), FLOAT),
        _ => return None,
    })
}

fn group_combine(op: Op) -> Option<(Combine, Class)> {
    Some(match op {
        Op::GroupIAdd | Op::GroupNonUniformIAdd => (Combine::IAdd, INT),
        Op::GroupSMin | Op::GroupNonUniformSMin => (Combine::SMin, INT),
        Op::GroupUMin | Op::GroupNonUniformUMin => (Combine::UMin, INT),
        Op::GroupSMax | Op::GroupNonUniformSMax => (Combine::SMax, INT),
        Op::GroupUMax | Op::GroupNonUniformUMax => (Combine::UMax, INT),
        Op::GroupFAdd | Op::GroupNonUniformFAdd => (Combine::FAdd, FLOAT),
        Op::GroupFMin | Op::GroupNonUniformFMin => (Combine::FMin, FLOAT),
        Op::GroupFMax | Op::GroupNonUniformFMax => (Combine::FMax, FLOAT),
        Op::GroupNonUniformIMul => (Combine::IMul, INT),
        Op::GroupNonUniformFMul => (Combine::FMul, FLOAT),
        Op::GroupNonUniformBitwiseAnd => (Combine::And, INT),
        Op::GroupNonUniformBitwiseOr => (Combine::Or, INT),
        Op::GroupNonUniformBitwiseXor => (Combine::Xor, INT),
        _ => return None,
    })
}

fn group_vote(op: Op) -> Option<Combine> {
    match op {
        Op::GroupAll | Op::GroupNonUniformAll => Some(Combine::And),
        Op::GroupAny | Op::GroupNonUniformAny => Some(Combine::Or),
        _ => None,
    }
}

fn group_route(op: Op) -> Option<Route> {
    Some(match op {
        Op::GroupBroadcast | Op::GroupNonUniformBroadcast => Route::Broadcast,
        Op::GroupNonUniformShuffle | Op::SubgroupShuffleINTEL => Route::Index,
        Op::GroupNonUniformShuffleXor | Op::SubgroupShuffleXorINTEL => Route::Xor,
        Op::GroupNonUniformShuffleUp => Route::Up,
        Op::GroupNonUniformShuffleDown => Route::Down,
        _ => return None,
    })
}

impl Body<'_> {
    fn constant_operand(&mut self, raw: &mut Raw<'_>) -> Result<u32> {
        let value = self.integer_operand(raw)?;
        match self.decoder.integer(value) {
            Some(bits) => Ok(bits as u32),
            None => unsupported("a scope or an ordering that is not a constant"),
        }
    }

    fn scope(&mut self, raw: &mut Raw<'_>) -> Result<Scope> {
        let number = self.constant_operand(raw)?;
        Ok(match spirv::Scope::from_u32(number) {
            Some(spirv::Scope::CrossDevice | spirv::Scope::Device | spirv::Scope::QueueFamily) => Scope::Device,
            Some(spirv::Scope::Workgroup) => Scope::WorkGroup,
            Some(spirv::Scope::Subgroup) => Scope::SubGroup,
            Some(spirv::Scope::Invocation) => Scope::WorkItem,
            _ => return unsupported(format!("scope {number}")),
        })
    }

    fn execution_scope(&mut self, raw: &mut Raw<'_>) -> Result<Scope> {
        let scope = self.scope(raw)?;
        require(matches!(scope, Scope::WorkGroup | Scope::SubGroup), "the scope is no group").map(|()| scope)
    }

    fn ordering(&mut self, scope: Scope, raw: &mut Raw<'_>) -> Result<Ordering> {
        let semantics = MemorySemantics::from_bits_truncate(self.constant_operand(raw)?);
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let (is_shader, sequential) =
            (self.decoder.is_shader, semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT));
        require(!(is_shader && sequential), "Vulkan's memory model has no sequential consistency")?;
        let has = |order, flag| semantics.intersects(both | order) && (!is_shader || semantics.contains(flag));
        let global = if is_shader { MemorySemantics::UNIFORM_MEMORY } else { MemorySemantics::CROSS_WORKGROUP_MEMORY };
        Ok(Ordering {
            scope,
            acquire: has(MemorySemantics::ACQUIRE, MemorySemantics::MAKE_VISIBLE),
            release: has(MemorySemantics::RELEASE, MemorySemantics::MAKE_AVAILABLE),
            sequential,
            global: semantics.contains(global),
            local: semantics.contains(MemorySemantics::WORKGROUP_MEMORY),
        })
    }

    pub fn barrier(&mut self, raw: &mut Raw<'_>) -> Result<Operation> {
        let execution = if raw.op == Op::ControlBarrier { Some(self.execution_scope(raw)?) } else { None };
        let scope = self.scope(raw)?;
        let ordering = self.ordering(scope, raw)?;
        Ok(execution.map_or(Operation::Fence(ordering), |execution| Operation::Barrier(execution, ordering)))
    }

    /// The operands of an atomic instruction, and the type that it works on.
    fn atomic_operands(&mut self, op: AtomicOp, class: Class, raw: &mut Raw<'_>) -> Result<(Operation, TypeId)> {
        let (pointer, space, ty) = self.pointer(raw)?;
        require(class(&self.types()[ty]) && self.types().bits(ty) >= 32, "no atomic access has this type")?;
        require(!space.is_read_only(), "an atomic access is to read-only memory")?;
        let scope = self.scope(raw)?;
        let ordering = self.ordering(scope, raw)?;
        let unequal = if op == AtomicOp::CompareExchange { Some(self.ordering(scope, raw)?) } else { None };
        let has_value = !matches!(op, AtomicOp::Load | AtomicOp::Increment | AtomicOp::Decrement);
        let value = if has_value { Some(self.operand_of(raw, ty)?) } else { None };
        let comparator = unequal.map(|unequal| Ok((self.operand_of(raw, ty)?, unequal))).transpose()?;
        Ok((Operation::Atomic(Atomic { op, pointer, value, comparator, ordering }), ty))
    }

    pub fn atomic_store(&mut self, raw: &mut Raw<'_>) -> Result<Operation> {
        Ok(self.atomic_operands(AtomicOp::Store, NUMBER, raw)?.0)
    }

    pub fn atomic(&mut self, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Option<Operation>> {
        let Some((op, class)) = atomic_op(raw.op) else { return Ok(None) };
        let (operation, ty) = self.atomic_operands(op, class, raw)?;
        require(ty == result_id.ty, WRONG_RESULT).map(|()| Some(operation))
    }

    pub fn group(&mut self, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Option<Operation>> {
        let (types, result, op) = (self.types(), result_id.ty, raw.op);
        let is_uniform = (Op::GroupAll as u32..=Op::GroupSMax as u32).contains(&(op as u32));
        let (scope, collective, value);
        if let Some((combine, class)) = group_combine(op) {
            require(class(types.lane(result)), WRONG_RESULT)?;
            scope = self.execution_scope(raw)?;
            let scan = match raw.named("group operation", GroupOperation::from_u32)? {
                GroupOperation::Reduce => Scan::Reduce,
                GroupOperation::InclusiveScan => Scan::Inclusive,
                GroupOperation::ExclusiveScan => Scan::Exclusive,
                other => return unsupported(format!("the group operation {other:?}")),
            };
            (collective, value) = (Collective::Combine(combine, scan), self.operand_of(raw, result)?);
        } else if let Some(combine) = group_vote(op) {
            require(BOOL(&types[result]), WRONG_RESULT)?;
            scope = self.execution_scope(raw)?;
            (collective, value) = (Collective::Combine(combine, Scan::Reduce), self.operand_of(raw, result)?);
        } else if op == Op::GroupNonUniformBallot {
            require(INT(types.lane(result)) && types.bits(result) == 32 && types.lanes(result).1 == 4, WRONG_RESULT)?;
            scope = self.execution_scope(raw)?;
            require(scope == Scope::SubGroup, "a ballot is not of a sub-group")?;
            (collective, value) = (Collective::Ballot, self.operand_where(raw, |ty| BOOL(&types[ty]))?);
        } else if let Some(route) = group_route(op) {
            require(NUMBER(types.lane(result)) || BOOL(types.lane(result)), WRONG_RESULT)?;
            let is_intel = matches!(op, Op::SubgroupShuffleINTEL | Op::SubgroupShuffleXorINTEL);
            scope = if is_intel { Scope::SubGroup } else { self.execution_scope(raw)? };
            value = self.operand_of(raw, result)?;
            let dimensions = if route == Route::Broadcast && scope == Scope::WorkGroup { 3 } else { 1 };
            let index = self.operand_where(raw, |ty| INT(types.lane(ty)) && types.lanes(ty).1 <= dimensions)?;
            collective = Collective::Fetch(route, index);
        } else {
            return Ok(None);
        }
        Ok(Some(Operation::Group(Group { scope, is_uniform, collective, value })))
    }
}
