//! How long the IR and the SPIR-V of a kernel take to build, with no driver and then with that of `FALX_DEVICE`:
//! `FALX_CACHE=off cargo bench --bench compile`.

use std::time::{Duration, Instant};

use falx::prelude::*;
use falx_language_tests::Vector;

/// Defines a device function that has ten lines for each argument of the macro.
macro_rules! long_function {
    ($($k:literal)*) => {
        #[device]
        fn two_hundred_lines(i: usize, mut sum: f32, input: &[f32], out: &mut [f32]) -> f32 {
            $(
                let x = input[(i + $k) % input.len()];
                let v = Vector::new(x, sum) + Vector::new(0.5, $k as f32);
                let weight = if x > sum { v.dot(v).sqrt() } else { (x - sum).exp() };
                for step in 0..i.min($k) {
                    if input[step] < weight {
                        break;
                    }
                    sum += input[step].mul_add(weight, v.y);
                }
                out[i + $k] = sum.max(weight);
            )*
            sum
        }
    };
}
long_function!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);

#[kernel]
fn nothing(_: Item) {}

#[kernel]
fn once(it: Item, input: &[f32], out: &mut [f32]) {
    two_hundred_lines(it.index(), 0.0, input, out);
}

/// Each call is inlined and has a different index, so the compiler cannot share code between them.
macro_rules! repeated {
    ($($k:literal)*) => {
        #[kernel]
        fn ten_times(it: Item, input: &[f32], out: &mut [f32]) {
            let sum = 0.0;
            $(let sum = two_hundred_lines(it.index() * $k, sum, input, out);)*
            out[0] = sum;
        }
    };
}
repeated!(1 2 3 4 5 6 7 8 9 10);

fn main() -> falx::Result<()> {
    let (input, out) = (Buffer::new(1), Buffer::new(1));
    let mut times: [Vec<Duration>; 2] = Default::default();
    for _ in 0..101 {
        for (times, launch) in times.iter_mut().zip([once(&input, &out), ten_times(&input, &out)]) {
            // A device caches the analysis of a kernel, so each round needs a new device.
            let (device, start) = (Device::reference(), Instant::now());
            std::hint::black_box(falx::__private::spirv(&launch, 1, &device)?);
            times.push(start.elapsed());
        }
    }
    let [short, long] = times.map(|mut times| *times.select_nth_unstable(50).1);
    println!(
        "200 lines: {short:.2?}; 2,000 lines: {long:.2?}, {:.1} times as long (medians of 101)",
        long.div_duration_f64(short)
    );
    let (queue, input, out) = (Queue::new()?, Buffer::new(4096), Buffer::new(4096));
    // The first build also starts the driver's compiler.
    queue.prepare(4096, &nothing())?;
    for (lines, launch) in [("200", once(&input, &out)), ("2,000", ten_times(&input, &out))] {
        let start = Instant::now();
        queue.prepare(4096, &launch)?;
        println!("{lines} lines on {}: {} ms", queue.device(), start.elapsed().as_millis());
    }
    Ok(())
}
