//! The options of queues, and what events tell.

use std::time::Duration;

use falx::prelude::*;
use falx::{Capabilities, DeviceKind, ErrorKind, Status};
use falx_test_harness::on_every_device;

use crate::fixtures::{Gate, assert_error, probed};
use crate::kernels::*;

#[test]
fn a_profiling_queue_times_each_command() {
    on_every_device(|plain| {
        let (queue, data) =
            (Queue::builder().device(plain.device()).profiling(true).build()?, Buffer::<i32>::new(5000));
        assert!(queue.is_profiling() && !queue.is_in_order() && !plain.is_profiling());
        let events = [queue.fill(&data, 1)?, queue.parallel_for(5000, add(1, &data))?];
        let [fill, kernel] = [events[0].profile()?, events[1].profile()?];
        assert!(fill.ended() <= kernel.started() && kernel.queued() <= kernel.started());
        assert!(kernel.duration() > Duration::ZERO);
        let nap = Duration::from_millis(2);
        assert!(queue.host_task((), move |()| std::thread::sleep(nap))?.profile()?.duration() >= nap);
        assert_eq!(queue.parallel_for(0, add(1, &data))?.profile()?.duration(), Duration::ZERO);
        assert_error(plain.fill(&data, 0)?.profile(), ErrorKind::Invalid, "profiling(true)");
        Ok(())
    });
}

#[test]
fn an_event_goes_from_pending_through_running_to_its_end() {
    on_every_device(|queue| {
        let (data, gate) = (Buffer::<i32>::new(1), Gate::default());
        let (guard, opened) = (data.host_write()?, gate.clone());
        let task = queue.host_task((data.write_only(),), move |_| opened.pass())?;
        let fault = queue.parallel_for(2, iota(&data))?;
        assert_eq!(task.status(), Status::Pending);
        drop(guard);
        assert_eq!((task.status(), task.wait_timeout(Duration::ZERO)?), (Status::Running, false));
        gate.open();
        assert_error(fault.wait_timeout(Duration::from_secs(60)), ErrorKind::Fault, "iota");
        assert!(task.wait_timeout(Duration::MAX)? && task.id() < fault.id());
        assert_eq!((task.status(), fault.status()), (Status::Complete, Status::Failed));
        Ok(())
    });
}

#[test]
fn a_queue_waits_for_its_own_commands_only() {
    on_every_device(|queue| {
        let (other, held, free) = (Queue::on(queue.device())?, Buffer::<i32>::new(1), Buffer::<i32>::new(1));
        let _guard = held.host_write()?;
        other.fill(&held, 1)?;
        let own = queue.fill(&free, 1)?;
        queue.wait()?;
        assert_eq!(own.status(), Status::Complete);
        Ok(())
    });
}

#[test]
fn a_queue_is_refused_a_device_that_lacks_what_it_requires() {
    let (queue, _) = probed(|options| options.capabilities -= Capabilities::F64 | Capabilities::TIMESTAMPS);
    let builder = Queue::builder().device(queue.device());
    assert_error(builder.clone().require(Capabilities::F64).build(), ErrorKind::Unsupported, "lacks F64");
    assert_error(builder.profiling(true).build(), ErrorKind::Unsupported, "lacks TIMESTAMPS");
}

#[test]
fn devices_are_found_by_backend_index_and_name() -> falx::Result<()> {
    assert_eq!(Device::find(" Reference ")?, Device::find("reference")?);
    assert_ne!(Device::reference(), Device::reference());
    let all = Device::all();
    for device in &all {
        let (backend, name) = (&device.info().backend, &device.info().name);
        let index = all.iter().filter(|other| other.info().backend == *backend).position(|other| other == device);
        assert_ne!(device.info().kind, DeviceKind::Reference);
        assert_eq!(&Device::find(&format!("{backend}:{}", index.unwrap()))?, device);
        assert_eq!(&Device::find(&format!("{backend}:{}", name.to_uppercase()))?.info().name, name);
    }
    for selector in ["abacus", "opencl:99", "opencl:abacus", ""] {
        assert_error(Device::find(selector), ErrorKind::NoDevice, "\n  reference ");
    }
    Ok(())
}

/// It is enough that this compiles. A lock that does not poison would take these traits away unnoticed.
const _: fn() = || {
    fn shareable<T: Send + Sync + std::panic::RefUnwindSafe>() {}
    shareable::<(falx::Queue, falx::Device, falx::Event, falx::Error, falx::Graph, falx::Buffer<u8>)>();
    shareable::<(falx::Scope<'_, '_>, falx::View<'_, u8>, falx::ReadGuard<'_, u8, 1, falx::AnyThread>)>();
};
