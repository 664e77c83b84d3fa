//! Each driver call fails in turn, while data is evicted, moves within a device, and runs in pieces on two devices.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use falx::prelude::*;
use falx::trace::hal::Error as HalError;
use falx::trace::{Arguments, FunctionId, Site, Tracer};
use falx::{ErrorKind, Result};

use crate::kernels::*;
use crate::meter::*;

const LEN: usize = 2 * KIB;
const BYTES: usize = 4 * LEN;

/// Fails the call with this number, among those of these functions on any of the devices. Returns the count of calls.
fn fail_call(
    devices: &[Device],
    functions: &[FunctionId],
    number: usize,
    error: &HalError,
) -> (Vec<Tracer>, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let tracer = |device: &Device| {
        let (calls, error) = (Arc::clone(&calls), error.clone());
        let tracer = Tracer::new(device, move |call| {
            let is_housekeeping = matches!(call.arguments(), Arguments::Copy(to, _) if to.command == 0);
            if call.site() == Site::Enter && !is_housekeeping && calls.fetch_add(1, SeqCst) == number {
                call.fail(error.clone()).unwrap();
            }
        });
        functions.iter().for_each(|&function| tracer.set_tracing_point(function, true));
        tracer.enable().unwrap();
        tracer
    };
    (devices.iter().map(tracer).collect(), calls)
}

#[test]
fn whichever_call_fails_each_buffer_is_right_or_an_error_and_a_failed_eviction_loses_nothing() {
    let functions =
        [FunctionId::Copy, FunctionId::Fill, FunctionId::Allocate, FunctionId::Launch, FunctionId::CreateStream];
    for error in [HalError::Driver("planted".into()), HalError::OutOfMemory("planted".into())] {
        let mut failed_runs = 0;
        for number in 0.. {
            let devices = [(); 2].map(|()| device_of(QUEUE + 2 * BYTES));
            let (one, both) = (Queue::on(&device_of(QUEUE + 2 * BYTES)).unwrap(), Queue::over(&devices).unwrap());
            // This is written before any call fails, and is then only evicted.
            let bystander = Buffer::<u32>::new(LEN);
            one.fill(&bystander, 8).unwrap().wait().unwrap();
            let (_tracers, calls) = fail_call(&[&devices[..], one.devices()].concat(), &functions, number, &error);
            let (small, large, sums) =
                (Buffer::from(vec![1; LEN]), Buffer::from(vec![2; 5 * LEN]), (Buffer::new(1), Buffer::new(1)));
            // A command that is refused changes nothing.
            let added = |submitted: Result<falx::Event>, k: u32| if submitted.is_ok() { k } else { 0 };
            let in_small = 1 + added(one.parallel_for(LEN, add(10, &small)), 10);
            let mut in_large = 2 + added(one.parallel_for(5 * LEN, add(20, &large)), 20);
            in_large += added(both.parallel_for(5 * LEN, add(40, &large)), 40);
            let sum = added(both.parallel_for(5 * LEN, summary(&large, &sums.0, &sums.1)), in_large * 5 * LEN as u32);
            let results = [
                small.to_vec().map(|values| values == [in_small; LEN]),
                large.to_vec().map(|values| values == [in_large; 5 * LEN]),
                sums.0.to_vec().map(|values| values == [u64::from(sum)]),
            ];
            for result in &results {
                assert!(
                    result.as_ref().map_or_else(|it| it.to_string().contains("planted"), |&it| it),
                    "{number}: {result:?}"
                );
            }
            failed_runs += usize::from(results.iter().any(Result::is_err));
            assert_eq!(
                bystander.to_vec().or_else(|_| bystander.to_vec()).unwrap(),
                [8; LEN],
                "with call {number} failing"
            );
            let _ = (one.wait(), both.wait());
            if calls.load(SeqCst) <= number {
                break;
            }
        }
        assert!(failed_runs >= 40, "only {failed_runs} runs met {error}");
    }
}

#[test]
fn an_eviction_that_fails_refuses_the_submit_that_needed_the_room() -> Result<()> {
    let (queue, [old, new]) = (queue_of(BYTES), [(); 2].map(|()| Buffer::<u32>::new(LEN)));
    queue.fill(&old, 8)?.wait()?;
    let _tracers = fail_call(queue.devices(), &[FunctionId::Copy], 0, &HalError::Driver("bus error".into()));
    assert_error(queue.fill(&new, 9), ErrorKind::Driver, &["bus error"]);
    queue.parallel_for(LEN, add(1, &new))?;
    assert_eq!((old.to_vec()?, new.to_vec()?), (vec![8; LEN], vec![1; LEN]));
    queue.wait()
}

#[test]
fn a_driver_that_has_less_room_than_it_claims_gets_smaller_pieces() -> Result<()> {
    let (queue, data) = (Queue::on(&Device::reference())?, Buffer::<u32>::new(32 * LEN));
    let tracer = Tracer::new(queue.device(), |call| {
        if call.site() == Site::Enter && matches!(call.arguments(), Arguments::Allocate(it) if it.bytes > 5 * BYTES) {
            call.fail(HalError::OutOfMemory("taken by another process".into())).unwrap();
        }
    });
    tracer.set_tracing_point(FunctionId::Allocate, true);
    tracer.enable()?;
    (0..3).try_for_each(|_| queue.parallel_for(data.len(), add(1, &data)).map(drop))?;
    assert!(data.into_vec()? == vec![3; 32 * LEN]);
    Ok(())
}
