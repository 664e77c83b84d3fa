//! The kernel's heading, the names of its values, and one statement for each instruction.

use std::collections::{HashMap, HashSet};
use std::fmt::{Display, Write};

use falx_hal::Result;
use falx_spirv_decode::{
    BlockId, BuiltIn, EntryPoint, Function, Instruction, Location, Module, Operation, Type, TypeId, ValueId, ValueKind,
};

use crate::memory::Pointer;
use crate::{Dialect, function_name, refused, unsupported};

/// PoCL names files after a kernel.
const MAX_NAME: usize = 100;

/// What an identifier may hold of a name.
pub(crate) fn identifier(name: &str) -> String {
    name.chars().take(MAX_NAME).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

pub(crate) struct Printer<'m> {
    pub module: &'m Module,
    pub entry: &'m EntryPoint,
    pub function: &'m Function,
    pub dialect: Dialect,
    pub text: String,
    /// How many constructs are open.
    pub depth: usize,
    /// The results of each construct so far, and whether anything jumps to its end.
    pub exits: HashMap<BlockId, (Vec<ValueId>, bool)>,
    /// Pointers are written out where they are used.
    pub pointers: HashMap<ValueId, Pointer>,
    /// The parameters and variables whose memory is accessed as more than one type.
    pub mixed: HashSet<ValueId>,
    /// How many barriers there have been, if they are printed as stops on the way to a single one.
    pub stops: Option<usize>,
    vectors: HashMap<ValueId, BuiltIn>,
    location: Option<Location>,
}

pub(crate) fn print(module: &Module, entry: &EntryPoint, dialect: Dialect) -> Result<String> {
    let function = &module.functions[entry.function.0];
    let mut printer = Printer {
        module,
        entry,
        function,
        dialect,
        text: dialect.prelude(entry),
        depth: 0,
        exits: HashMap::new(),
        pointers: HashMap::new(),
        mixed: crate::memory::mixed_roots(module, function),
        stops: None,
        vectors: HashMap::new(),
        location: None,
    };
    printer.tables()?;
    let parameters: Vec<String> = function.parameters.iter().map(|&it| printer.parameter(it)).collect::<Result<_>>()?;
    let (heading, name) = (dialect.heading(entry), function_name(&entry.name));
    let _ = writeln!(printer.text, "\n{heading} {name}(\n    {}\n) {{", parameters.join(",\n    "));
    printer.memories()?;
    printer.body(&function.tree().map_err(refused)?)?;
    Ok(printer.text + "}\n")
}

impl Printer<'_> {
    pub fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.text, "{:indent$}{line}", "", indent = 4 * (1 + self.depth.min(24)));
    }

    pub fn type_name(&self, ty: TypeId) -> Result<&'static str> {
        Ok(match &self.module.types[ty] {
            Type::Bool => "bool",
            Type::Int(8) => "u8",
            Type::Int(16) => "u16",
            Type::Int(32) => "u32",
            Type::Int(64) => "u64",
            Type::Float(32) => "f32",
            Type::Float(64) => "f64",
            other => return unsupported(other),
        })
    }

    pub fn type_of(&self, value: ValueId) -> Result<&'static str> {
        self.type_name(self.module[value].ty)
    }

    pub fn bits(&self, value: ValueId) -> u32 {
        self.module.types.bits(self.module[value].ty).into()
    }

    /// A variable's name. The number in front keeps it clear of keywords, macros and its neighbours.
    pub fn name(&self, value: ValueId) -> String {
        match &self.module[value].name {
            Some(name) => format!("v{}_{}", value.0, identifier(name)),
            None => format!("v{}", value.0),
        }
    }

    /// A number or a truth value, as an operand of its own type.
    pub fn value(&self, value: ValueId) -> Result<String> {
        let ty = self.type_of(value)?;
        Ok(match self.module[value].kind {
            ValueKind::Scalar(bits) => self.literal(ty, bits),
            ValueKind::Null | ValueKind::Undefined => self.literal(ty, 0),
            _ => self.name(value),
        })
    }

    pub fn literal(&self, ty: &str, bits: u64) -> String {
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        match ty {
            "bool" => (bits != 0).to_string(),
            "u32" => format!("{bits}u"),
            "u64" => format!("{bits}{}", self.dialect.pick("ul", "ull")),
            "f32" if single.is_normal() || bits == 0 => format!("({single:?}f)"),
            "f64" if double.is_normal() || bits == 0 => format!("({double:?})"),
            "f32" => self.dialect.reinterpret(ty, &self.literal("u32", bits)),
            "f64" => self.dialect.reinterpret(ty, &self.literal("u64", bits)),
            _ => format!("({ty}){bits}"),
        }
    }

    /// Declares a variable with its first value.
    pub fn declare(&mut self, ty: &str, name: &str, value: &str) {
        // C++ lets a `goto` pass a declaration only if that has no initializer.
        self.line(if self.is_flat() {
            format!("{ty} {name}; {name} = {value};")
        } else {
            format!("{ty} {name} = {value};")
        });
    }

    pub fn define(&mut self, result: Option<ValueId>, value: &str) -> Result<()> {
        let Some(result) = result else { return unsupported("an operation with no result") };
        self.declare(self.type_of(result)?, &self.name(result), value);
        Ok(())
    }

    fn locate(&mut self, location: Option<Location>) {
        let last = std::mem::replace(&mut self.location, location);
        if let Some(Location { file, line }) = location.filter(|_| location != last) {
            // A backslash, or the trigraph for one, would carry the comment on to the next line.
            let file = self.module.strings[file].replace(|c: char| !c.is_ascii_graphic() || "\\?".contains(c), "_");
            self.line(format_args!("// {file}:{line}"));
        }
    }

    pub fn instruction(&mut self, &Instruction { result, ref operation, location }: &Instruction) -> Result<()> {
        let is_pointer = result.is_some_and(|it| self.module.types.pointer(self.module[it].ty).is_some());
        self.locate(location);
        match (operation, result) {
            (_, Some(result)) if is_pointer => self.pointer(result, operation),
            (&Operation::BuiltIn(name), Some(result)) if self.type_of(result).is_err() => {
                self.vectors.insert(result, name);
                Ok(())
            }
            (&Operation::BuiltIn(name), _) => self.define(result, self.dialect.of_sub_group(name)?),
            (Operation::Extract { composite, first_scalar }, _) if let Some(&name) = self.vectors.get(composite) => {
                self.define(result, &self.dialect.along(name, *first_scalar, self.entry)?)
            }
            (&Operation::Load { pointer, is_volatile, .. }, _) => {
                self.define(result, &self.load(pointer, is_volatile)?)
            }
            (&Operation::Store { pointer, value, .. }, _) => self.store(pointer, value),
            (Operation::Atomic(atomic), _) => self.atomic(atomic, result),
            (&Operation::Barrier(scope, _), _) => self.barrier(scope),
            (Operation::Group(group), _) => self.define(result, &self.shuffle(group)?),
            (_, Some(defined)) => self.define(result, &self.arithmetic(operation, defined)?),
            _ => unsupported(operation),
        }
    }
}
