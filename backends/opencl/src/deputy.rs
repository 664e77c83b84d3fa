//! Waiting for Intel's runtime for CPUs, which runs kernels on whichever thread waits.
//!
//! Any queue's kernel may come that way. The runtime fits private and local memory to the size of the thread's stack,
//! but counts neither what the thread has used nor the kernel's spilt values, and a frame can step over the guard page.
//! So a caller that may lack room enters the driver's wait only once the work has ended, and until then another thread
//! stands in for it.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use opencl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_EVENT_COMMAND_QUEUE};
use opencl3::types::{cl_command_queue, cl_event};

use crate::tracing::unseen;

/// The runtime takes private and local memory from the heap if they would leave less of the whole stack than this, or
/// would exceed `MOST_BYTES`.
const MARGIN_BYTES: usize = 1 << 20;
const MOST_BYTES: usize = 5 << 20;
/// For the runtime's own frames, and for private arrays that its compiler has turned into values.
const SLACK_BYTES: usize = 384 << 10;
const STACK_BYTES: usize = 8 << 20;

/// How long the caller watches before it starts a thread, which takes about as long.
const WATCH: Duration = Duration::from_micros(50);

static SPILL_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Notes that a kernel has been built which may spill this much.
pub(crate) fn expect_spills(bytes: usize) {
    SPILL_BYTES.fetch_max(bytes, Relaxed);
}

#[cfg(target_os = "linux")]
fn own_stack() -> Range<usize> {
    let (mut attributes, mut start, mut bytes) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if they were filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut start, &raw mut bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + bytes
}

#[cfg(not(target_os = "linux"))]
fn own_stack() -> Range<usize> {
    0..0
}

/// A coroutine's stack lies outside its thread's, and counts as too small.
fn has_room() -> bool {
    thread_local!(static STACK: Range<usize> = own_stack());
    let marker = 0u8;
    let here = (&raw const marker).addr();
    STACK.with(|stack| {
        let needed = stack.len().saturating_sub(MARGIN_BYTES).min(MOST_BYTES) + SLACK_BYTES + SPILL_BYTES.load(Relaxed);
        stack.contains(&here) && here - stack.start >= needed
    })
}

/// Whether it has completed or failed. So has one that cannot be asked about, since the wait will say why.
fn has_ended(event: cl_event) -> bool {
    !cl3::event::get_event_info(event, CL_EVENT_COMMAND_EXECUTION_STATUS).is_ok_and(|it| i32::from(it) > CL_COMPLETE)
}

/// Returns when it is safe for the caller to wait for the event.
pub(crate) fn sit_out(event: cl_event) {
    if has_room() {
        return;
    }
    unseen(|| {
        if has_ended(event) {
            return;
        }
        if let Ok(queue) = cl3::event::get_event_info(event, CL_EVENT_COMMAND_QUEUE) {
            let _ = cl3::command_queue::flush(isize::from(queue) as cl_command_queue);
        }
        let start = Instant::now();
        while start.elapsed() < WATCH {
            if has_ended(event) {
                return;
            }
            thread::yield_now();
        }
        let address = event.expose_provenance();
        let wait = move || unseen(|| cl3::event::wait_for_events(&[address as cl_event]));
        let deputy = thread::Builder::new()
            .name("falx-wait".into())
            .stack_size(STACK_BYTES + SPILL_BYTES.load(Relaxed))
            .spawn(wait);
        drop(deputy.map(thread::JoinHandle::join));
        // If no thread could be started, the driver's own do all the work.
        while !has_ended(event) {
            thread::sleep(WATCH);
        }
    });
}
