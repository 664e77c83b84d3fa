//! Slices, boxes, shapes and other element types.

use falx::ErrorKind;
use falx::prelude::*;
use falx_test_harness::on_every_device;

use crate::fixtures::assert_error;
use crate::kernels::*;

#[test]
fn a_slice_of_a_slice_counts_from_its_own_start() {
    on_every_device(|queue| {
        let data: Buffer<i32> = (0..10).collect();
        let inner = data.slice(5..10)?.slice(2..5)?;
        queue.parallel_for([1, 3], negate_2d(inner.reshape([1, 3])?))?;
        assert_eq!(data.to_vec()?, [0, 1, 2, 3, 4, 5, 6, -7, -8, -9]);
        Ok(())
    });
}

#[test]
fn a_box_of_a_box_keeps_the_strides_of_the_buffer() {
    on_every_device(|queue| {
        let data = Buffer::from_vec([2, 3, 4], (0..24).collect())?;
        let inner = data.slice((.., 1.., 1..))?.slice((..=1, 1..2, 1..))?;
        queue.parallel_for(inner.shape(), negate_3d(inner))?;
        let negated: Vec<_> = data.to_vec()?.into_iter().filter(|&value| value < 0).collect();
        let mut read = [0; 4];
        inner.read_into(&mut read)?;
        assert_eq!([&negated[..], &read], [[-10, -11, -22, -23]; 2]);
        Ok(())
    });
}

#[test]
fn reinterpreting_a_slice_gives_the_same_bytes_and_no_others() {
    on_every_device(|queue| {
        let data = Buffer::from(vec![1i32, 2, 3, 4]);
        let bytes = data.slice(1..3)?.reinterpret::<u8>()?;
        assert_eq!(bytes.to_vec()?, [2i32.to_ne_bytes(), 3i32.to_ne_bytes()].concat());
        queue.fill(bytes, 0xff)?;
        queue.parallel_for(1, add(-4, bytes.slice(4..)?.reinterpret::<i32>()?))?;
        assert_eq!(data.to_vec()?, [1, -1, -5, 4]);
        let column = data.reshape([2, 2])?.slice((.., 1..))?.reinterpret::<u16>()?;
        queue.fill(column, 0)?;
        assert_eq!((column.shape(), data.to_vec()?), ([2, 2], vec![1, 0, -5, 0]));
        Ok(())
    });
}

#[test]
fn borrowed_memory_works_at_any_address() {
    on_every_device(|queue| {
        let mut all = [1; 40];
        falx::scope(|s| {
            for (k, part) in (1..).zip(all[1..].chunks_mut(13)) {
                queue.parallel_for(13, add(k, s.buffer(part)))?;
            }
            Ok(())
        })?;
        assert_eq!(all[..], [&[1][..], &[2; 13], &[3; 13], &[4; 13]].concat());
        Ok(())
    });
}

#[test]
#[expect(clippy::reversed_empty_ranges, reason = "it is the mistake under test")]
fn a_view_that_does_not_fit_is_refused_with_the_reason() -> falx::Result<()> {
    let (bytes, grid) = (Buffer::<u8>::new(12).with_label("bytes"), Buffer::<u8, 2>::new([2, 6]));
    assert_error(bytes.slice(4..13), ErrorKind::Invalid, "buffer `bytes`: the range 4..13 goes past the end");
    assert_error(bytes.slice(13..), ErrorKind::Invalid, "past the end");
    assert_error(bytes.slice(..=usize::MAX), ErrorKind::Invalid, "past the end");
    assert_error(grid.slice([0..1, 3..2]), ErrorKind::Invalid, "runs backwards in dimension 1");
    assert_error(bytes.reshape([5, 2]), ErrorKind::Invalid, "does not fit 12 elements");
    assert_error(bytes.reshape([usize::MAX, 2]), ErrorKind::Invalid, "does not fit");
    assert_error(grid.slice((.., ..3))?.reshape(6), ErrorKind::Invalid, "gaps");
    assert_error(bytes.reinterpret::<u64>(), ErrorKind::Invalid, "whole number");
    assert_error(bytes.reinterpret::<[u8; 0]>(), ErrorKind::Invalid, "whole number");
    assert_error(bytes.slice(1..5)?.reinterpret::<u32>(), ErrorKind::Invalid, "multiple of 4");
    assert_error(grid.slice((.., ..4))?.reinterpret::<u32>(), ErrorKind::Invalid, "multiple of 4");
    assert_error(Buffer::from_vec([2, 2], vec![0; 3]), ErrorKind::Invalid, "does not fit 3 elements");
    let lent = [0u8; 8];
    let odd = &lent[1 - lent.as_ptr().addr() % 2..][..4];
    assert_error(
        falx::scope(|s| s.buffer_from(odd).reinterpret::<u16>().map(drop)),
        ErrorKind::Invalid,
        "multiple of 2",
    );
    Ok(())
}

#[test]
fn elements_of_no_size_are_legal() {
    on_every_device(|queue| {
        let data = Buffer::from(vec![[0u32; 0]; 5]);
        queue.fill(data.slice(1..)?, [])?.wait()?;
        assert_eq!((data.to_vec()?.len(), data.into_vec()?.len()), (5, 5));
        Ok(())
    });
}

#[test]
fn a_buffer_is_accepted_through_any_reference() {
    on_every_device(|queue| {
        let (mut owned, shared) = (Buffer::<i32>::new(1), std::sync::Arc::new(Buffer::<i32>::new(1)));
        queue.fill(&mut owned, 1)?;
        let borrowed = &owned;
        #[expect(clippy::needless_borrows_for_generic_args, reason = "it is the form under test")]
        queue.copy(&borrowed, &shared)?;
        assert_eq!(shared.to_vec()?, [1]);
        Ok(())
    });
}

#[test]
fn a_slice_can_be_seen_as_a_grid() -> falx::Result<()> {
    let mut data = [0; 6];
    let mut grid = Grid::from_mut_slice([2, 3], &mut data)?;
    grid[[1, 2]] = 5;
    assert_eq!((grid.len(), grid.get([0, 3]), grid.get([2, 0])), (6, None, None));
    assert_eq!(data, [0, 0, 0, 0, 0, 5]);
    assert_error(Grid::from_slice([4, 2], &data), ErrorKind::Invalid, "does not fit");
    Ok(())
}

#[test]
fn views_overlap_exactly_when_a_copy_between_them_is_refused() -> falx::Result<()> {
    let (queue, grid) = (Queue::on(&Device::reference())?, Buffer::<u16, 2>::new([3, 4]));
    for [height, width] in [[0, 2], [1, 1], [2, 2]] {
        let corners = [[0, 0], [0, 1], [0, 2], [1, 0], [1, 2]];
        for (first, second) in corners.into_iter().flat_map(|first| corners.map(|second| (first, second))) {
            let [a, b] = [first, second].map(|[row, column]| grid.slice([row..row + height, column..column + width]));
            let (a, b) = (a?, b?);
            assert_eq!(a.overlaps(&b.reinterpret::<u8>()?), queue.copy(a, b).is_err(), "{a:?} {b:?}");
            assert!(a.is_empty() || a.is_same_view(&b) == (first == second), "{a:?} {b:?}");
        }
    }
    let (other, impossible) = (Buffer::<u16, 2>::new([3, 4]), Buffer::<u32>::new(usize::MAX));
    assert!(!grid.view().overlaps(&other.view()) && !grid.view().is_same_view(&other.view()));
    assert!(!grid.slice([1..1, 0..4])?.overlaps(&grid.view()) && !impossible.view().overlaps(&impossible.view()));
    assert!(!grid.slice([0..2, 0..2])?.is_same_view(&grid.reshape([6, 2])?.slice([0..2, 0..2])?));
    Ok(())
}
