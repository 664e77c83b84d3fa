//! Executable memory. It is written first and made executable afterwards, so that it is never both.

use std::io::Write;

use falx_hal::{Error, Result};
use memmap2::{Mmap, MmapMut};

use super::{allocate, encode, select};
use crate::code::Code;
use crate::emit::{Entry, Image};

#[derive(Default)]
pub(super) struct Executable {
    bytes: Vec<u8>,
    /// The name, the start and the end of each function.
    functions: Vec<(String, usize, usize)>,
    memory: Option<Mmap>,
}

impl Image for Executable {
    fn add(&mut self, name: &str, code: &Code) -> Result<usize> {
        let failure = |why: &dyn std::fmt::Display| Error::Build(format!("`{name}` could not be compiled: {why}"));
        let function = allocate::allocate(select::select(code)).map_err(|why| failure(&why))?;
        let (start, stack_bytes) = encode::encode(&function, &mut self.bytes).map_err(|why| failure(&why))?;
        self.functions.push((name.into(), start, self.bytes.len()));
        Ok(stack_bytes)
    }

    fn finish(&mut self) -> Result<Vec<Entry>> {
        let bytes = std::mem::take(&mut self.bytes);
        let mut memory = MmapMut::map_anon(bytes.len()).map_err(|why| Error::OutOfMemory(why.to_string()))?;
        memory.copy_from_slice(&bytes);
        let memory = memory.make_exec().map_err(|why| Error::Build(format!("its code cannot be run: {why}")))?;
        if std::env::var_os("PERF_BUILDID_DIR").is_some() {
            // A profile without names is no reason to fail.
            let _ = self.tell_perf(memory.as_ptr().addr());
        }
        let memory = self.memory.insert(memory);
        // SAFETY: each is the start of a function with this signature.
        let entry = |start: usize| unsafe { std::mem::transmute::<*const u8, Entry>(memory[start..].as_ptr()) };
        Ok(self.functions.iter().map(|function| entry(function.1)).collect())
    }
}

impl Executable {
    fn tell_perf(&self, address: usize) -> std::io::Result<()> {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let line =
            |(name, start, end): &(String, usize, usize)| format!("{:x} {:x} {name}\n", address + start, end - start);
        let lines: String = self.functions.iter().map(line).collect();
        std::fs::File::options().create(true).append(true).open(path)?.write_all(lines.as_bytes())
    }
}
