//! Runs a launch on Falx's reference device, with copies of the card's memories.

use falx_hal::{
    Allocate, Argument, BoxCopy, CreateStream, Device, Launch, Location, Memory, Result, Side, Stream, Submission,
};

use crate::memory;

/// The stream and the memories that one launch uses on the interpreter.
struct Visit<'a> {
    interpreter: &'a dyn Device,
    stream: Stream,
    /// Each of the card's memories, and its copy.
    copies: Vec<(Memory, Memory)>,
}

/// # Safety
///
/// The launch keeps to the HAL's contract, its program is the interpreter's, and this is the processor's thread.
pub(crate) unsafe fn run(interpreter: &dyn Device, mut launch: Launch) -> Result<()> {
    // SAFETY: the caller's promise covers the launch, and all else is made here and outlives its work.
    unsafe {
        let stream = interpreter.create_stream(&CreateStream::default())?;
        let mut visit = Visit { interpreter, stream, copies: Vec::new() };
        for argument in &mut launch.arguments {
            if let Argument::Memory(memory) = argument {
                *memory = visit.copy_of(*memory)?;
            }
        }
        interpreter.launch(&Submission::new(stream, 0), &launch)?;
        for &(own, copy) in &visit.copies {
            let (start, bytes) = memory::bytes(own);
            visit.transfer(Location::Device(copy), Location::Host(start), bytes)?;
        }
        interpreter.finish(stream)?;
        interpreter.take_failures(stream).into_iter().try_for_each(|failure| Err(failure.error))
    }
}

impl Visit<'_> {
    /// # Safety
    ///
    /// As for [`memory::bytes`].
    unsafe fn copy_of(&mut self, own: Memory) -> Result<Memory> {
        if let Some(&(_, copy)) = self.copies.iter().find(|(known, _)| *known == own) {
            return Ok(copy);
        }
        // SAFETY: the caller's promise. The copy has the size of the memory.
        unsafe {
            let (start, bytes) = memory::bytes(own);
            let copy = self.interpreter.allocate(&Allocate::new(bytes))?;
            self.copies.push((own, copy));
            self.transfer(Location::Host(start), Location::Device(copy), bytes).map(|()| copy)
        }
    }

    /// # Safety
    ///
    /// Both sides have that many bytes, until the visit ends.
    unsafe fn transfer(&self, from: Location, to: Location, bytes: usize) -> Result<()> {
        let copy = BoxCopy::new(Side::new(from, 0, [0, 0]), Side::new(to, 0, [0, 0]), [bytes, 1, 1]);
        // SAFETY: the caller's promise.
        unsafe { self.interpreter.copy(&Submission::new(self.stream, 0), &copy) }.map(drop)
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        // SAFETY: each handle is the interpreter's, and is released once, after its work has ended.
        unsafe {
            let _ = self.interpreter.finish(self.stream);
            self.copies.iter().for_each(|&(_, copy)| self.interpreter.release_memory(copy));
            self.interpreter.release_stream(self.stream);
        }
    }
}
