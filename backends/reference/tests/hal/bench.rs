//! A device with a stream, behind calls that keep the caller's half of the contract.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use falx_hal::{Allocate, Backend, Copy, CreateStream, Device, Location, Memory, Side, Stream, Submission};
use falx_reference::Options;

/// Whether a test may go on without `thing`. It may not if `FALX_TEST_REQUIRE` lists it.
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

pub struct Bench {
    pub device: Arc<dyn Device>,
    pub stream: Stream,
    memories: RefCell<Vec<Memory>>,
}

impl Bench {
    pub fn on(device: Arc<dyn Device>) -> Self {
        let mut request = CreateStream::default();
        request.timestamps = true;
        // SAFETY: every device here has timestamps.
        let stream = unsafe { device.create_stream(&request) }.unwrap();
        Self { device, stream, memories: RefCell::default() }
    }

    pub fn reference(change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::default();
        change(&mut options);
        Self::on(falx_reference::device(options))
    }

    pub fn opencl() -> Vec<Self> {
        opencl_devices().iter().cloned().map(Self::on).collect()
    }

    /// The reference device, plain and shuffled, and every OpenCL device.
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
        // SAFETY: the caller's promise, and the copy ends before this returns.
        unsafe {
            self.device.copy(&self.submission(), &Copy::new(from, to, extent)).unwrap();
            self.device.finish(self.stream).unwrap();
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

impl Drop for Bench {
    fn drop(&mut self) {
        // SAFETY: the work ends first, and each handle is released once.
        unsafe {
            self.device.finish(self.stream).unwrap();
            self.memories.take().into_iter().for_each(|memory| self.device.release_memory(memory));
            self.device.release_stream(self.stream);
        }
    }
}
