//! Atomics of every type, in global and local memory.

use std::array;

use falx::order::{Acquire, Release, SeqCst};
use falx::prelude::*;
use falx::{AtomicValue, Queue};
use falx_language_tests::oracle::on_every_device_and_a_bare_one;

#[device]
fn contend<T: AtomicValue>(index: usize, cells: &[Atomic<T>]) {
    let x = (index as i32 * 37 % 101 - 50).cast::<T>();
    cells[0].fetch_add(x);
    cells[1].ordered::<SeqCst>().fetch_sub(x);
    cells[2].fetch_min(x);
    cells[3].fetch_max(x);
    cells[5].fetch_add(cells[4].swap(T::ZERO));
    let mut old = cells[6].load();
    loop {
        let seen = cells[6].compare_and_swap(old, old + x);
        if seen == old {
            break;
        }
        old = seen;
    }
}

#[kernel]
fn everywhere<T: AtomicValue>(it: NdItem, global: &[Atomic<T>], from_local: &mut [T]) {
    let (local, mine) = (it.local::<[Atomic<T>; 7]>(), it.local_index());
    if mine < 7 {
        local[mine].store(9u8.cast());
    }
    it.barrier();
    contend(it.index(), global);
    contend(mine, local);
    it.barrier();
    if it.index() < 7 {
        from_local[mine] = local[mine].load();
    }
}

/// The sums are small whole numbers, so the order of the additions makes no difference, even for floats.
fn check<T: AtomicValue>(queue: &Queue) -> falx::Result<()> {
    let serial = |count: usize| {
        let cells: [Atomic<T>; 7] = array::from_fn(|_| Atomic::new(9u8.cast()));
        (0..count).for_each(|index| contend(index, &cells));
        cells.map(|cell| cell.load()).to_vec()
    };
    let (global, from_local) = (Buffer::from(vec![9u8.cast::<T>(); 7]), Buffer::new(7));
    queue.parallel_for(NdRange::new(960, 48), everywhere(&global, &from_local))?;
    assert_eq!((global.to_vec()?, from_local.to_vec()?), (serial(960), serial(48)));
    Ok(())
}

#[test]
fn every_operation_on_every_type() {
    on_every_device_and_a_bare_one(|queue| {
        [check::<i32>, check::<u32>, check::<i64>, check::<u64>, check::<f32>, check::<f64>]
            .iter()
            .try_for_each(|it| it(queue))
    });
}

#[kernel]
fn tickets(it: Item, cells: &[Atomic<usize>], out: &mut [usize]) {
    out[cells[0].fetch_add(1)] = it.index();
    cells[1].fetch_or(1 << (it.index() % 50));
    cells[2].fetch_and(!(1 << (it.index() % 7)));
    cells[3].fetch_xor(it.index());
}

#[test]
fn old_values_are_each_given_once_and_bits_combine() {
    on_every_device_and_a_bare_one(|queue| {
        let (cells, out) = (Buffer::from(vec![0, 0, 0xfff, 0]), Buffer::new(1001));
        queue.parallel_for(1001, tickets(&cells, &out))?;
        let mut out = out.into_vec()?;
        out.sort();
        assert_eq!((cells.to_vec()?, out), (vec![1001, (1 << 50) - 1, 0xf80, 1000], (0..1001).collect()));
        Ok(())
    });
}

/// The last work-item to arrive adds up what all the others wrote.
#[kernel]
fn publish(it: Item, arrived: &[Atomic<u32>], data: &mut [u32]) {
    data[1 + it.index()] = it.index() as u32;
    if arrived[0].ordered::<Release>().fetch_add(1) as usize + 1 == it.range()[0] {
        arrived[0].ordered::<Acquire>().load();
        for k in 1..data.len() {
            data[0] += data[k];
        }
    }
}

#[test]
fn an_ordering_that_the_device_lacks_is_refused_by_name() {
    for lacks in [falx::Capabilities::ATOMIC_ACQ_REL, falx::Capabilities::ATOMIC_DEVICE_SCOPE] {
        let queue = falx_language_tests::oracle::reference(|options| options.capabilities -= lacks);
        let submit = queue.parallel_for(3, publish(&Buffer::new(1), &Buffer::new(4)));
        falx_language_tests::oracle::refused(
            submit,
            falx::ErrorKind::Unsupported,
            &["Release ordering", "atomics.rs:"],
        );
        let cells = Buffer::new(4);
        queue.parallel_for(3, tickets(&cells, &Buffer::new(3))).unwrap();
        assert_eq!(cells.to_vec().unwrap()[0], 3);
    }
}

#[test]
fn a_release_and_an_acquire_order_plain_accesses() {
    on_every_device_and_a_bare_one(|queue| {
        let data = Buffer::new(301);
        queue.parallel_for(300, publish(&Buffer::new(1), &data))?;
        assert_eq!(data.to_vec()?[0], 299 * 300 / 2);
        Ok(())
    });
}

#[test]
fn additions_keep_subnormal_numbers_and_the_sign_of_zero() {
    #[kernel]
    fn add<T: AtomicValue>(_it: Item, addends: &[T], cells: &[Atomic<T>]) {
        for k in 0..addends.len() {
            cells[k].fetch_add(addends[k]);
        }
    }

    macro_rules! check {
        ($queue:ident, $ty:ident) => {
            let (tiny, least) = ($ty::from_bits(3), $ty::MIN_POSITIVE);
            let (starts, addends) =
                ([0.0, tiny, -0.0, 1.0, 100.0 * least + 64.0 * tiny, tiny], [tiny, 0.0, 0.0, tiny, -least, 1.0]);
            let cells = Buffer::from(starts.to_vec());
            $queue.parallel_for(100, add(&Buffer::from(addends.to_vec()), &cells))?;
            let expected =
                starts.iter().zip(addends).map(|(&start, addend)| (0..100).fold(start, |sum, _| sum + addend));
            assert_eq!(
                Vec::from_iter(cells.to_vec()?.into_iter().map($ty::to_bits)),
                Vec::from_iter(expected.map($ty::to_bits))
            );
        };
    }
    on_every_device_and_a_bare_one(|queue| {
        check!(queue, f32);
        check!(queue, f64);
        Ok(())
    });
}
