//! `Config::memory_limit`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use falx::ErrorKind::OutOfMemory;
use falx::prelude::*;
use falx::trace::{FunctionId, Site, Tracer, hal};
use falx::{Config, configure};
use falx_test_harness::alone;
use falx_test_harness::on_every_device;

use crate::assert_refused;

const MIB: usize = 1 << 20;
/// The device memory that a queue itself may use, according to the docs.
const QUEUE: usize = 33 << 10;

fn limited_to(bytes: usize, test: impl Fn(&Queue) -> falx::Result<()>) {
    alone(&[], || configure(Config::new().memory_limit(bytes as u64)).map(|()| on_every_device(test)));
}

/// A replay cannot run in pieces, or on the host.
fn fill_in_one_go(queue: &Queue, buffer: &Buffer<u8>, value: u8) -> falx::Result<falx::Event> {
    queue.replay(&queue.record(|q| q.fill(buffer, value).map(drop))?)
}

#[test]
fn a_command_that_can_never_fit_is_refused_and_loses_nothing() {
    limited_to(2 * MIB + QUEUE, |queue| {
        let (first, large) = (Buffer::<u8>::new(MIB), Buffer::from(vec![3u8; 3 * MIB]));
        queue.fill(&first, 1)?;
        assert_refused(fill_in_one_go(queue, &large, 2), OutOfMemory, "`Config::memory_limit`");
        queue.wait()?;
        assert!(first.to_vec()? == [1; MIB] && large.to_vec()? == vec![3; 3 * MIB]);
        Ok(())
    });
}

#[test]
fn the_pool_and_dropped_buffers_make_room() {
    limited_to(4 * MIB + QUEUE, |queue| {
        for mebibytes in [1, 3, 2, 4, 1, 4, 3].repeat(3) {
            queue.fill(&Buffer::<u8>::new(mebibytes * MIB), 7)?;
        }
        assert_refused(fill_in_one_go(queue, &Buffer::new(5 * MIB), 7), OutOfMemory, "5242880 bytes were asked for");
        queue.wait()
    });
}

#[test]
fn memory_that_the_driver_refuses_does_not_count() {
    limited_to(MIB + QUEUE, |queue| {
        let refusals = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&refusals);
        let tracer = Tracer::new(queue.device(), move |call| {
            if call.site() == Site::Enter {
                counter.fetch_add(1, SeqCst);
                call.fail(hal::Error::OutOfMemory("planted".into())).unwrap();
            }
        });
        [FunctionId::Allocate, FunctionId::Import].into_iter().for_each(|it| tracer.set_tracing_point(it, true));
        tracer.enable()?;
        let data = Buffer::<u8>::new(MIB);
        assert_refused(fill_in_one_go(queue, &data, 1), OutOfMemory, "planted");
        drop(tracer);
        fill_in_one_go(queue, &data, 1)?;
        assert!(data.into_vec()? == [1; MIB] && refusals.load(SeqCst) > 0);
        Ok(())
    });
}

#[test]
fn a_limit_with_no_room_for_a_queue_is_an_error() {
    alone(&[], || {
        configure(Config::new().memory_limit(0))?;
        for device in falx_test_harness::every_device() {
            assert_refused(Queue::on(&device), OutOfMemory, "raise the limit");
        }
        Ok(())
    });
}
