//! Devices in contexts that the program made. Intel's runtime is set up by a process's first context, so each test has
//! a process to itself.

use std::ptr::{null, null_mut};

use falx::opencl::{Memory, Native, adopt, native_task};
use falx::prelude::*;
use falx::{Error, ErrorKind};
use falx_test_harness::alone;
use opencl3::command_queue::enqueue_copy_buffer;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device as ClDevice, get_all_devices};
use opencl3::event::Event;
use opencl3::memory::{Buffer as ClBuffer, CL_MEM_COPY_HOST_PTR, ClMem};

const VARIABLE: &str = "CL_CONFIG_LLVM_OPTIONS";
const OPTION: &str = "-disable-x86-scalar-to-vector";

fn contexts() -> Vec<Context> {
    let devices = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
    assert!(!devices.is_empty() || !std::env::var("FALX_TEST_REQUIRE").unwrap_or_default().contains("opencl"));
    devices.into_iter().map(|id| Context::from_device(&ClDevice::new(id)).unwrap()).collect()
}

fn adopted(context: &Context) -> falx::Result<Device> {
    // SAFETY: both handles are alive.
    unsafe { adopt(context.get(), context.default_device()) }
}

/// Intel's runtime miscompiles this kernel without `OPTION`.
#[kernel]
fn complement_of_least(it: Item, a: &[u64], b: &[u64], out: &mut [u64]) {
    out[it.index()] = !a[it.index()].min(b[it.index()]);
}

#[test]
fn kernels_in_an_adopted_context_get_the_contexts_own_data_and_outlive_its_owner() {
    // Other releases of the runtime may not know the option.
    let option = if falx_test_harness::every_device().iter().any(|it| it.info().driver_version.starts_with("2026.22."))
    {
        OPTION
    } else {
        ""
    };
    alone(&[(VARIABLE, option)], || {
        for context in contexts() {
            let (mut values, raw) = ([5u64, 90, 1 << 40], context.get().addr());
            // SAFETY: the driver copies the three values.
            let own = unsafe { ClBuffer::<u64>::create(&context, CL_MEM_COPY_HOST_PTR, 3, values.as_mut_ptr().cast()) };
            let (own, queue) = (own.unwrap(), Queue::on(&adopted(&context)?)?);
            drop(context);
            let (a, b, out) = (Buffer::new(3), Buffer::from(vec![9, 77, 3 << 40]), Buffer::new(3));
            let fetch = move |cl: &Native, [a]: [Memory; 1]| {
                assert_eq!(cl.context().addr(), raw);
                // SAFETY: both memories have three values there.
                let event = unsafe {
                    enqueue_copy_buffer(cl.queue(), own.get(), a.handle(), 0, a.byte_offset(), 24, 0, null())
                };
                event.map(|event| drop(Event::new(event))).map_err(|code| Error::other(code.to_string()))
            };
            // SAFETY: the copy is on the task's queue, and writes its accessor.
            unsafe { native_task(queue.command_group(), (a.write_only().no_init(),), fetch) }?;
            queue.parallel_for(3, complement_of_least(&a, &b, &out))?;
            assert_eq!(out.into_vec()?, [!5, !77, !(1 << 40)]);
            assert!(!Device::all().contains(queue.device()));
        }
        Ok(())
    });
}

fn check_complement(device: &Device) -> falx::Result<()> {
    let (a, b, out) = (Buffer::from(vec![5, 90, 1 << 40]), Buffer::from(vec![9, 77, 3 << 40]), Buffer::new(3));
    Queue::on(device)?.parallel_for(3, complement_of_least(&a, &b, &out))?;
    assert_eq!(out.into_vec()?, [!5, !77, !(1 << 40)], "on {device}");
    Ok(())
}

#[test]
fn results_are_right_whoever_made_the_first_context_and_whoever_filled_the_cache() {
    let cache = tempfile::tempdir().unwrap();
    let folder = cache.path().join("kernels");
    for first in ["other code", "Falx", "other code"] {
        let variables = [(VARIABLE, ""), ("FALX_CACHE", folder.to_str().unwrap()), ("FIRST", first)];
        let outside = alone(&variables, || {
            if std::env::var("FIRST").unwrap() == "Falx" {
                Device::all().iter().try_for_each(check_complement)?;
            }
            let contexts = contexts();
            Device::all().iter().try_for_each(check_complement)?;
            assert!(!Queue::new()?.device().info().is_unoptimised);
            contexts.iter().try_for_each(|context| check_complement(&adopted(context)?))
        });
        if outside.is_none() {
            return;
        }
    }
}

#[test]
fn null_and_a_device_of_another_context_are_refused() {
    alone(&[], || {
        let contexts = contexts();
        let mut pairs = vec![(null_mut(), null_mut())];
        pairs.extend(contexts.iter().map(|context| (context.get(), null_mut())));
        pairs.extend(contexts.windows(2).map(|pair| (pair[0].get(), pair[1].default_device())));
        for (context, device) in pairs {
            // SAFETY: each handle is null or alive.
            assert_eq!(unsafe { adopt(context, device) }.unwrap_err().kind(), ErrorKind::Invalid);
        }
        Ok(())
    });
}
