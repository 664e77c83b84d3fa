//! A lost CUDA context. It stays lost for the rest of the process, so this test has one to itself.

use falx::prelude::*;
use falx::trace::hal::{Argument, Memory};
use falx::trace::{Arguments, FunctionId, Site, Tracer};
use falx::{Device, ErrorKind};

#[kernel]
fn store(it: Item, out: &mut [u32]) {
    out[it.index()] = 1;
}

#[test]
fn a_launch_that_kills_the_context_loses_the_device_and_no_data_that_the_host_has() -> falx::Result<()> {
    let device = match Device::find("cuda") {
        Ok(device) => device,
        Err(error) if std::env::var("FALX_TEST_REQUIRE").is_ok_and(|it| it.contains("cuda")) => return Err(error),
        Err(_) => return Ok(()),
    };
    let (queue, kept, out) = (Queue::on(&device)?, Buffer::from(vec![7u32; 64]), Buffer::<u32>::new(64));
    queue.copy(&kept, &out)?.wait()?;
    // After this many small reads the backend downloads with a kernel, which must not return stale data after a crash.
    for _ in 0..100 {
        queue.parallel_for(64, store(&out))?;
        assert_eq!(out.to_vec()?, [1; 64]);
    }
    let tracer = Tracer::new(&device, |call| {
        // SAFETY: none. The GPU is meant to refuse the address, which is in no memory.
        if let (Site::Enter, Arguments::Launch(_, launch)) = (call.site(), unsafe { call.arguments_mut() }) {
            launch.to_mut().arguments[0] = Argument::Memory(Memory::from_raw(16));
        }
    });
    tracer.set_tracing_point(FunctionId::Launch, true);
    tracer.enable()?;
    let fatal = queue.parallel_for(64, store(&out))?;
    assert_eq!(out.to_vec().unwrap_err().kind(), ErrorKind::DeviceLost);
    assert_eq!(fatal.wait().unwrap_err().kind(), ErrorKind::DeviceLost);
    assert_eq!(queue.fill(&out, 0).unwrap_err().kind(), ErrorKind::DeviceLost);
    assert_eq!((out.to_vec().unwrap_err().kind(), kept.to_vec()?), (ErrorKind::DeviceLost, vec![7; 64]));
    Ok(())
}
