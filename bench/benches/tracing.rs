//! What tracing costs: `cargo bench --bench tracing`.
//!
//! The device does nothing, so this is the worst case for the tracing layer. Each round times every case once,
//! and each figure is the median over the rounds.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use falx::prelude::*;
use falx_hal::trace::__private::{Traced, Tracer};
use falx_hal::trace::FunctionId;
use falx_hal::{self as hal, Device as _};

const ROUNDS: usize = 501;
const CALLS: u32 = 2000;

#[kernel]
fn saxpy(it: Item, a: f32, x: &[f32], y: &mut [f32]) {
    y[it.index()] += a * x[it.index()];
}

/// Returns the time of one call in nanoseconds.
fn time<R>(call: impl Fn() -> R) -> f64 {
    let start = Instant::now();
    (0..CALLS).for_each(|_| drop(black_box(call())));
    start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

fn main() -> falx::Result<()> {
    let bare: Arc<dyn hal::Device> = Arc::new(falx_test_harness::Idle::default());
    let (quiet, watched) = (Traced::new(Arc::clone(&bare)), Traced::new(Arc::clone(&bare)));
    let tracer = Tracer::new(&watched, |_| {});
    tracer.set_tracing_point(FunctionId::Launch, true);
    tracer.enable()?;
    let to = hal::Submission::new(hal::Stream::from_raw(1), 1);
    let launch = hal::Launch::new(hal::Program::from_raw(1), [1; 3], [1; 3]);
    let queue = Queue::on(&falx::__private::device_from_hal(Arc::clone(&bare)))?;
    let (x, y) = (Buffer::<f32>::new(1024), Buffer::<f32>::new(1024));
    queue.parallel_for(1024, saxpy(2.0, &x, &y))?.wait()?;

    // SAFETY: the device looks at no argument.
    let round = |_| unsafe {
        let direct = time(|| black_box(&bare).launch(&to, &launch).is_ok());
        let [off, on] =
            [&quiet, &watched].map(|device| time(|| black_box(device).launch(&to, &launch).is_ok()) - direct);
        let submit = time(|| queue.parallel_for(1024, saxpy(2.0, &x, &y)).expect("the device takes anything"));
        [submit, off, 100.0 * off / (submit - off), on]
    };
    let mut rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let [submit, off, share, on] = std::array::from_fn(|column| {
        rounds.select_nth_unstable_by(ROUNDS / 2, |a, b| a[column].total_cmp(&b[column])).1[column]
    });
    println!("a submit of a kernel, which makes one call: {submit:.0} ns");
    println!("the layer with no tracer on: {off:.2} ns a call, {share:.2}% of that submit");
    println!("the layer with an empty callback at enter and exit: {on:.1} ns a call");
    Ok(())
}
