//! Reductions along an axis.

use falx::algorithms::reduce_axis;
use falx::prelude::*;
use falx::{DeviceKind, Result};
use falx_test_harness::on_every_device;
use proptest::prelude::*;

use crate::inputs::{
    Extent, Hull, assert_same, assert_within_bound, extent, floats, for_cases, mapped, reference, words,
};

fn with_and_without_warps(test: impl Fn(&Queue) -> Result<()>) {
    on_every_device(&test);
    test(&reference(64, 32, Some(7))).unwrap();
}

/// Reduces a box within a larger buffer into another such box.
fn check_box(queue: &Queue, shape: [usize; 3], axis: usize) -> Result<()> {
    let outer = shape.map(|extent| extent + 2);
    let values = mapped(&words(outer.iter().product(), 1, u64::MAX), extent);
    let [rows, columns] = [[1, 2], [0, 2], [0, 1]][axis].map(|kept| shape[kept]);
    let mut expected = vec![extent(0); rows * (columns + 1)];
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let line = (0..shape[axis]).map(|k| [[k, row, column], [row, k, column], [row, column, k]][axis]);
        let line = line.map(|[z, y, x]| values[((z + 1) * outer[1] + y + 1) * outer[2] + x + 1]);
        expected[row * (columns + 1) + column] = line.fold(Hull::IDENTITY, Hull::combine);
    }
    let (input, output) = (Buffer::from_vec(outer, values)?, Buffer::<Extent, 2>::new([rows, columns + 1]));
    queue.fill(&output, extent(0))?;
    reduce_axis(queue, input.slice(shape.map(|extent| 1..extent + 1))?, axis, output.slice((.., ..columns))?, Hull)?;
    assert_same(&output.to_vec()?, &expected);
    Ok(())
}

#[test]
fn each_axis_of_a_strided_view_is_reduced() {
    with_and_without_warps(|queue| {
        let edges =
            [([0, 2, 3], 0), ([2, 0, 40], 2), ([2, 3, 0], 2), ([1; 3], 1), ([1031, 2, 3], 0), ([2, 3, 1031], 2)];
        edges.into_iter().try_for_each(|(shape, axis)| check_box(queue, shape, axis))?;
        let long = prop_oneof![0..40usize, 0..300usize];
        for_cases(6, ([1..6usize, 1..6, 1..6], 0..3usize, long), |(mut shape, axis, length)| {
            shape[axis] = length;
            check_box(queue, shape, axis)
        })
    });
}

#[test]
fn long_rows_and_long_columns_keep_the_bound_on_long_sums() {
    with_and_without_warps(|queue| {
        let length = if queue.device().info().kind == DeviceKind::Reference { 33_013 } else { 1_000_003 };
        // A plain loop would drift far on the equal terms.
        let lines = [floats(length), vec![0.1; length]];
        let rows = Buffer::from_vec([2, length], lines.concat())?;
        let columns = Buffer::from_vec([length, 2], (0..2 * length).map(|i| lines[i % 2][i / 2]).collect())?;
        let (of_rows, of_columns) = (Buffer::new([2, 1]), Buffer::new([1, 2]));
        reduce_axis(queue, &rows, 1, &of_rows, Sum)?;
        reduce_axis(queue, &columns, 0, &of_columns, Sum)?;
        for (sum, line) in [of_rows.into_vec()?, of_columns.into_vec()?].concat().into_iter().zip(lines.iter().cycle())
        {
            let terms = line.iter().map(|&term| f64::from(term));
            assert_within_bound(sum, terms.clone().sum(), terms.map(f64::abs).sum(), length);
        }
        Ok(())
    });
}

#[test]
fn views_of_one_and_of_six_dimensions_are_reduced() -> Result<()> {
    let shape = [2, 1, 35, 3, 2, 9];
    let (values, total) = (mapped(&words(shape.iter().product(), 2, 0xffff), |word| word as u32), Buffer::new(1));
    let input = Buffer::from_vec(shape, values.clone())?;
    for queue in [reference(64, 32, Some(7)), reference(12, 3, Some(7))] {
        for axis in [2, 5] {
            let inner: usize = shape[axis + 1..].iter().product();
            let mut expected = vec![0; values.len() / shape[axis]];
            for (i, value) in values.iter().enumerate() {
                expected[i / (inner * shape[axis]) * inner + i % inner] += value;
            }
            let output = Buffer::<u32, 5>::new(std::array::from_fn::<_, 5, _>(|k| shape[k + usize::from(k >= axis)]));
            reduce_axis(&queue, &input, axis, &output, Sum)?;
            assert_same(&output.into_vec()?, &expected);
        }
        reduce_axis(&queue, input.reshape(values.len())?, 0, &total, Sum)?;
        assert_eq!(total.to_vec()?, [values.iter().sum::<u32>()]);
    }
    Ok(())
}

#[test]
fn large_elements_are_reduced() -> Result<()> {
    let rows = Buffer::from_vec([2, 9], (0..18).map(|i| [i; 768]).collect())?;
    let sums = Buffer::<[u32; 768]>::new(2);
    reduce_axis(&reference(64, 32, None), &rows, 1, &sums, Sum)?;
    assert!(sums.into_vec()? == [[36; 768], [117; 768]]);
    Ok(())
}

#[cfg(feature = "half")]
#[test]
fn half_precision_is_summed_in_single_precision() {
    use half::f16;
    with_and_without_warps(|queue| {
        // In 16 bits the first two overflow, and a sum of ones stops at 2,048.
        let row = [6e4, 6e4, -6e4, -6e4].into_iter().chain([1.0; 4096]).map(f16::from_f32);
        let total = Buffer::new(1);
        reduce_axis(queue, &Buffer::from_vec([1, 4100], row.collect())?, 1, &total, Sum)?;
        assert_eq!(total.into_vec()?, [f16::from_f32(4096.0)]);
        Ok(())
    });
}
