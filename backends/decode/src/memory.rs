//! Loads, stores and access chains.

use spirv::{MemoryAccess, Op};

use crate::arithmetic::{INT, WRONG_RESULT};
use crate::body::{Body, ResultId};
use crate::declarations::Definition;
use crate::error::{Result, malformed, require, unsupported};
use crate::words::Raw;
use crate::{BuiltIn, Operation, Space, Stride, Type, TypeId, ValueId, ValueKind};

/// Whether the memory operands, which come next, have this flag.
fn has_access(raw: &Raw<'_>, flag: MemoryAccess) -> bool {
    raw.rest.first().is_some_and(|access| access & flag.bits() != 0)
}

impl Body<'_> {
    /// An operand that is a pointer, with its space and its pointee.
    pub fn pointer(&mut self, raw: &mut Raw<'_>) -> Result<(ValueId, Space, TypeId)> {
        let value = self.operand(raw)?;
        match self.types().pointer(self.type_of(value)) {
            Some((space, pointee)) => Ok((value, space, pointee)),
            None => malformed("an operand is not a pointer"),
        }
    }

    /// The alignment that the memory operands promise, or else that of the type.
    fn alignment(&self, pointee: TypeId, raw: &mut Raw<'_>) -> Result<u32> {
        let layout = self.types().layout(pointee);
        require(layout.bytes > 0, "the pointee has no size")?;
        let is_given = raw.word().is_ok_and(|access| access & MemoryAccess::ALIGNED.bits() != 0);
        let align = if is_given { raw.word()? } else { layout.align };
        require(align.is_power_of_two(), "an alignment is not a power of two").map(|()| align)
    }

    fn is_private(&self, raw: &Raw<'_>) -> bool {
        self.decoder.is_shader && !has_access(raw, MemoryAccess::NON_PRIVATE_POINTER)
    }

    pub fn write(&mut self, raw: &mut Raw<'_>) -> Result<Operation> {
        let (target, space, pointee) = self.pointer(raw)?;
        require(!space.is_read_only(), "read-only memory is written")?;
        if raw.op == Op::Store {
            let value = self.operand_of(raw, pointee)?;
            let is_private = self.is_private(raw);
            return Ok(Operation::Store { pointer: target, value, align: self.alignment(pointee, raw)?, is_private });
        }
        if self.decoder.is_shader {
            return unsupported("this instruction in a shader");
        }
        let (source, _, source_pointee) = self.pointer(raw)?;
        if raw.op == Op::CopyMemorySized {
            return Ok(Operation::CopyMemory { target, source, count: Some(self.integer_operand(raw)?), bytes: 1 });
        }
        require(pointee == source_pointee, "the pointees differ")?;
        Ok(Operation::CopyMemory { target, source, count: None, bytes: self.types().layout(pointee).bytes })
    }

    pub fn access(&mut self, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Option<Operation>> {
        Ok(Some(match raw.op {
            Op::Load => {
                if let Some(&Definition::Value(value)) = raw.rest.first().and_then(|id| self.decoder.ids.get(id))
                    && let ValueKind::BuiltIn(name) = self.decoder.module[value].kind
                {
                    return self.built_in(name, result_id.ty).map(Some);
                }
                let (pointer, _, pointee) = self.pointer(raw)?;
                require(pointee == result_id.ty, WRONG_RESULT)?;
                let (is_volatile, is_private) = (has_access(raw, MemoryAccess::VOLATILE), self.is_private(raw));
                Operation::Load { pointer, align: self.alignment(pointee, raw)?, is_volatile, is_private }
            }
            Op::AccessChain | Op::InBoundsAccessChain => self.chain(result_id.ty, false, raw)?,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.chain(result_id.ty, true, raw)?,
            _ => return Ok(None),
        }))
    }

    fn built_in(&self, name: BuiltIn, result: TypeId) -> Result<Operation> {
        use BuiltIn::*;
        let lanes = match name {
            GlobalInvocationId | LocalInvocationId | WorkgroupId | WorkgroupSize | EnqueuedWorkgroupSize => 3,
            NumWorkgroups | GlobalSize | GlobalOffset => 3,
            GlobalLinearId | LocalInvocationIndex | WorkDim => 1,
            SubgroupSize | SubgroupMaxSize | SubgroupId | SubgroupLocalInvocationId => 1,
            NumSubgroups | NumEnqueuedSubgroups => 1,
            _ => return unsupported(format!("the built-in {name:?}")),
        };
        let is_size = lanes == 3 || matches!(name, GlobalLinearId | LocalInvocationIndex);
        let bits = if is_size && !self.decoder.is_shader { 64 } else { 32 };
        let types = self.types();
        let fits = INT(types.lane(result)) && types.lanes(result).1 == lanes && types.bits(result) == bits;
        require(fits, WRONG_RESULT).map(|()| Operation::BuiltIn(name))
    }

    fn chain(&mut self, result: TypeId, has_element: bool, raw: &mut Raw<'_>) -> Result<Operation> {
        let types = self.types();
        let (base, space, mut ty) = self.pointer(raw)?;
        let (mut bytes, mut strides) = (0, Vec::new());
        if has_element {
            strides.push(Stride { index: self.integer_operand(raw)?, bytes: types.layout(ty).bytes });
        }
        for index in raw.list(|raw| self.integer_operand(raw))? {
            if let Type::Array(element, _) | Type::Vector(element, _) = types[ty] {
                strides.push(Stride { index, bytes: types.layout(element).bytes });
                ty = element;
                continue;
            }
            let member = self.decoder.integer(index).and_then(|index| types.part(ty, index.try_into().ok()?));
            let Some((member, before, _)) = member else { return malformed("an index names no member") };
            (ty, bytes) = (member, bytes + u64::from(before));
        }
        require(types.pointer(result) == Some((space, ty)), WRONG_RESULT)?;
        strides.retain(|stride| self.decoder.integer(stride.index) != Some(0));
        Ok(Operation::Offset { base, bytes, strides })
    }
}
