//! The instructions inside a block.

use falx_hal::Result;
use falx_ir::{AtomicOp, Builtin, Inst, Kind, Line, Op, Order, Scope, Spirv, TileOp, Type, Value, intern};
use falx_spirv_decode::{
    self as spirv, Atomic, BuiltIn, Collective, Combine, Conversion, Group, Instruction, Number, Operation, Rounding,
    Route, Scan, Stride, ValueId,
};

use crate::value::{Meaning, Pointer};
use crate::{Reader, foreign};

impl Reader<'_> {
    pub fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        if std::mem::replace(&mut self.location, instruction.location) != instruction.location
            && let Some(spirv::Location { file, line }) = instruction.location
        {
            self.b.at(Line { file: intern(&self.module.strings[file]), line, column: 0 });
        }
        let meaning = match (&instruction.operation, instruction.result) {
            (Operation::Variable, _) => return Ok(()),
            (Operation::Barrier(spirv::Scope::WorkGroup, _), _) => {
                self.b.barrier();
                return Ok(());
            }
            (Operation::Barrier(spirv::Scope::SubGroup, _), _) => {
                self.b.sub_group_barrier();
                return Ok(());
            }
            (&Operation::Group(Group { collective: Collective::Ballot, value, .. }), _) => {
                let condition = self.value(value)?;
                let words = self.b.ballot(condition);
                self.composite(words.into())
            }
            (&Operation::Tile(tile), _) => match self.tile(tile)? {
                Some(meaning) => meaning,
                None => return Ok(()),
            },
            (&Operation::Insert { part, composite, first_scalar }, _) => {
                let mut parts = self.parts(composite)?;
                *parts.get_mut(first_scalar as usize).ok_or_else(|| foreign("such a composite"))? = self.value(part)?;
                self.composite(parts)
            }
            (Operation::Construct(parts), _) => {
                let parts = self.values(parts)?;
                self.composite(parts)
            }
            (&Operation::Convert(_, pointer), _)
                if let Some((spirv::Space::Local, _)) = self.module.types.pointer(self.module[pointer].ty) =>
            {
                let address = self.address(pointer, Type::WORDS)?;
                Meaning::Value(self.b.tile(TileOp::Address, &address, Type::I64, 1)[0])
            }
            (&Operation::Store { pointer, value, .. }, _) => {
                let ([base, offset], value) = (self.address(pointer, self.ty(value)?)?, self.value(value)?);
                self.b.store(base, offset, value);
                return Ok(());
            }
            (Operation::Atomic(atomic), _) => return self.atomic(atomic, instruction),
            (&Operation::Copy(id), _) => self.meaning(id)?,
            (Operation::Offset { base, bytes: 0, strides }, _) => {
                let pointer = self.pointer(*base)?;
                Meaning::Pointer(strides.iter().try_fold(pointer, |pointer, &stride| self.step(pointer, stride))?)
            }
            (&Operation::BuiltIn(name), Some(result)) if self.ty(result).is_err() => Meaning::Ids(name),
            (_, Some(result)) => Meaning::Value(self.computation(instruction, self.ty(result)?)?),
            (operation, None) => return Err(foreign(format_args!("{operation:?}"))),
        };
        instruction.result.into_iter().for_each(|result| self.meanings[result.0] = Some(meaning));
        Ok(())
    }

    /// Adds an instruction that gives a value of type `ty`.
    fn computation(&mut self, instruction: &Instruction, ty: Type) -> Result<Value> {
        let refusal = || foreign(format_args!("{:?}", instruction.operation));
        let mut spirv = Spirv::Core(instruction.opcode);
        let operands = match instruction.operation {
            Operation::BuiltIn(name) => return self.builtin(name, 0),
            Operation::Extract { composite, first_scalar } => {
                if let Meaning::Parts(number) = self.meaning(composite)? {
                    return self.composites[number].get(first_scalar as usize).copied().ok_or_else(refusal);
                }
                let Meaning::Ids(name) = self.meaning(composite)? else { return Err(refusal()) };
                return self.builtin(name, first_scalar as u8);
            }
            Operation::Load { pointer, is_volatile, .. } => {
                let [base, offset] = self.address(pointer, ty)?;
                return Ok(if is_volatile {
                    self.b.volatile_load(ty, base, offset)
                } else {
                    self.b.load(ty, base, offset)
                });
            }
            Operation::Group(Group {
                scope: spirv::Scope::SubGroup,
                collective: Collective::Combine(Combine::Or, Scan::Reduce),
                value,
                ..
            }) if ty == Type::Bool => {
                let condition = self.value(value)?;
                return Ok(self.b.any(Scope::SubGroup, condition));
            }
            Operation::Group(Group { scope: spirv::Scope::SubGroup, collective, value, .. }) => {
                let Collective::Fetch(Route::Index | Route::Broadcast, lane) = collective else {
                    return Err(refusal());
                };
                let (value, lane) = (self.value(value)?, self.value(lane)?);
                let lane = self.b.resize(lane, false, Type::I64);
                return Ok(self.b.shuffle(Scope::SubGroup, value, lane));
            }
            Operation::Math(function, ref operands) => {
                spirv = Spirv::Library(function);
                operands.clone()
            }
            Operation::Convert(conversion, id) if is_as_in_rust(conversion) => vec![id],
            Operation::Bitcast(id) if self.ty(id)? == ty => return self.value(id),
            Operation::Bitcast(id) | Operation::Unary(_, id) => vec![id],
            Operation::Int { operands, .. } | Operation::Float(_, operands) | Operation::Compare(_, operands) => {
                operands.into()
            }
            Operation::Select { condition, operands: [yes, no] } => vec![condition, yes, no],
            Operation::ExtractDynamic { vector, index } => vec![vector, index],
            Operation::InsertDynamic { vector, element, index } => vec![vector, element, index],
            _ => return Err(refusal()),
        };
        let args = self.values(&operands)?;
        let types: Vec<Type> = args.iter().map(|&arg| self.b.ty(arg)).collect();
        let (op, result) = (Op::from_spirv(spirv, &types, ty).ok_or_else(refusal)?, self.b.kernel.values.fresh(ty));
        self.b.push(Inst { location: self.b.location(), ..Inst::new(Kind::Op(op), &args, &[result]) });
        Ok(result)
    }

    fn builtin(&mut self, name: BuiltIn, dimension: u8) -> Result<Value> {
        let row = Builtin::table(dimension).into_iter().find(|row| row.1 == name);
        Ok(self.b.builtin(row.ok_or_else(|| foreign(format_args!("the built-in {name:?}")))?.0))
    }

    /// Falx moves a pointer at most twice: by bytes, and then by elements.
    fn step(&mut self, pointer: Pointer, stride: Stride) -> Result<Pointer> {
        let index = self.value(stride.index)?;
        match (stride.bytes, pointer.elements, self.b.kernel.values.bits(pointer.bytes)) {
            (1, None, Some(0)) => Ok(Pointer { bytes: index, ..pointer }),
            (size, None, _) => Ok(Pointer { elements: Some((index, size.into())), ..pointer }),
            _ => Err(foreign("an access chain of several indices")),
        }
    }

    /// The base and the offset of an access to a `ty`.
    pub fn address(&mut self, pointer: ValueId, ty: Type) -> Result<[Value; 2]> {
        let Pointer { base, bytes, elements } = self.pointer(pointer)?;
        match elements {
            _ if ty == Type::Bool => Err(foreign("a boolean in memory")),
            None => Ok([base, bytes]),
            Some((index, size)) if size == ty.bytes() => Ok([base, self.b.op(Op::Element, &[bytes, index])]),
            Some(_) => Err(foreign("a pointer that is cast after it is indexed")),
        }
    }

    fn atomic(&mut self, atomic: &Atomic, instruction: &Instruction) -> Result<()> {
        let refusal = || foreign(format_args!("the atomic operation {:?}", atomic.op));
        let op = AtomicOp::ALL.iter().copied().find(|op| op.spirv() == instruction.opcode).ok_or_else(refusal)?;
        let order = match atomic.ordering {
            spirv::Ordering { sequential: true, .. } => Order::SeqCst,
            spirv::Ordering { acquire: true, release: true, .. } => Order::AcqRel,
            spirv::Ordering { acquire: true, .. } => Order::Acquire,
            spirv::Ordering { release: true, .. } => Order::Release,
            _ => Order::Relaxed,
        };
        let ty = self.ty(atomic.value.or(instruction.result).ok_or_else(refusal)?)?;
        let mut args = self.address(atomic.pointer, ty)?.to_vec();
        for id in atomic.comparator.map(|(expected, _)| expected).into_iter().chain(atomic.value) {
            args.push(self.value(id)?);
        }
        if let (Some(old), Some(result)) = (self.b.atomic(op, order, ty, &args), instruction.result) {
            self.meanings[result.0] = Some(Meaning::Value(old));
        }
        Ok(())
    }
}

/// Whether a conversion rounds as Rust's `as` does, and saturates only from floats.
fn is_as_in_rust(Conversion { from, to, saturated, rounding }: Conversion) -> bool {
    rounding == (if matches!(to, Number::Float | Number::BFloat16) { Rounding::RTE } else { Rounding::RTZ })
        && (!saturated || from == Number::Float)
}
