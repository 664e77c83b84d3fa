//! Launches share submissions, with barriers only between those that depend on one another.

use std::sync::Arc;

use falx::__private::device_from_hal;
use falx::prelude::*;
use falx::trace::{Arguments, FunctionId, Site, Tracer};
use falx_hal::{Allocate, CreateStream, Fill, Submission};
use parking_lot::Mutex;

use crate::hooks::{Hooked, calls};

#[kernel]
fn gather(it: Item, from: &[u32], to: &mut [u32]) {
    // The index cannot be proved, so the kernel has a fault record.
    to[it.index()] += from[from[it.index()] as usize];
}

#[test]
fn a_barrier_comes_only_before_a_command_that_follows_one_since_the_last() {
    let Some(mut hooked) = Hooked::new() else { return };
    let device = hooked.adopt(true).unwrap();
    // SAFETY: each fill has bytes of its own, and the handles are released after the wait.
    unsafe {
        let (memory, stream) =
            (device.allocate(&Allocate::new(4096)).unwrap(), device.create_stream(&CreateStream::default()).unwrap());
        let has_barrier = |(command, follows): (u64, u64)| {
            let (before, mut submission) = (calls("vkCmdPipelineBarrier"), Submission::new(stream, command));
            submission.follows = follows;
            device.fill(&submission, &Fill::new(memory, 4 * command as usize, [0; 2], [4, 1, 1], &[1])).unwrap();
            calls("vkCmdPipelineBarrier") > before
        };
        let found = [(2, 0), (3, 0), (4, 1), (5, 3), (7, 4), (6, 2), (8, 5)].map(has_barrier);
        assert_eq!(found, [false, false, false, true, false, false, true]);
        device.finish(stream).unwrap();
        let before = calls("vkQueueSubmit");
        (10..1010).for_each(|command| _ = has_barrier((command, u64::MAX)));
        assert!((8..20).contains(&(calls("vkQueueSubmit") - before)));
        device.finish(stream).unwrap();
        device.release_stream(stream);
        device.release_memory(memory);
    }
}

#[test]
fn a_small_result_in_mapped_memory_is_read_with_no_further_work_for_the_device() -> falx::Result<()> {
    let Some(mut hooked) = Hooked::new() else { return Ok(()) };
    let device = device_from_hal(hooked.adopt(false).unwrap());
    let (queue, indices, sums) = (Queue::on(&device)?, Buffer::from(vec![1u32; 8]), Buffer::from(vec![0u32; 8]));
    let before = calls("vkCmdCopyBuffer");
    for round in 1..=20 {
        queue.parallel_for(8, gather(&indices, &sums))?;
        assert_eq!(sums.to_vec()?, [round; 8]);
    }
    // A discrete GPU may not let the host map its memory.
    let is_unified = device.info().is_integrated || device.info().is_emulated;
    assert!(calls("vkCmdCopyBuffer") == before || !is_unified);
    indices.host_write()?[3] = 8;
    queue.parallel_for(8, gather(&indices, &sums))?;
    assert_eq!(sums.to_vec().unwrap_err().kind(), falx::ErrorKind::Fault);
    Ok(())
}

#[test]
fn the_runtime_says_which_command_each_launch_follows() -> falx::Result<()> {
    let Some(hal) = crate::devices().first() else { return Ok(()) };
    let (device, seen) = (device_from_hal(hal.clone()), Arc::new(Mutex::new(Vec::new())));
    let (queue, log) = (Queue::on(&device)?, Arc::clone(&seen));
    let [indices, a, b, c] = [(); 4].map(|()| Buffer::<u32>::new(8));
    [&indices, &a, &b, &c].into_iter().try_for_each(|buffer| queue.fill(buffer, 0)?.wait())?;
    let tracer = Tracer::new(&device, move |call| {
        if let (Site::Enter, Arguments::Launch(submission, _)) = (call.site(), call.arguments()) {
            log.lock().push((submission.command, submission.follows));
        }
    });
    tracer.set_tracing_point(FunctionId::Launch, true);
    tracer.enable()?;
    // The guard holds every launch back, so none has ended when the next is ordered.
    let guard = indices.host_write()?;
    for to in [&a, &b, &c, &b] {
        queue.parallel_for(8, gather(&indices, to))?;
    }
    queue.parallel_for(8, gather(&a, &c))?;
    drop(guard);
    queue.wait()?;
    let mut seen = seen.lock().clone();
    seen.sort_unstable();
    let followed = seen.iter().map(|&(_, follows)| seen.iter().rposition(|&(command, _)| command <= follows));
    assert_eq!(followed.collect::<Vec<_>>(), [None, None, None, Some(1), Some(2)]);
    Ok(())
}
