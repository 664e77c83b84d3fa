use falx_hal as hal;

/// A device that does nothing, so that a measurement shows only Falx's own time and allocations.
pub struct Idle(hal::DeviceInfo);

impl Default for Idle {
    fn default() -> Self {
        Self(hal::DeviceInfo::new("idle", "idle", hal::DeviceKind::Accelerator))
    }
}

// SAFETY: it touches no memory, and its users read no result.
unsafe impl hal::Device for Idle {
    fn info(&self) -> &hal::DeviceInfo {
        &self.0
    }

    unsafe fn allocate(&self, _: &hal::Allocate) -> hal::Result<hal::Memory> {
        Ok(hal::Memory::from_raw(1))
    }

    unsafe fn release_memory(&self, _: hal::Memory) {}

    unsafe fn build(&self, _: &hal::Build<'_>) -> hal::Result<hal::Built> {
        Ok(hal::Built::new(hal::Program::from_raw(1), 1024))
    }

    unsafe fn release_program(&self, _: hal::Program) {}

    unsafe fn create_stream(&self, _: &hal::CreateStream) -> hal::Result<hal::Stream> {
        Ok(hal::Stream::from_raw(1))
    }

    unsafe fn release_stream(&self, _: hal::Stream) {}

    unsafe fn launch(&self, _: &hal::Submission, _: &hal::Launch) -> hal::Result<Option<hal::Event>> {
        Ok(None)
    }

    unsafe fn copy(&self, _: &hal::Submission, _: &hal::BoxCopy) -> hal::Result<Option<hal::Event>> {
        Ok(None)
    }

    unsafe fn fill(&self, _: &hal::Submission, _: &hal::Fill<'_>) -> hal::Result<Option<hal::Event>> {
        Ok(None)
    }

    unsafe fn marker(&self, _: hal::Stream) -> hal::Result<hal::Event> {
        Ok(hal::Event::from_raw(1))
    }

    unsafe fn order_after(&self, _: hal::Stream, _: hal::Event) -> hal::Result<()> {
        Ok(())
    }

    unsafe fn flush(&self, _: hal::Stream) -> hal::Result<()> {
        Ok(())
    }

    unsafe fn finish(&self, _: hal::Stream) -> hal::Result<()> {
        Ok(())
    }

    unsafe fn wait(&self, _: hal::Event) -> hal::Result<()> {
        Ok(())
    }

    unsafe fn has_ended(&self, _: hal::Event) -> hal::Result<bool> {
        Ok(true)
    }

    unsafe fn release_event(&self, _: hal::Event) {}
}
