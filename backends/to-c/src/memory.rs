//! Parameters, variables and tables, and the pointers into them.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use falx_hal::Result;
use falx_spirv_decode::{Atomic, Function, Module, Operation, Space, Type, TypeId, ValueId, ValueKind, Variable};

use crate::printer::Printer;
use crate::{Dialect, unsupported};

/// An address, as an expression of its own type.
#[derive(Clone)]
pub(crate) struct Pointer {
    /// The parameter or variable that it points into.
    root: ValueId,
    pub text: String,
}

/// The roots that are accessed as more than one type, which C assumes of none.
pub(crate) fn mixed_roots(module: &Module, function: &Function) -> HashSet<ValueId> {
    let (mut roots, mut types) = (HashMap::<ValueId, ValueId>::new(), HashMap::<ValueId, TypeId>::new());
    let mut mixed = HashSet::new();
    for instruction in function.order.iter().flat_map(|block| &function.blocks[block.0].instructions) {
        let root = |pointer: ValueId| roots.get(&pointer).copied().unwrap_or(pointer);
        match (&instruction.operation, instruction.result) {
            (&(Operation::Copy(base) | Operation::Offset { base, .. }), Some(result)) => {
                roots.insert(result, root(base));
            }
            (
                &(Operation::Load { pointer, .. }
                | Operation::Store { pointer, .. }
                | Operation::Atomic(Atomic { pointer, .. })),
                _,
            ) if *types.entry(root(pointer)).or_insert(module[pointer].ty) != module[pointer].ty => {
                mixed.insert(root(pointer));
            }
            _ => {}
        }
    }
    mixed
}

impl<'m> Printer<'m> {
    fn variables(&self) -> impl Iterator<Item = (ValueId, Variable)> + use<'m> {
        let each = self.module.values.iter().enumerate();
        each.filter_map(
            |(id, value)| if let ValueKind::Variable(it) = value.kind { Some((ValueId(id), it)) } else { None },
        )
    }

    fn add_root(&mut self, root: ValueId) {
        self.pointers.insert(root, Pointer { root, text: self.name(root) });
    }

    /// Declares the constant variables, which are arrays of numbers.
    pub fn tables(&mut self) -> Result<()> {
        for (id, variable) in self.variables().filter(|it| it.1.space == Space::Constant) {
            let contents = variable.initializer.map(|it| &self.module[it].kind);
            let (&Type::Array(element, _), Some(ValueKind::Composite(parts))) =
                (&self.module.types[variable.ty], contents)
            else {
                return unsupported(variable);
            };
            let parts: Vec<String> = parts.iter().map(|&part| self.value(part)).collect::<Result<_>>()?;
            let rows: Vec<String> = parts.chunks(6).map(|row| row.join(", ")).collect();
            // CUDA's constant memory serves one address to a warp at a time.
            let (class, ty) = (self.dialect.pick("constant", "static __device__ const"), self.type_name(element)?);
            let name = self.name(id);
            let _ = writeln!(self.text, "\n{class} {ty} {name}[] = {{\n    {}\n}};", rows.join(",\n    "));
            self.add_root(id);
        }
        Ok(())
    }

    pub fn parameter(&mut self, parameter: ValueId) -> Result<String> {
        let name = self.name(parameter);
        let Some((space, pointee)) = self.module.types.pointer(self.module[parameter].ty) else {
            return Ok(format!("{} {name}", self.type_of(parameter)?));
        };
        self.add_root(parameter);
        if space == Space::Local {
            // A driver aligns local memory only for the parameter's type.
            return Ok(format!("{} start_of_{name}", self.dialect.pick("local uint4*", "u32")));
        }
        let restrict = if self.function.no_alias.contains(&parameter) {
            self.dialect.pick("restrict ", "__restrict__ ")
        } else {
            ""
        };
        Ok(format!("{}{}* {restrict}{name}", self.dialect.qualifier(space)?, self.type_name(pointee)?))
    }

    /// Declares the local and private variables, and makes aligned pointers of the parameters.
    pub fn memories(&mut self) -> Result<()> {
        for (id, variable) in self.variables().filter(|it| it.1.space != Space::Constant) {
            if variable.initializer.is_some() {
                return unsupported(variable);
            }
            let class = if variable.space == Space::Local { self.dialect.pick("local ", "__shared__ ") } else { "" };
            let (bytes, align) = (self.module.types.layout(variable.ty).bytes, variable.align.max(16));
            self.line(format_args!("{class}u8 {}[{bytes}] __attribute__((aligned({align})));", self.name(id)));
            self.add_root(id);
        }
        for &parameter in &self.function.parameters {
            let Some((space, pointee)) = self.module.types.pointer(self.module[parameter].ty) else { continue };
            let (name, ty) = (self.name(parameter), self.type_name(pointee)?);
            self.line(match (self.dialect, space) {
                (Dialect::OpenCl { .. }, Space::Local) => format!("local {ty}* {name} = (local {ty}*)start_of_{name};"),
                (Dialect::OpenCl { .. }, _) => continue,
                (Dialect::Cuda, Space::Local) => {
                    format!("{ty}* {name} = ({ty}*)(local_memory + (start_of_{name} & ~15u));")
                }
                (Dialect::Cuda, _) => format!("{name} = ({ty}*)__builtin_assume_aligned({name}, 16);"),
            });
        }
        Ok(())
    }

    pub fn address(&self, pointer: ValueId) -> Result<(&Pointer, Space, TypeId)> {
        match (self.pointers.get(&pointer), self.module.types.pointer(self.module[pointer].ty)) {
            (Some(address), Some((space, pointee))) => Ok((address, space, pointee)),
            _ => unsupported("a pointer that is chosen at run time"),
        }
    }

    /// Notes an instruction whose result is a pointer.
    pub fn pointer(&mut self, result: ValueId, operation: &Operation) -> Result<()> {
        let Some((space, pointee)) = self.module.types.pointer(self.module[result].ty) else {
            return unsupported(operation);
        };
        let (base, text) = match operation {
            Operation::Variable => return Ok(()),
            &Operation::Copy(base) => {
                let (base, ty) = (self.address(base)?.0, self.type_name(pointee)?);
                let any = if self.dialect != Dialect::Cuda && self.mixed.contains(&base.root) { "any_" } else { "" };
                (base, format!("(({}{any}{ty}*){})", self.dialect.qualifier(space)?, base.text))
            }
            Operation::Offset { base, bytes: 0, strides } if self.module[*base].ty == self.module[result].ty => {
                let base = self.address(*base)?.0;
                match strides[..] {
                    [] => (base, base.text.clone()),
                    [stride] if self.bits(stride.index) == 64 => {
                        (base, format!("({} + {})", base.text, self.value(stride.index)?))
                    }
                    _ => return unsupported(operation),
                }
            }
            _ => return unsupported(operation),
        };
        self.pointers.insert(result, Pointer { root: base.root, text });
        Ok(())
    }

    /// Whether an access must go through `memcpy`, since NVRTC has no types that may alias.
    fn copies(&self, address: &Pointer) -> bool {
        self.dialect == Dialect::Cuda && self.mixed.contains(&address.root)
    }

    pub fn load(&self, pointer: ValueId, is_volatile: bool) -> Result<String> {
        let (address, space, pointee) = self.address(pointer)?;
        if is_volatile {
            let (qualifier, ty) = (self.dialect.qualifier(space)?, self.type_name(pointee)?);
            return Ok(format!("*(volatile {qualifier}{ty}*){}", address.text));
        }
        Ok(if self.copies(address) { format!("load_any({})", address.text) } else { format!("*{}", address.text) })
    }

    pub fn store(&mut self, pointer: ValueId, value: ValueId) -> Result<()> {
        let (address, value) = (self.address(pointer)?.0, self.value(value)?);
        let to = &address.text;
        self.line(if self.copies(address) {
            format!("store_any({to}, {value});")
        } else {
            format!("*{to} = {value};")
        });
        Ok(())
    }
}
