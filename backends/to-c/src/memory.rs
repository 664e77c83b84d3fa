//! Parameters, variables and tables, and the accesses to them.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use falx_ir::{Inst, Kernel, Kind, Memory, Parameter, Space, Type, Value};

use crate::Dialect;
use crate::printer::Printer;
use crate::shared::SharedMemory;

/// The bases that are accessed as more than one scalar type, which C's aliasing rules assume of no memory.
pub(crate) fn mixed_bases(kernel: &Kernel) -> HashSet<Value> {
    let (mut types, mut mixed) = (HashMap::<Value, Type>::new(), HashSet::new());
    kernel.body.walk(&mut |inst| {
        // An instruction for tiles is assembly, which may alias anything.
        if inst.kind.is_access() && !matches!(inst.kind, Kind::Tile(_)) {
            let (base, ty) = (inst.args[0], kernel.accessed_type(inst).lane());
            mixed.extend((*types.entry(base).or_insert(ty) != ty).then_some(base));
        }
    });
    mixed
}

impl Printer<'_> {
    /// Declares the constant memories.
    pub fn tables(&mut self) {
        for (number, memory) in self.kernel.memories.iter().enumerate() {
            let Memory::Constant { bytes, cells } = memory else { continue };
            let words = self.kernel.constant_words(*bytes, cells);
            let words: Vec<String> = words.into_iter().map(|word| self.literal(Type::I64, word)).collect();
            let rows: Vec<String> = words.chunks(6).map(|row| row.join(", ")).collect();
            // CUDA's constant memory serves one address to a warp at a time, so a table goes in global memory.
            let class = self.dialect.pick("constant", "static __device__ const");
            let _ = writeln!(
                self.text,
                "\n{class} u64 m{number}[] __attribute__((aligned(16))) = {{\n    {}\n}};",
                rows.join(",\n    ")
            );
        }
    }

    pub fn parameter(&self, parameter: &Parameter) -> String {
        let name = self.name(parameter.value);
        let restrict = if parameter.no_alias { self.dialect.pick("restrict ", "__restrict__ ") } else { "" };
        match self.kernel.memory(parameter.value) {
            None => format!("{} {name}", self.type_of(parameter.value)),
            // A driver aligns local memory only for the parameter's type.
            Some(Memory::LocalParameter) => format!("{} start_of_{name}", self.dialect.pick("local uint4*", "u32")),
            Some(_) => format!("{}u8* {restrict}{name}", self.dialect.qualifier(Space::Global)),
        }
    }

    /// Declares the local and private variables, and makes aligned pointers of the parameters.
    pub fn memories(&mut self, shared: &SharedMemory) {
        for (number, memory) in self.kernel.memories.iter().enumerate() {
            let (Memory::Local(ty) | Memory::Private(ty)) = memory else { continue };
            if let Some(start) = shared.start_of(number) {
                self.line(format_args!("u8* m{number} = local_memory + {start};"));
                continue;
            }
            let class = if memory.space() == Space::Local { self.dialect.pick("local ", "__shared__ ") } else { "" };
            let element = ty.number_type().unwrap_or(Type::I8);
            let (len, element) = (ty.bytes() / element.bytes(), self.dialect.type_name(element));
            self.line(format_args!("{class}{element} m{number}[{len}] __attribute__((aligned(16)));"));
        }
        for parameter in &self.kernel.parameters {
            let name = self.name(parameter.value);
            self.line(match (self.dialect, self.kernel.memory(parameter.value).map(Memory::space)) {
                (Dialect::OpenCl { .. }, Some(Space::Local)) => {
                    format!("local u8* {name} = (local u8*)start_of_{name};")
                }
                (Dialect::Cuda, Some(Space::Local)) => {
                    format!("u8* {name} = local_memory + {} + (start_of_{name} & ~15u);", shared.dynamic_bytes)
                }
                // This also keeps NVRTC from non-coherent loads, which are no faster and rule out dependent launch.
                (Dialect::Cuda, Some(_)) => {
                    format!("{name} = (u8*)__builtin_assume_aligned({name}, 16);")
                }
                _ => continue,
            });
        }
    }

    /// The qualifier of the address space that an access reaches.
    pub fn qualifier(&self, access: &Inst) -> &'static str {
        self.dialect.qualifier(self.kernel.memory(access.args[0]).expect("the reader gives constant bases").space())
    }

    /// A pointer to the value that an access moves.
    pub fn address(&self, access: &Inst) -> String {
        let (base, qualifier) = (access.args[0], self.qualifier(access));
        let plus = |pointer: String, count: Value| match self.kernel.values.bits(count) {
            Some(0) => pointer,
            _ => format!("({pointer} + {})", self.value(count)),
        };
        let parts = self.elements.get(&access.args[1]);
        let byte = plus(format!("({qualifier}u8*){}", self.name(base)), parts.map_or(access.args[1], |parts| parts[0]));
        // A vector of CUDA's is a struct, which may alias its lanes. OpenCL's must be told that it may.
        let may_alias = self.mixed.contains(&base) || self.kernel.accessed_type(access).is_vector();
        let any = if self.dialect != Dialect::Cuda && may_alias { "any_" } else { "" };
        let first = format!("(({qualifier}{any}{}*){byte})", self.dialect.type_name(self.kernel.accessed_type(access)));
        parts.into_iter().fold(first, |first, parts| plus(first, parts[1]))
    }

    /// Whether an access must go through a union, since NVRTC has no types that may alias.
    fn copies(&self, access: &Inst) -> bool {
        self.dialect == Dialect::Cuda && self.mixed.contains(&access.args[0])
    }

    pub fn load(&self, load: &Inst) -> String {
        let address = self.address(load);
        if load.kind == Kind::VolatileLoad {
            return format!("*(volatile {}{}*){address}", self.qualifier(load), self.type_of(load.results[0]));
        }
        if self.copies(load) { format!("load_any({address})") } else { format!("*{address}") }
    }

    pub fn store(&mut self, store: &Inst) {
        let (to, value) = (self.address(store), self.value(store.args[2]));
        self.line(if self.copies(store) { format!("store_any({to}, {value});") } else { format!("*{to} = {value};") });
    }
}
