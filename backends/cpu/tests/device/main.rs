//! What is particular to the CPU device. The tests of the language and of the runtime run on it as on any other.

mod bundles;
mod limits;
mod maths;
mod ramps;
mod settings;
mod streams;

use std::sync::Arc;

use falx::Queue;
use falx_cpu::Options;

/// Scalar code, vector code of each width, and whatever the device chooses.
const WIDTHS: [Option<usize>; 5] = [Some(1), Some(4), Some(8), Some(16), None];

fn hal(threads: usize, lanes: Option<usize>) -> Arc<dyn falx_hal::Device> {
    let mut options = Options::default();
    (options.threads, options.lanes) = (Some(threads), lanes);
    falx_cpu::device(&options).unwrap()
}

fn queue(lanes: Option<usize>) -> Queue {
    Queue::on(&falx::__private::device_from_hal(hal(3, lanes))).unwrap()
}

#[test]
fn it_conforms_with_one_thread_and_with_more_than_there_are_cores() {
    falx_testing::check_conformance(hal(1, Some(4))).unwrap();
    falx_testing::check_conformance(hal(17, None)).unwrap();
}
