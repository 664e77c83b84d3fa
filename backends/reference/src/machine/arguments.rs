//! Binds a launch's arguments to a kernel's parameters, or to a shader's push constants.

use std::sync::Arc;

use falx_hal::{Argument, Error, Limits, Memory, Result, argument_layout, pack_arguments};
use falx_spirv_decode::Space;
use parking_lot::Mutex;

use crate::bytecode::{Kernel, ParameterKind, Region, Register, Shader, address};
use crate::storage::{Storage, reserve};
use crate::transfer::SharedStorage;

/// The alignment that the HAL promises for memories and for local arguments.
const ARGUMENT_ALIGNMENT: u32 = 16;

/// Gives the storage of a memory.
pub(super) type Find<'a> = &'a dyn Fn(Memory) -> Result<(SharedStorage, u64)>;

/// The error for a launch that breaks the HAL's contract, where a driver might do anything.
pub(super) fn refusal(kernel: &Kernel, why: String) -> Error {
    Error::Driver(format!("kernel `{}` cannot be launched: {why}", kernel.name))
}

pub(super) struct Bindings {
    /// The kernel's variables, and then its arguments.
    pub regions: Vec<Region>,
    pub registers: Vec<(Register, u64)>,
    pub memories: Vec<SharedStorage>,
    pub local_bytes: usize,
}

impl Bindings {
    pub fn new(kernel: &Kernel, arguments: &[Argument], limits: &Limits, find: Find<'_>) -> Result<Self> {
        let (regions, local_bytes) = (kernel.regions.clone(), kernel.local_bytes);
        let mut bindings = Self { regions, registers: Vec::new(), memories: Vec::new(), local_bytes };
        match &kernel.shader {
            Some(shader) => bindings.push_constants(shader, arguments, limits, find)?,
            None => bindings.parameters(kernel, arguments, limits, find)?,
        }
        let local = bindings.regions.iter().filter(|region| region.space == Space::Local).map(|region| region.bytes);
        let (local, limit) = (local.sum::<usize>(), limits.local_memory_bytes);
        if local > limit {
            return Err(refusal(kernel, format!("it needs {local} bytes of local memory, and the device has {limit}")));
        }
        Ok(bindings)
    }

    fn parameters(&mut self, kernel: &Kernel, arguments: &[Argument], limits: &Limits, find: Find<'_>) -> Result<()> {
        let (wanted, given) = (kernel.parameters.len(), arguments.len());
        if wanted != given {
            return Err(refusal(kernel, format!("it takes {wanted} arguments, not {given}")));
        }
        for (parameter, &argument) in kernel.parameters.iter().zip(arguments) {
            let label = || parameter.label.clone();
            let bits = match (parameter.kind, argument) {
                (ParameterKind::Scalar { bytes }, Argument::Scalar { bits, bytes: given }) if bytes == given => {
                    bits & u64::MAX >> (64 - 8 * bytes)
                }
                (ParameterKind::Memory(space), Argument::Memory(memory)) => self.memory(space, find(memory)?, label()),
                (ParameterKind::Local, Argument::Local(bytes)) if bytes <= limits.local_memory_bytes => {
                    let start = reserve(&mut self.local_bytes, bytes);
                    self.region(Space::Local, 0, start..start + bytes, label())
                }
                _ => return Err(refusal(kernel, format!("{} cannot be {argument:?}", parameter.label))),
            };
            self.registers.push((parameter.register, bits));
        }
        Ok(())
    }

    fn push_constants(
        &mut self,
        shader: &Shader,
        arguments: &[Argument],
        limits: &Limits,
        find: Find<'_>,
    ) -> Result<()> {
        let size = |argument: &Argument| if let Argument::Scalar { bytes, .. } = *argument { bytes.into() } else { 8 };
        let passed = arguments.iter().enumerate().filter(|(_, argument)| !matches!(argument, Argument::Local(_)));
        let mut addresses = Vec::new();
        for ((index, &argument), place) in passed.clone().zip(argument_layout(passed.map(|(_, it)| size(it)))) {
            if let Argument::Memory(memory) = argument {
                let name = shader.argument_names.iter().find(|(offset, _)| *offset as usize == place.start);
                let label = name.map_or_else(|| format!("argument {index}"), |(_, name)| format!("`{name}`"));
                addresses.push(self.memory(Space::Global, find(memory)?, label));
            }
        }
        let (mut packed, mut addresses) = (Vec::new(), addresses.into_iter());
        pack_arguments(arguments, |_| addresses.next().unwrap_or(0), &mut packed);
        for table in &shader.tables {
            packed.resize(packed.len().next_multiple_of(8), 0);
            packed.extend(table.to_le_bytes());
        }
        let mut address = self.constant(&packed, "the arguments")?;
        if packed.len() > limits.push_constant_bytes {
            address = self.constant(&address.to_le_bytes(), "the push constants")?;
        }
        self.registers.extend(shader.push_constants.map(|register| (register, address)));
        Ok(())
    }

    /// Like `memory` and `region`, this adds a region and returns its address.
    fn constant(&mut self, bytes: &[u8], label: &str) -> Result<u64> {
        let mut storage = Storage::new(bytes.len())?;
        storage.write(0, bytes);
        Ok(self.memory(Space::Constant, (Arc::new(Mutex::new(storage)), bytes.len() as u64), label.into()))
    }

    fn memory(&mut self, space: Space, (storage, bytes): (SharedStorage, u64), label: String) -> u64 {
        let known = self.memories.iter().position(|known| Arc::ptr_eq(known, &storage));
        if known.is_none() {
            self.memories.push(storage);
        }
        self.region(space, known.map_or(self.memories.len(), |index| index + 1), 0..bytes as usize, label)
    }

    fn region(&mut self, space: Space, memory: usize, range: std::ops::Range<usize>, label: String) -> u64 {
        let (start, bytes) = (range.start, range.len());
        self.regions.push(Region { space, memory, start, bytes, align: ARGUMENT_ALIGNMENT, label });
        address::start_of(self.regions.len() - 1)
    }
}
