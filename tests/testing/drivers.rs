//! Bugs of drivers that Falx works round. Each test fails on the driver that it names, without the workaround.

use falx::prelude::*;

use crate::devices::on_every_device;

// The bug needs a conversion that no branch or check comes before.
#[kernel]
fn convert(it: NdItem, first: u32, whole: &mut [u32]) {
    let converted = f32::from_bits(first + it.index() as u32) as u32;
    if let (1.., Some(whole)) = (converted, whole.get_mut(it.index())) {
        *whole = converted;
    }
}

#[test]
fn nan_converts_to_zero_where_intels_cpu_compiler_vectorises() {
    // The largest floats, infinity, and then NaNs.
    let first = f32::INFINITY.to_bits() - 20;
    let expected = Vec::from_iter((first..first + 64).map(|bits| f32::from_bits(bits) as u32));
    on_every_device(|queue| {
        for group_size in [1, 8, 32] {
            let whole = Buffer::from(vec![0; 64]);
            queue.parallel_for(NdRange::new(64, group_size), convert(first, &whole))?;
            assert_eq!(whole.into_vec()?, expected, "in groups of {group_size}");
        }
        Ok(())
    });
}
