//! What kernels make of padding, and of bytes that are no valid `bool`.

use falx::prelude::*;

#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Padded {
    flag: bool,
    small: i16,
    float: f32,
}

#[kernel]
fn recast(words: &[u64], padded: &mut [Padded], bytes: &mut [[u8; 9]]) {
    padded[0] = falx::math::reinterpret::<u64, Padded>(words[0]);
    bytes[0] = falx::math::reinterpret::<Padded, [u8; 9]>(padded[0]);
}

#[test]
fn reinterpreting_repairs_a_bool_and_reads_padding_as_zeros() {
    let word = 0x3fc0_0000_fffe_7704;
    let expected = ([Padded { flag: true, small: -2, float: 1.5 }], [[1, 0, 0xfe, 0xff, 0, 0, 0xc0, 0x3f, 0]]);
    let mut on_host = ([Padded { flag: false, small: 0, float: 0.0 }], [[9; 9]]);
    recast::host(&[word], &mut on_host.0, &mut on_host.1);
    assert_eq!(on_host, expected);
    falx_test_harness::on_every_device(|queue| {
        let (padded, bytes) = (Buffer::new(1), Buffer::new(1));
        queue.single_task(recast(&Buffer::from(vec![word]), &padded, &bytes))?;
        assert_eq!((padded.into_vec()?, bytes.into_vec()?), (expected.0.to_vec(), expected.1.to_vec()));
        Ok(())
    });
}
