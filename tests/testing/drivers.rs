//! Bugs of drivers that Falx works round. Each test failed on the driver that it names.

use falx::prelude::*;

use crate::devices::on_every_device;

#[kernel]
fn convert(it: Item, floats: &[f32], narrow: &mut [u32], wide: &mut [u64]) {
    narrow[it.index()] = floats[it.index()] as u32;
    wide[it.index()] = floats[it.index()] as u64;
}

#[test]
fn nan_converts_to_zero_where_intels_cpu_compiler_vectorises() {
    let floats = [f32::NAN, -1.0, 2.5, 5e9, -f32::NAN, f32::INFINITY, 3e9, 2e19].repeat(32);
    on_every_device(|queue| {
        let (narrow, wide) = (Buffer::new(floats.len()), Buffer::new(floats.len()));
        queue.parallel_for(floats.len(), convert(&Buffer::from(floats.clone()), &narrow, &wide))?;
        assert_eq!(narrow.into_vec()?, Vec::from_iter(floats.iter().map(|&float| float as u32)));
        assert_eq!(wide.into_vec()?, Vec::from_iter(floats.iter().map(|&float| float as u64)));
        Ok(())
    });
}
