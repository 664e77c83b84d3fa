//! Internal to Falx: safe wrappers of the HAL's calls, for the reference device's tests and benchmark.

pub mod assembler;

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use falx_hal::{
    Allocate, Argument, Backend, BoxCopy, Build, Code, CreateStream, Device, Error, Launch, Location, Memory, Program,
    Result, Side, Stream, Submission,
};
use falx_reference::Options;

/// Reports that `thing` is missing, and panics if `FALX_TEST_REQUIRE` lists it.
pub fn skip_without(thing: &str) {
    let required = std::env::var("FALX_TEST_REQUIRE").unwrap_or_default();
    assert!(!required.split(',').any(|name| name == thing), "{thing} is required, but missing");
    eprintln!("skipped what needs {thing}");
}

pub fn opencl_devices() -> &'static [Arc<dyn Device>] {
    static DEVICES: OnceLock<Vec<Arc<dyn Device>>> = OnceLock::new();
    let devices = DEVICES.get_or_init(|| falx_opencl::OpenCl.devices().unwrap_or_default());
    if !devices.iter().any(|device| device.info().platform.contains("Intel")) {
        skip_without("opencl:intel");
    }
    devices
}

/// The number of work-groups, and the size of each.
pub type Shape = ([usize; 3], [usize; 3]);

pub fn groups(count: usize, size: usize) -> Shape {
    ([count, 1, 1], [size, 1, 1])
}

pub struct Rig {
    pub device: Arc<dyn Device>,
    pub stream: Stream,
    /// The name of the entry point that it builds.
    pub entry_point: &'static str,
    memories: RefCell<Vec<Memory>>,
    programs: RefCell<Vec<Program>>,
}

impl Rig {
    pub fn on(device: Arc<dyn Device>) -> Self {
        let mut request = CreateStream::default();
        request.timestamps = true;
        // SAFETY: every device here has timestamps.
        let stream = unsafe { device.create_stream(&request) }.unwrap();
        Self { device, stream, entry_point: "k", memories: RefCell::default(), programs: RefCell::default() }
    }

    pub fn reference(change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::default();
        change(&mut options);
        Self::on(falx_reference::device(options))
    }

    pub fn opencl() -> Vec<Self> {
        // These tests use instructions that Falx never emits, so the device must accept any SPIR-V.
        let takes_any =
            |device: &&Arc<dyn Device>| device.info().capabilities.contains(falx_hal::Capabilities::FOREIGN_SPIRV);
        opencl_devices().iter().filter(takes_any).cloned().map(Self::on).collect()
    }

    /// The reference device, plain and shuffled, and every OpenCL device that takes SPIR-V.
    pub fn all() -> Vec<Self> {
        let references = [Self::reference(|_| ()), Self::reference(|options| options.seed = Some(7))];
        references.into_iter().chain(Self::opencl()).collect()
    }

    pub fn name(&self) -> &str {
        &self.device.info().name
    }

    pub fn submission(&self) -> Submission {
        Submission::new(self.stream, 1)
    }

    pub fn allocate(&self, bytes: usize) -> Memory {
        // SAFETY: tests ask for sizes above zero.
        let memory = unsafe { self.device.allocate(&Allocate::new(bytes)) }.unwrap();
        self.memories.borrow_mut().push(memory);
        memory
    }

    /// Copies and waits.
    ///
    /// # Safety
    ///
    /// The sides are in bounds and disjoint.
    pub unsafe fn copy(&self, from: Side, to: Side, extent: [usize; 3]) {
        // SAFETY: the caller checks the sides, and the copy ends before this returns.
        unsafe {
            self.device.copy(&self.submission(), &BoxCopy::new(from, to, extent)).unwrap();
            self.device.finish(self.stream).unwrap();
        }
    }

    pub fn build(&self, words: &[u32]) -> Result<Program> {
        // SAFETY: only the reference device is given modules that may be invalid, and it checks them.
        let program = unsafe { self.device.build(&Build::new(Code::Spirv(words), self.entry_point)) }?.program;
        self.programs.borrow_mut().push(program);
        Ok(program)
    }

    /// Launches and waits.
    pub fn launch(&self, program: Program, shape: Shape, arguments: &[Argument]) -> Result<()> {
        let mut launch = Launch::new(program, shape.0, shape.1);
        launch.arguments.extend(arguments.iter().copied());
        // SAFETY: only the reference device is given kernels that may be undefined, and it checks them.
        let failures = unsafe {
            self.device.launch(&self.submission(), &launch)?;
            self.device.finish(self.stream)?;
            self.device.take_failures(self.stream)
        };
        failures.into_iter().next().map_or(Ok(()), |failure| Err(failure.error))
    }

    /// Runs a kernel of [`crate::assembler`] on a copy of `data`, and returns the copy.
    pub fn run<T: bytemuck::Pod>(&self, words: &[u32], shape: Shape, data: &[T]) -> Result<Vec<T>> {
        let memory = self.upload(data);
        self.launch(self.build(words)?, shape, &[Argument::Memory(memory), Argument::Local(1024)])?;
        Ok(self.download(memory, data.len()))
    }

    /// Runs a kernel on 64 zeros, and returns the device's report of undefined behaviour.
    pub fn report(&self, words: &[u32], shape: Shape) -> String {
        match self.run(words, shape, &[0u32; 64]) {
            Err(Error::Undefined(report)) => report,
            other => panic!("expected a report, got {other:?}"),
        }
    }

    pub fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> Memory {
        let memory = self.allocate(size_of_val(values));
        let host = Location::Host(values.as_ptr().cast_mut().cast());
        // SAFETY: both sides have this size.
        unsafe { self.copy(whole(host), whole(Location::Device(memory)), [size_of_val(values), 1, 1]) };
        memory
    }

    pub fn download<T: bytemuck::Pod>(&self, memory: Memory, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        let host = Location::Host(values.as_mut_ptr().cast());
        // SAFETY: tests read no more than they allocated.
        unsafe { self.copy(whole(Location::Device(memory)), whole(host), [size_of::<T>() * count, 1, 1]) };
        values
    }
}

pub fn whole(location: Location) -> Side {
    Side::new(location, 0, [0; 2])
}

impl Drop for Rig {
    fn drop(&mut self) {
        // SAFETY: the work ends first, and each handle is released once.
        unsafe {
            self.device.finish(self.stream).unwrap();
            self.memories.take().into_iter().for_each(|memory| self.device.release_memory(memory));
            self.programs.take().into_iter().for_each(|program| self.device.release_program(program));
            self.device.release_stream(self.stream);
        }
    }
}
