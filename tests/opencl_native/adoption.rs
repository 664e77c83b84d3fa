//! Devices in contexts that the program made. Intel's runtime is set up by a process's first context, so each test has
//! a process to itself.

use std::ptr::{null, null_mut};

use falx::opencl::{Memory, Native, adopt, native_task};
use falx::prelude::*;
use falx::{Error, ErrorKind};
use opencl3::command_queue::enqueue_copy_buffer;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device as ClDevice, get_all_devices};
use opencl3::event::Event;
use opencl3::memory::{Buffer as ClBuffer, CL_MEM_COPY_HOST_PTR, ClMem};

use crate::alone::alone;

const VARIABLE: &str = "CL_CONFIG_LLVM_OPTIONS";
const OPTION: &str = "-disable-x86-scalar-to-vector";

fn contexts() -> Vec<Context> {
    let devices = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
    assert!(!devices.is_empty() || !std::env::var("FALX_TEST_REQUIRE").unwrap_or_default().contains("opencl"));
    devices.into_iter().map(|id| Context::from_device(&ClDevice::new(id)).unwrap()).collect()
}

fn is_affected(context: &Context) -> bool {
    ClDevice::new(context.default_device()).driver_version().unwrap().starts_with("2026.22.")
}

fn adopted(context: &Context) -> falx::Result<Device> {
    // SAFETY: both handles are alive, and the test sets no variable.
    unsafe { adopt(context.get(), context.default_device()) }
}

/// Intel's runtime gets this wrong without the option.
#[kernel]
fn complement_of_least(it: Item, a: &[u64], b: &[u64], out: &mut [u64]) {
    out[it.index()] = !a[it.index()].min(b[it.index()]);
}

#[test]
fn kernels_in_an_adopted_context_get_the_contexts_own_data_and_outlive_its_owner() {
    // Other releases of the runtime may not know the option.
    let option = if crate::devices::every_device().iter().any(|it| it.info().driver_version.starts_with("2026.22.")) {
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

#[test]
fn intels_faulty_runtime_is_refused_with_the_remedy_even_once_falx_has_a_context_too() {
    alone(&[(VARIABLE, "")], || {
        let contexts = contexts();
        crate::on_each(|queue| queue.wait());
        for context in contexts {
            let refusal = adopted(&context).err().map(|error| (error.kind(), error.to_string()));
            let has_remedy = |(kind, text): (_, String)| {
                kind == ErrorKind::Unsupported && text.ends_with(&format!("{VARIABLE}={OPTION}"))
            };
            assert_eq!(refusal.map(has_remedy), is_affected(&context).then_some(true));
        }
        Ok(())
    });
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
