//! Host copies start on a cache line, and a user's vector moves to one and back.

use falx::prelude::*;
use falx_test_harness::{every_device, on_every_device};

use crate::fixtures::works_in_place;
use crate::kernels::add;

/// Enough elements for a vector to be moved, and not a whole number of pages.
const LEN: usize = 20_001;

fn in_place_queues() -> impl Iterator<Item = Queue> {
    every_device().into_iter().map(|device| Queue::on(&device).unwrap()).filter(works_in_place)
}

fn is_aligned<T: Element>(buffer: &Buffer<T>) -> falx::Result<bool> {
    Ok(buffer.host_read()?.as_ptr().addr().is_multiple_of(64))
}

/// The test data, which has a whole page of zeros between other values.
fn value(index: usize) -> i32 {
    if (3000..6000).contains(&index) { 0 } else { index as i32 }
}

fn misaligned_vector() -> Vec<i32> {
    let mut tried = Vec::new();
    loop {
        let vec: Vec<i32> = (0..LEN).map(value).collect();
        if !vec.as_ptr().addr().is_multiple_of(64) {
            return vec;
        }
        tried.push(vec);
    }
}

#[test]
fn host_copies_that_falx_allocates_start_on_a_cache_line() -> falx::Result<()> {
    for len in (1..20).chain([LEN, 1 << 16]) {
        let expected: Vec<[u8; 3]> = (0..len).map(|k| [value(k) as u8; 3]).collect();
        let (new, collected) = (Buffer::<[u8; 3]>::new(len), expected.iter().copied().collect::<Buffer<_>>());
        new.write_from(&expected)?;
        falx::scope(|s| {
            let copy = s.buffer_from(&expected);
            drop(copy.host_write()?);
            assert!(is_aligned(&new)? && is_aligned(&collected)? && is_aligned(copy)?, "{len} elements");
            Ok(())
        })?;
        assert!(new.into_vec()? == expected && collected.into_vec()? == expected, "{len} elements");
    }
    Ok(())
}

#[test]
fn one_kernel_leaves_a_vector_where_it_is() {
    on_every_device(|queue| {
        let vec = misaligned_vector();
        let (address, data) = (vec.as_ptr(), Buffer::from(vec));
        queue.parallel_for(LEN, add(1, &data))?;
        assert_eq!(data.host_read()?.as_ptr(), address);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_vector_that_kernels_keep_using_in_place_moves_to_a_cache_line_and_back() -> falx::Result<()> {
    for queue in in_place_queues() {
        let vec = misaligned_vector();
        let (address, capacity, data) = (vec.as_ptr(), vec.capacity(), Buffer::from(vec));
        let graph = queue.record(|queue| queue.parallel_for(1, add(1, &data)).map(drop))?;
        let mut added = 0;
        while !is_aligned(&data)? {
            queue.replay(&graph)?.wait()?;
            added += 1;
            assert!(added < 10_000, "the vector never moved");
        }
        let (middle, mut is_resident) = (address.wrapping_add(LEN / 2).map_addr(|at| at & !4095), 1);
        // SAFETY: the call writes one byte for one page.
        let status = unsafe { libc::mincore(middle.cast_mut().cast(), 1, &raw mut is_resident) };
        assert!(status != 0 || is_resident & 1 == 0, "the vector kept its pages");

        queue.replay(&graph)?;
        drop(graph);
        let vec = data.into_vec()?;
        assert_eq!((vec.as_ptr(), vec.capacity(), vec[0]), (address, capacity, added + 1));
        assert!((1..LEN).all(|k| vec[k] == value(k)));
    }
    Ok(())
}

#[test]
fn other_threads_may_use_a_vector_while_it_moves() -> falx::Result<()> {
    for queue in in_place_queues() {
        for _ in 0..20 {
            let data = Buffer::from(misaligned_vector());
            let use_it = |part: usize| -> falx::Result<()> {
                (0..10).try_for_each(|_| {
                    queue.parallel_for(1, add(1, data.slice(part..part + 1)?))?.wait()?;
                    data.slice(LEN - 1..)?.host_write()?[0] += 1;
                    std::thread::yield_now();
                    Ok(())
                })
            };
            std::thread::scope(|s| {
                let other = s.spawn(|| use_it(1));
                use_it(0).and(other.join().expect("it does not panic"))
            })?;
            let vec = data.into_vec()?;
            assert_eq!([vec[0], vec[1], vec[LEN - 1]], [10, 11, value(LEN - 1) + 20]);
            assert!((2..LEN - 1).all(|k| vec[k] == value(k)));
        }
    }
    Ok(())
}
