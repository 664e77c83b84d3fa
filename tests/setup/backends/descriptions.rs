//! What devices say about themselves, and how Falx ranks them by it.

use std::sync::Arc;

use falx::{Capabilities, Config, Device, DeviceInfo, DeviceKind, Queue, configure, register};
use falx_hal::{
    self as hal, Allocate, BoxCopy, Build, Built, CreateStream, Event, Fill, Launch, Memory, Program, Result, Stream,
    Submission,
};
use falx_test_harness::alone;

use super::Scripted;

/// The reference device, under another description.
struct Mock {
    info: DeviceInfo,
    inner: Arc<dyn hal::Device>,
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        unsafe fn $name(&self, $($argument: $ty),*) -> $result {
            // SAFETY: the caller's promises are passed on.
            unsafe { self.inner.$name($($argument),*) }
        }
    )*};
}

// SAFETY: the reference device does all the work.
unsafe impl hal::Device for Mock {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    forward! {
        allocate(request: &Allocate) -> Result<Memory>;
        release_memory(memory: Memory) -> ();
        build(request: &Build<'_>) -> Result<Built>;
        release_program(program: Program) -> ();
        create_stream(request: &CreateStream) -> Result<Stream>;
        release_stream(stream: Stream) -> ();
        launch(submission: &Submission, launch: &Launch) -> Result<Option<Event>>;
        copy(submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>>;
        fill(submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>>;
        marker(stream: Stream) -> Result<Event>;
        order_after(stream: Stream, event: Event) -> Result<()>;
        flush(stream: Stream) -> Result<()>;
        finish(stream: Stream) -> Result<()>;
        wait(event: Event) -> Result<()>;
        has_ended(event: Event) -> Result<bool>;
        release_event(event: Event) -> ();
    }
}

/// A device of the backend `mock`. The first word of its name is its vendor, and the words `integrated` and `emulated`
/// there set those flags.
fn mock(name: &str, kind: DeviceKind, compute_units: usize) -> DeviceInfo {
    let mut info = DeviceInfo::new("mock", name, kind);
    (info.vendor, info.compute_units) = (name.split(' ').next().unwrap().into(), compute_units);
    (info.is_integrated, info.is_emulated) = (name.contains("integrated"), name.contains("emulated"));
    info
}

/// Configures Falx with only these mock devices, the CPU device and the reference device.
fn plug_in(devices: Vec<DeviceInfo>) -> falx::Result<()> {
    configure(Config::new().backends(["mock", "cpu", "reference"]))?;
    let make = |info: &DeviceInfo| Arc::new(Mock { info: info.clone(), inner: Device::reference().to_hal() }) as _;
    register(Scripted("mock", move || Ok(devices.iter().map(make).collect())))
}

/// Returns the devices' names, best first, and checks that the default queue is on the first.
fn ranking() -> falx::Result<Vec<String>> {
    let all: Vec<Device> = Device::all();
    assert_eq!(Queue::new()?.device(), &all[0]);
    Ok(all
        .iter()
        .map(Device::info)
        .map(|it| if it.backend == "mock" { &it.name } else { &it.backend })
        .cloned()
        .collect())
}

#[test]
fn a_discrete_gpu_comes_first_however_few_units_it_counts() {
    alone(&[], || {
        plug_in(vec![
            mock("Intel CPU", DeviceKind::Cpu, 200),
            mock("Xilinx card", DeviceKind::Accelerator, 100),
            mock("Intel integrated", DeviceKind::Gpu, 96),
            mock("NVIDIA discrete", DeviceKind::Gpu, 20),
        ])?;
        assert_eq!(ranking()?, ["NVIDIA discrete", "Intel integrated", "Xilinx card", "cpu", "Intel CPU"]);
        Ok(())
    });
}

#[test]
fn compute_units_decide_only_among_the_devices_of_one_vendor() {
    alone(&[], || {
        let gpus = [("NVIDIA small", 20), ("Intel large", 512), ("NVIDIA large", 128), ("Intel small", 96)];
        plug_in(gpus.map(|(name, units)| mock(name, DeviceKind::Gpu, units)).into())?;
        assert_eq!(ranking()?, ["NVIDIA large", "NVIDIA small", "Intel large", "Intel small", "cpu"]);
        Ok(())
    });
}

#[test]
fn an_emulator_of_any_kind_comes_after_the_built_in_device_and_can_still_be_named() {
    alone(&[], || {
        plug_in(vec![
            mock("Intel emulated FPGA", DeviceKind::Accelerator, 64),
            mock("Mesa emulated GPU", DeviceKind::Gpu, 8),
            mock("Mesa emulated CPU", DeviceKind::Cpu, 8),
        ])?;
        assert_eq!(ranking()?, ["cpu", "Intel emulated FPGA", "Mesa emulated GPU", "Mesa emulated CPU"]);
        assert_eq!(Device::find("mock:fpga")?.info().kind, DeviceKind::Accelerator);
        Ok(())
    });
}

#[test]
fn a_gpu_that_two_backends_reach_comes_again_only_after_the_other_gpus() {
    alone(&[], || {
        let card = |backend: &str, name, uuid| {
            let mut info = mock(name, DeviceKind::Gpu, 1);
            (info.backend, info.uuid) = (backend.into(), Some([uuid; 16]));
            Arc::new(Mock { info, inner: Device::reference().to_hal() }) as _
        };
        configure(Config::new().backends(["first", "mock", "cpu"]))?;
        register(Scripted("first", move || Ok(vec![card("first", "NVIDIA card", 1)])))?;
        register(Scripted("mock", move || {
            Ok(vec![card("mock", "NVIDIA again", 1), card("mock", "AMD integrated", 2)])
        }))?;
        assert_eq!(ranking()?, ["first", "AMD integrated", "NVIDIA again", "cpu"]);
        Ok(())
    });
}

#[test]
fn a_discrete_gpu_saves_the_default_queue_from_loading_later_backends() {
    alone(&[], || {
        let gpu = || Arc::new(Mock { info: mock("gpu", DeviceKind::Gpu, 1), inner: Device::reference().to_hal() }) as _;
        configure(Config::new().backends(["mock", "later"]))?;
        register(Scripted("mock", move || Ok(vec![gpu()])))?;
        register(Scripted("later", || std::process::abort()))?;
        assert_eq!(Queue::new()?.device().info().name, "gpu");
        Ok(())
    });
}

#[test]
fn a_backend_that_says_nothing_about_atomics_has_every_ordering_and_scope() {
    alone(&[], || {
        let [silent, mut weak] = ["silent", "weak"].map(|name| mock(name, DeviceKind::Gpu, 1));
        weak.capabilities = Capabilities::ATOMIC_RELAXED;
        plug_in(vec![silent, weak])?;
        assert_eq!(Device::find("mock:silent")?.info().capabilities, Capabilities::ATOMIC_ORDERS_AND_SCOPES);
        assert_eq!(Device::find("mock:weak")?.info().capabilities, Capabilities::ATOMIC_RELAXED);
        Ok(())
    });
}

#[test]
fn the_cpu_device_has_no_more_memory_than_the_machine() {
    let limits: hal::Limits = Device::find("cpu").unwrap().info().limits.clone();
    assert!((1 << 20..1 << 50).contains(&limits.memory_bytes), "{limits:?}");
    assert_eq!(limits.max_allocation_bytes, limits.memory_bytes);
    if let Ok(table) = std::fs::read_to_string("/proc/meminfo") {
        let kibibytes: u64 = table.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!(limits.memory_bytes <= kibibytes << 10, "{limits:?}");
    }
}
