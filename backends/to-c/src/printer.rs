//! The kernel's heading, the names of its values, and one statement for each instruction.

use std::collections::{HashMap, HashSet};
use std::fmt::{Display, Write};

use falx_hal::Result;
use falx_ir::{Inst, Kernel, Kind, Label, Location, Op, Payloads, Type, Value, ValueList};

use crate::packed::{self, Origins};
use crate::shared::SharedMemory;
use crate::tile::Tiles;
use crate::{Dialect, Translation, unsupported};

/// PoCL names files after a kernel, so a name must be short.
const MAX_NAME: usize = 100;

/// Makes a name fit to be part of an identifier.
fn identifier(name: &str) -> String {
    name.chars().take(MAX_NAME).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// The name that an entry point has in the text: an identifier that no header can have taken.
pub fn function_name(entry_point: &str) -> String {
    format!("falx_{}", identifier(entry_point.strip_prefix("falx_").unwrap_or(entry_point)))
}

pub(crate) struct Printer<'k> {
    pub kernel: &'k Kernel,
    pub dialect: Dialect,
    pub text: String,
    /// How many constructs are open, and how many have been opened in all.
    pub depth: usize,
    pub constructs: usize,
    /// For each open block or loop: its number, its results, and whether a `goto` leads to its end.
    pub exits: HashMap<Label, (usize, ValueList, bool)>,
    /// The operands of each `Element`, which is printed inside its access.
    pub elements: HashMap<Value, [Value; 2]>,
    /// The bases whose memory is accessed as more than one type.
    pub mixed: HashSet<Value>,
    /// If all barriers are printed as jumps to a single one, the number of those jumps so far.
    pub stops: Option<usize>,
    /// Present if the kernel has floats of 16 bits or packed dot products.
    pub origins: Option<Origins>,
    pub payloads: Payloads,
    pub tiles: Tiles,
    location: Location,
}

pub(crate) fn print(kernel: &Kernel, dialect: Dialect) -> Result<Translation> {
    let mut printer = Printer {
        kernel,
        dialect,
        text: dialect.prelude(kernel),
        depth: 0,
        constructs: 0,
        exits: HashMap::new(),
        elements: HashMap::new(),
        mixed: crate::memory::mixed_bases(kernel),
        stops: None,
        payloads: Payloads::of(kernel),
        origins: packed::is_needed(kernel).then(|| Origins::of(kernel)),
        tiles: Tiles::of(kernel),
        location: Location::default(),
    };
    if printer.origins.is_some() {
        printer.text += packed::prelude(dialect);
    }
    let (is_for_hopper, mut shared) = (printer.tiles.has_local_products, SharedMemory::default());
    if dialect == Dialect::Cuda {
        shared = SharedMemory::of(kernel, is_for_hopper);
        printer.text += &shared.declaration();
        if kernel.body.contains(&|inst| matches!(inst.kind, Kind::Tile(_))) {
            printer.text += include_str!("tile.cu");
        }
    }
    printer.tables();
    let parameters: Vec<String> = kernel.parameters.iter().map(|parameter| printer.parameter(parameter)).collect();
    let (heading, name) = (dialect.heading(kernel), function_name(&kernel.name));
    let _ = writeln!(printer.text, "\n{heading} {name}(\n    {}\n) {{", parameters.join(",\n    "));
    if dialect == Dialect::Cuda {
        printer.line("wait_for_previous_kernel();");
    }
    printer.memories(&shared);
    if is_for_hopper {
        printer.line("const u32 warp_group = warp_group_index();");
    }
    printer.body()?;
    if printer.tiles.has_async_copies {
        // After a fault, copies could otherwise arrive in the memory of the next work-group.
        printer.line("await_copies<0>();");
    }
    Ok(Translation { text: printer.text + "}\n", dynamic_bytes: shared.dynamic_bytes, is_for_hopper })
}

impl Printer<'_> {
    pub fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.text, "{:indent$}{line}", "", indent = 4 * (1 + self.depth.min(24)));
    }

    pub fn ty(&self, value: Value) -> Type {
        self.kernel.values.ty(value)
    }

    pub fn type_of(&self, value: Value) -> String {
        self.dialect.type_name(self.ty(value))
    }

    /// A variable's name. The number in front keeps it clear of keywords, macros and other names.
    pub fn name(&self, value: Value) -> String {
        let (number, memory) = (value.index(), self.kernel.values.as_base(value));
        match self.kernel.parameters.iter().find(|parameter| parameter.value == value) {
            Some(parameter) => format!("v{number}_{}", identifier(&parameter.name)),
            None => memory.map_or_else(|| format!("v{number}"), |base| format!("m{}", base.index())),
        }
    }

    /// A value as an operand of its own type.
    pub fn value(&self, value: Value) -> String {
        self.kernel.values.bits(value).map_or_else(|| self.name(value), |bits| self.literal(self.ty(value), bits))
    }

    pub fn literal(&self, ty: Type, bits: u64) -> String {
        let (single, double, name) = (f32::from_bits(bits as u32), f64::from_bits(bits), self.dialect.type_name(ty));
        match ty {
            Type::Bool => (bits != 0).to_string(),
            Type::I32 => format!("{bits}u"),
            Type::I64 => format!("{bits}{}", self.dialect.pick("ul", "ull")),
            Type::F32 if single.is_normal() || bits == 0 => format!("({single:?}f)"),
            Type::F64 if double.is_normal() || bits == 0 => format!("({double:?})"),
            Type::F32 | Type::F64 => self.dialect.reinterpret(ty, &self.literal(ty.as_int(), bits)),
            Type::Vector(..) if self.dialect == Dialect::Cuda => format!("{name}{{}}"),
            _ => format!("({name}){bits}"),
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

    pub fn define(&mut self, result: Value, value: &str) {
        self.declare(&self.type_of(result), &self.name(result), value);
    }

    /// Prints a comment with the source line, if that has changed.
    fn locate(&mut self, location: Location) {
        if std::mem::replace(&mut self.location, location) != location {
            // A backslash, or the trigraph for one, would carry the comment on to the next line.
            let line = self.kernel.line(location).to_string();
            self.line(format_args!("// {}", line.replace(|c: char| !c.is_ascii_graphic() || "\\?".contains(c), "_")));
        }
    }

    pub fn instruction(&mut self, inst: &Inst) -> Result<()> {
        if self.tiles.must_wait_before(inst) {
            self.finish_product();
        }
        self.locate(inst.location);
        match inst.kind {
            Kind::Op(Op::Element) => drop(self.elements.insert(inst.results[0], [inst.args[0], inst.args[1]])),
            Kind::Op(Op::Insert) => {
                let result = inst.results[0];
                self.define(result, &self.value(inst.args[0]));
                self.line(format_args!("{} = {};", self.lane(result, inst.args[2]), self.value(inst.args[1])));
            }
            Kind::Op(op) => {
                let (result, packed) = (inst.results[0], self.packed_operation(op, &inst.args, inst.results[0]));
                self.define(result, &packed.unwrap_or_else(|| self.operation(op, &inst.args, result)));
            }
            Kind::Builtin(builtin) => self.define(inst.results[0], &self.dialect.builtin(builtin)?),
            Kind::Load | Kind::VolatileLoad => self.define(inst.results[0], &self.load(inst)),
            Kind::Store => self.store(inst),
            Kind::Atomic(op, order) => self.atomic(op, order, inst)?,
            Kind::Barrier => self.barrier(),
            Kind::SubGroupBarrier | Kind::Shuffle(_) | Kind::Any(_) | Kind::Ballot => self.in_warp(inst)?,
            Kind::Tile(op) => self.tile(op, inst)?,
            Kind::If | Kind::Block(_) | Kind::Loop { .. } => {
                let running = std::mem::take(&mut self.tiles.running);
                self.construct(inst)?;
                self.tiles.running = running;
            }
            Kind::Declare | Kind::Check(_) => return unsupported(inst.kind),
        }
        Ok(())
    }
}
