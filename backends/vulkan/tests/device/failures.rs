//! Exhausted memory and lost devices, as a program sees them.

use falx::__private::device_from_hal;
use falx::prelude::*;
use falx::{Device, ErrorKind};
use falx_vulkan::ash::vk;

use crate::hooks::{Fault, Hooked, SCRIPT};

/// Enough words for a copy to go through the stream's backlog.
const LARGE: usize = 600_000;

#[kernel]
fn add_last(it: Item, from: &[u32], to: &mut [u32]) {
    to[it.index()] += from[from.len() - 1 - it.index()];
}

/// Makes every kind of transfer, and a few launches. It gives the right numbers or an error, and either way the host
/// keeps its input.
fn work(device: &Device) -> falx::Result<()> {
    let mut numbers = vec![0u32; LARGE];
    numbers[LARGE - 4..].copy_from_slice(&[4, 3, 2, 1]);
    let (input, sums, copy) = (Buffer::from(numbers), Buffer::from(vec![10u32; 4]), Buffer::<u32>::new(LARGE));
    let run = || {
        let queue = Queue::on(device)?;
        for _ in 0..3 {
            queue.parallel_for(4, add_last(&input, &sums))?;
        }
        queue.copy(&input, &copy)?;
        assert_eq!(sums.to_vec()?, [13, 16, 19, 22]);
        assert_eq!(copy.host_read()?[LARGE - 5..], [0, 4, 3, 2, 1]);
        queue.wait()
    };
    let result = run();
    assert_eq!(input.host_read().unwrap()[LARGE - 5..], [0, 4, 3, 2, 1]);
    result
}

/// Runs the work with a fault, and returns whether the fault happened.
fn work_with(device: &Device, fault: Fault) -> (falx::Result<()>, bool) {
    SCRIPT.lock().fault = Some(fault);
    let result = work(device);
    (result, SCRIPT.lock().fault.take().is_none())
}

#[test]
fn a_call_that_runs_out_of_memory_fails_only_the_work_that_needed_it() {
    let Some(mut hooked) = Hooked::new() else { return };
    let (device, code) = (device_from_hal(hooked.adopt(true).unwrap()), vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
    // The first of these are made once for a device, so they have to fail before anything has succeeded.
    let functions = "vkCreatePipelineCache vkCreateShaderModule vkCreateComputePipelines vkCreateFence \
        vkAllocateMemory vkMapMemory vkCreateSemaphore vkCreateBuffer vkBindBufferMemory vkCreateCommandPool \
        vkAllocateCommandBuffers vkResetCommandPool vkBeginCommandBuffer vkEndCommandBuffer vkResetFences \
        vkQueueSubmit";
    let mut errors = 0;
    for function in functions.split_whitespace() {
        for skipped in 0..if function == "vkQueueSubmit" { 16 } else { 3 } {
            let fault = Fault { function: Some(function), skipped, code };
            match work_with(&device, fault) {
                (Ok(()), false) => break,
                (Ok(()), true) => {}
                (Err(error), _) => {
                    assert!(error.to_string().contains("out of memory"), "{fault:?}: {error}");
                    errors += 1;
                }
            }
        }
    }
    assert!(errors >= 20, "only {errors} faults were felt");
    work(&device).unwrap();
}

#[test]
fn a_loss_at_any_point_is_an_error_and_the_device_stays_lost() {
    let points = [("vkQueueSubmit", 0), ("vkQueueSubmit", 2), ("vkQueueSubmit", 4), ("vkWaitForFences", 0)];
    let more = [("vkWaitForFences", 2), ("vkWaitSemaphores", 1), ("vkWaitSemaphores", 6), ("vkSignalSemaphore", 0)];
    for (function, skipped) in points.into_iter().chain(more) {
        let Some(mut hooked) = Hooked::new() else { return };
        let device = device_from_hal(hooked.adopt(true).unwrap());
        let fault = Fault { function: Some(function), skipped, code: vk::Result::ERROR_DEVICE_LOST };
        let (result, has_happened) = work_with(&device, fault);
        assert!(has_happened && result.unwrap_err().to_string().contains("was lost"), "{fault:?}");
        assert_eq!(work(&device).unwrap_err().kind(), ErrorKind::DeviceLost);
    }
}

#[test]
fn a_reset_that_only_raises_the_counters_is_a_loss_too() -> falx::Result<()> {
    let Some(mut hooked) = Hooked::new() else { return Ok(()) };
    let queue = Queue::on(&device_from_hal(hooked.adopt(false).unwrap()))?;
    let (input, sums) = (Buffer::from(vec![1u32; 4]), Buffer::from(vec![1u32; 4]));
    queue.parallel_for(4, add_last(&input, &sums))?.wait()?;
    SCRIPT.lock().is_reset = true;
    let ended = queue.parallel_for(4, add_last(&input, &sums)).and_then(|event| event.wait());
    assert_eq!(ended.unwrap_err().kind(), ErrorKind::DeviceLost);
    assert_eq!((sums.to_vec().unwrap_err().kind(), input.to_vec()?), (ErrorKind::DeviceLost, vec![1; 4]));
    Ok(())
}

#[test]
fn a_device_that_fails_while_it_is_opened_leaves_nothing_behind() {
    for skipped in (0..).step_by(3) {
        let Some(mut hooked) = Hooked::new() else { return };
        SCRIPT.lock().fault = Some(Fault { function: None, skipped, code: vk::Result::ERROR_OUT_OF_HOST_MEMORY });
        let is_open = hooked.adopt(true).is_ok();
        if SCRIPT.lock().fault.take().is_some() {
            return assert!(is_open && skipped > 10);
        }
    }
}

/// It can read any element of the table, so it cannot run in pieces.
#[kernel]
fn look_up(it: Item, table: &[u8], indices: &mut [usize]) {
    indices[it.index()] = table[indices[it.index()]] as usize;
}

#[test]
fn a_buffer_past_the_limit_is_refused_by_name() -> falx::Result<()> {
    let Some(hal) = crate::devices().first() else { return Ok(()) };
    let most = hal.info().limits.max_allocation_bytes as usize;
    let (queue, table) = (Queue::on(&device_from_hal(hal.clone()))?, Buffer::<u8>::new(most + 1));
    let error = queue.parallel_for(1, look_up(&table, &Buffer::new(1))).unwrap_err();
    assert!(
        error.kind() == ErrorKind::OutOfMemory && error.to_string().contains(&format!("may have {most}")),
        "{error}"
    );
    Ok(())
}
