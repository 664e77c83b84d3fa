//! Modules, binaries and arguments.

use falx::__private::device_from_hal;
use falx::prelude::*;
use falx_hal::{Build, Code, Error};

#[kernel]
fn pick(it: Item, table: [u64; 40], out: &mut [u64]) {
    out[it.index()] += table[it.index()];
}

#[test]
fn each_launch_has_its_own_copy_of_arguments_that_are_past_the_push_constants() -> falx::Result<()> {
    for hal in crate::devices() {
        let (queue, sums) = (Queue::on(&device_from_hal(hal.clone()))?, Buffer::<u64>::new(40));
        for launch in 1..=300 {
            queue.parallel_for(40, pick(std::array::from_fn(|k| launch << k), &sums))?;
        }
        assert_eq!(sums.to_vec()?, (0..40).map(|k| (300 * 301 / 2) << k).collect::<Vec<u64>>());
    }
    Ok(())
}

#[test]
fn a_capability_that_the_device_lacks_is_refused_by_name_and_so_is_a_damaged_binary() {
    let geometry = [spirv::MAGIC_NUMBER, 0x0001_0500, 0, 1, 0, 2 << 16 | spirv::Op::Capability as u32, 2];
    for device in crate::devices() {
        // SAFETY: the backend refuses each of these before the driver sees it.
        let build = |code| unsafe { device.build(&Build::new(code, "main")) }.unwrap_err();
        assert!(matches!(build(Code::Spirv(&geometry)), Error::Unsupported(text) if text.contains("`Geometry`")));
        assert!(matches!(build(Code::Spirv(&geometry[..6])), Error::Build(_)));
        assert!(matches!(build(Code::Binary(&[7; 100])), Error::Build(text) if text.contains("damaged")));
    }
}
