//! Prevents stack overflow on Intel's CPU runtime, which runs kernels on any thread that waits for an event.
//!
//! The kernel may be from any queue. The runtime fits private and local memory to the size of the thread's stack, but
//! ignores the stack already in use and the kernel's spills, and a frame can step over the guard page. So if the caller
//! may lack room, a thread with a large stack waits first, and the caller finds the work already ended.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use opencl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_EVENT_COMMAND_QUEUE};
use opencl3::types::{cl_command_queue, cl_event};

use crate::reentry::untraced;

/// The runtime takes private and local memory from the heap if they would leave less than this much of the whole stack,
/// or would exceed `MAX_BYTES`.
const MARGIN_BYTES: usize = 1 << 20;
const MAX_BYTES: usize = 5 << 20;
/// For the runtime's own frames, and for private arrays that its compiler has turned into values.
const SLACK_BYTES: usize = 384 << 10;
const STACK_BYTES: usize = 8 << 20;

/// How long the caller polls before it starts a thread. Starting one takes about as long.
const POLL: Duration = Duration::from_micros(50);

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

/// Whether the stack has room for any kernel. A coroutine's lies outside its thread's, and counts as too small.
fn has_room() -> bool {
    thread_local!(static STACK: Range<usize> = own_stack());
    let marker = 0u8;
    let here = (&raw const marker).addr();
    STACK.with(|stack| {
        let needed = stack.len().saturating_sub(MARGIN_BYTES).min(MAX_BYTES) + SLACK_BYTES + SPILL_BYTES.load(Relaxed);
        stack.contains(&here) && here - stack.start >= needed
    })
}

/// Whether the event has completed or failed. A failed query counts too, since the wait will report the cause.
fn has_ended(event: cl_event) -> bool {
    !cl3::event::get_event_info(event, CL_EVENT_COMMAND_EXECUTION_STATUS).is_ok_and(|it| i32::from(it) > CL_COMPLETE)
}

/// Returns when it is safe for the caller to wait for the event.
pub(crate) fn wait_until_safe(event: cl_event) {
    if has_room() {
        return;
    }
    untraced(|| {
        if has_ended(event) {
            return;
        }
        if let Ok(queue) = cl3::event::get_event_info(event, CL_EVENT_COMMAND_QUEUE) {
            let _ = cl3::command_queue::flush(isize::from(queue) as cl_command_queue);
        }
        let start = Instant::now();
        while start.elapsed() < POLL {
            if has_ended(event) {
                return;
            }
            thread::yield_now();
        }
        let address = event.expose_provenance();
        let wait = move || untraced(|| cl3::event::wait_for_events(&[address as cl_event]));
        let waiter = thread::Builder::new()
            .name("falx-wait".into())
            .stack_size(STACK_BYTES + SPILL_BYTES.load(Relaxed))
            .spawn(wait);
        drop(waiter.map(thread::JoinHandle::join));
        // If no thread could be started, the driver's worker threads run the kernels.
        while !has_ended(event) {
            thread::sleep(POLL);
        }
    });
}
