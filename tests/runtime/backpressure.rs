//! Buffers that are dropped while commands use them hold a bounded amount of memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use falx::prelude::*;
use falx::trace::{FunctionId, Site, Tracer};
use falx::{Event, Status, View};
use falx_test_harness::on_every_device;

use crate::fixtures::Gate;
use crate::process::{is_child, run_child};

/// The length of a buffer of 64 MiB. Each command accesses only two elements, so that the tests are quick.
const LENGTH: usize = 16 << 20;
const STEPS: usize = 40;
/// At most eight dropped buffers reach the limit of 256 MiB. The other four allow for live buffers, and one that passes it.
const MOST_UNFINISHED: usize = 12;

/// One step of a loop, which reads the first view and writes the second.
type Step<'a> = dyn Fn(View<'_, i32, 2>, View<'_, i32, 2>) -> falx::Result<Event> + 'a;

/// Two elements that lie so far apart that a device has to hold at least half of a buffer for them.
fn ends(buffer: &Buffer<i32>) -> falx::Result<View<'_, i32, 2>> {
    buffer.reshape([2, buffer.len() / 2])?.slice((.., ..1))
}

#[kernel]
fn pass_on(it: Item, from: &Grid<i32, 2>, to: &mut Grid<i32, 2>) {
    to[[it.index(), 0]] = from[[it.index(), 0]];
}

/// The limit applies to the whole process, so the test runs in a process of its own.
fn alone_on_every_device(test: impl Fn(&Queue) -> falx::Result<()>) {
    if is_child() { on_every_device(test) } else { assert!(run_child(&[]).contains("1 passed")) }
}

/// Makes the device slower than the host, and calls `on_call` before each launch and each wait.
fn slow_down(queue: &Queue, on_call: impl Fn(FunctionId) + Send + Sync + 'static) -> falx::Result<Tracer> {
    let tracer = Tracer::new(queue.device(), move |call| {
        if call.site() == Site::Enter {
            on_call(call.function());
            if call.function() == FunctionId::Wait {
                std::thread::sleep(Duration::from_millis(15));
            }
        }
    });
    tracer.set_tracing_point(FunctionId::Wait, true);
    tracer.set_tracing_point(FunctionId::Launch, true);
    tracer.enable().map(|()| tracer)
}

/// Runs a loop with a new buffer at each step. Returns the last buffer, and the peak number of unfinished steps.
fn run_ahead(make: fn() -> Buffer<i32>, step: &Step<'_>) -> falx::Result<(Buffer<i32>, usize)> {
    let (mut state, mut events, mut most): (Buffer<i32>, Vec<Event>, usize) = (Buffer::from(vec![7; 2]), Vec::new(), 0);
    for _ in 0..STEPS {
        let next: Buffer<i32> = make();
        events.push(step(ends(&state)?, ends(&next)?)?);
        state = next;
        most = most.max(events.iter().filter(|event| event.status() != Status::Complete).count());
    }
    Ok((state, most))
}

#[test]
fn rule_14_a_submit_waits_for_the_device_when_dropped_buffers_pile_up() {
    alone_on_every_device(|queue| {
        let (_tracer, second, turn) = (slow_down(queue, |_| {})?, Queue::on(queue.device())?, AtomicUsize::new(0));
        let steps: [(&str, &Step<'_>); 5] = [
            ("host tasks", &|from, to| {
                queue.copy(from, to)?;
                queue.host_task(to.read_write(), |_| std::thread::sleep(Duration::from_millis(2)))
            }),
            ("kernels", &|from, to| queue.parallel_for(2, pass_on(from, to.write_only().no_init()))),
            ("copies", &|from, to| queue.copy(from, to)),
            ("two queues", &|from, to| [queue, &second][turn.fetch_add(1, SeqCst) % 2].copy(from, to)),
            ("replays", &|from, to| queue.replay(&queue.record(|q| q.copy(from, to).map(drop))?)),
        ];
        let makers: [fn() -> Buffer<i32>; 2] = [|| Buffer::new(LENGTH), || Buffer::from(vec![0; LENGTH])];
        for ((name, step), make) in steps.into_iter().flat_map(|step| makers.map(|make| (step, make))) {
            let (last, most) = run_ahead(make, step)?;
            assert!(most <= MOST_UNFINISHED, "{most} {name} were unfinished");
            assert_eq!(last.slice(..1)?.to_vec()?, [7]);
        }
        Ok(())
    });
}

#[test]
fn rule_6_dropped_buffers_behind_a_guard_or_a_stuck_host_task_never_hold_a_submit_up_for_good() {
    alone_on_every_device(|queue| {
        let (guarded, busy, gate) = (Buffer::from(vec![1; 2]), Buffer::from(vec![2; 2]), Gate::default());
        let (guard, opened) = (guarded.host_write()?, gate.clone());
        queue.host_task((busy.read_write(),), move |_| opened.pass())?;
        for source in [&guarded, &busy].repeat(STEPS / 2) {
            queue.copy(ends(source)?, ends(&Buffer::new(LENGTH))?)?;
        }
        // The limit still holds for other work.
        let _tracer = slow_down(queue, |_| {})?;
        let (_, most) = run_ahead(|| Buffer::new(LENGTH), &|from, to| queue.copy(from, to))?;
        assert!(most <= MOST_UNFINISHED, "{most} copies were unfinished");
        drop(guard);
        gate.open();
        queue.wait()
    });
}

#[test]
fn work_that_was_held_back_frees_its_dropped_buffers_as_it_goes() {
    alone_on_every_device(|queue| {
        let (input, unwaited, most) = (Buffer::from(vec![1; 2]), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
        let (guard, seen) = (input.host_write()?, Arc::clone(&most));
        for _ in 0..STEPS {
            queue.parallel_for(2, pass_on(ends(&input)?, ends(&Buffer::new(LENGTH))?.write_only().no_init()))?;
        }
        let _tracer = slow_down(queue, move |function| match function {
            FunctionId::Launch => _ = seen.fetch_max(unwaited.fetch_add(1, SeqCst) + 1, SeqCst),
            _ => unwaited.store(0, SeqCst),
        })?;
        drop(guard);
        queue.wait()?;
        assert!((1..=2 * MOST_UNFINISHED).contains(&most.load(SeqCst)), "{most:?} launches came between two waits");
        Ok(())
    });
}
