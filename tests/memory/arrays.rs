//! Conversions to and from `ndarray`.

use falx::prelude::*;
use falx::{ErrorKind, GridRef};
use falx_test_harness::on_every_device;
use ndarray::{Array, Array3, s};

use crate::meter::assert_error;

#[kernel]
fn double(it: Item<3>, from: &Grid<i32, 3>, to: &mut Grid<i32, 3>) {
    to[it.id()] = 2 * from[it.id()];
}

fn block() -> Array3<i32> {
    Array::from_shape_fn((3, 4, 6), |(z, y, x)| (100 * z + 10 * y + x) as i32)
}

#[test]
fn kernels_work_on_interleaved_views_of_one_array_in_place() {
    on_every_device(|queue| {
        let (mut array, mut expected) = (block(), block());
        let (left, right) = array.multi_slice_mut((s![1.., ..;2, ..3], s![1.., ..;2, 3..]));
        falx::scope(|s| queue.parallel_for([2, 2, 3], double(s.view_from(left.view())?, s.view(right)?)).map(drop))?;
        expected.slice_mut(s![1.., ..;2, 3..]).assign(&(&block().slice(s![1.., ..;2, ..3]) * 2));
        assert_eq!(array, expected);
        Ok(())
    });
}

#[test]
fn an_owned_array_of_any_layout_becomes_a_buffer_and_comes_back() -> falx::Result<()> {
    let whole = block();
    let (address, buffer) = (whole.as_ptr(), Buffer::from(whole));
    buffer.slice((.., 1..2, 2..))?.host_write()?.as_array_mut().fill(-1);
    assert_eq!(
        buffer.slice((2.., ..2, ..3))?.host_read()?.as_array(),
        ndarray::array![[[200, 201, 202], [210, 211, -1]]]
    );
    assert_eq!(buffer.slice((.., ..0, ..))?.host_read()?.as_array().shape(), [3, 0, 6]);
    assert_eq!(buffer.into_array()?.as_ptr(), address);
    for array in [block().reversed_axes(), block().slice_move(s![1..2, .., ..]), block().slice_move(s![..;-1, .., ..0])]
    {
        assert_eq!(Buffer::from(array.clone()).into_array()?, array);
    }
    Ok(())
}

#[test]
fn a_view_whose_rows_are_not_in_order_is_refused_with_the_remedy() -> falx::Result<()> {
    let array = block();
    assert_eq!(GridRef::try_from(array.slice(s![1.., 2.., 1..2]))?[[1, 1, 0]], 231);
    for view in [array.t(), array.slice(s![..;-1, .., ..]), array.slice(s![.., .., ..;2])] {
        assert_error(GridRef::try_from(view), ErrorKind::Invalid, &["as_standard_layout"]);
    }
    Ok(())
}
