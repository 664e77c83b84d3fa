//! What is particular to the CPU device. The tests of the language and of the runtime run on it as on any other.

mod atomics;
mod bundles;
mod limits;
mod maths;
mod operations;
mod ramps;
mod records;
mod settings;
mod streams;
mod sub_groups;

use std::sync::Arc;

use falx::Queue;
use falx_cpu::{Isa, Options};

/// An instruction set, and a number of lanes. `None` lets the device choose.
type Width = (Option<Isa>, Option<usize>);

const USUAL: Width = (None, None);

/// Each instruction set that the host has, with scalar code, vector code of each width, and the device's own choice.
fn widths() -> Vec<Width> {
    let is_present = |&isa: &Isa| device(1, (Some(isa), None)).is_ok();
    let lanes = |isa: Isa| match isa {
        Isa::Sse2 => &[None][..],
        _ => &[Some(1), Some(4), Some(8), Some(16), Some(32), None],
    };
    let of = |isa: Isa| lanes(isa).iter().map(move |&lanes| (Some(isa), lanes));
    Isa::ALL.into_iter().filter(is_present).flat_map(of).collect()
}

fn device(threads: usize, (isa, lanes): Width) -> falx_hal::Result<Arc<dyn falx_hal::Device>> {
    let mut options = Options::default();
    (options.threads, options.isa, options.lanes) = (Some(threads), isa, lanes);
    // The host may be one of either kind, so the widths take turns with gathers and without.
    options.gathers = lanes.map(|lanes| lanes == 4 || lanes == 16);
    // With no cache to count on, every output that can is stored past the caches.
    options.cache_bytes = lanes.map(|_| 0);
    falx_cpu::device(&options)
}

fn hal(threads: usize, width: Width) -> Arc<dyn falx_hal::Device> {
    device(threads, width).unwrap()
}

fn queue(width: Width) -> Queue {
    Queue::on(&falx::__private::device_from_hal(hal(3, width))).unwrap()
}

#[test]
fn it_conforms_with_one_thread_and_with_more_than_there_are_cores() {
    falx_testing::check_conformance(hal(1, (None, Some(4)))).unwrap();
    falx_testing::check_conformance(hal(17, USUAL)).unwrap();
}
