//! Atomic updates that threads combine before they reach memory.

use falx::prelude::*;

use crate::{queue, widths};

const COUNT: usize = 20_011;

/// Each memory has one kind of update.
macro_rules! check_updates {
    ($($name:ident: $ty:ty),*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn update(it: Item, at: &[u32], values: &[$ty], cells: [&[Atomic<$ty>]; 7]) {
                let [sums, least, greatest, all, any, odd, count] = cells;
                let (k, value) = (at[it.index()] as usize, values[it.index()]);
                sums[k].fetch_add(value);
                least[k].fetch_min(value);
                greatest[k].fetch_max(value);
                all[k].fetch_and(!(1 << (value & 63) as u32 % <$ty>::BITS));
                odd[k].fetch_xor(value);
                if value % 3 == 0 {
                    sums[k / 2].fetch_sub(7);
                    any[k].fetch_or(value & 0x1111);
                    count[0].fetch_add(1);
                }
            }

            // With the larger count, many addresses share each slot of a table.
            for bins in [5, 9000] {
                let mut rng = fastrand::Rng::with_seed(bins as u64);
                let at: Vec<u32> = (0..COUNT).map(|_| rng.u32(..bins as u32)).collect();
                let values: Vec<$ty> = (0..COUNT).map(|_| rng.u64(..) as $ty).collect();
                let before: [Vec<$ty>; 7] = [(); 7].map(|()| (0..bins).map(|_| rng.u64(..) as $ty).collect());
                let mut expected = before.clone();
                for (&k, &value) in at.iter().zip(&values) {
                    let ([sums, least, greatest, all, any, odd, count], k) = (&mut expected, k as usize);
                    sums[k] = sums[k].wrapping_add(value);
                    (least[k], greatest[k]) = (least[k].min(value), greatest[k].max(value));
                    all[k] &= !(1 << (value & 63) as u32 % <$ty>::BITS);
                    odd[k] ^= value;
                    if value % 3 == 0 {
                        sums[k / 2] = sums[k / 2].wrapping_sub(7);
                        any[k] |= value & 0x1111;
                        count[0] = count[0].wrapping_add(1);
                    }
                }
                let (at, values) = (Buffer::from(at), Buffer::from(values));
                for width in widths() {
                    let cells = before.clone().map(Buffer::from);
                    queue(width).parallel_for(COUNT, update(&at, &values, cells.each_ref())).unwrap();
                    assert!(cells.map(|it| it.into_vec().unwrap()) == expected, "{bins} bins with {width:?}");
                }
            }
        }
    )*};
}
check_updates!(updates_of_u32_all_land: u32, updates_of_i32_all_land: i32, updates_of_u64_all_land: u64, updates_of_i64_all_land: i64);

#[test]
fn a_work_item_sees_its_own_updates_in_order() {
    #[kernel]
    fn twice(it: Item, mixed: &[Atomic<u32>], read: &[Atomic<u32>], swapped: &[Atomic<u32>], seen: &mut [[u32; 2]]) {
        let i = it.index();
        mixed[i].fetch_add(5);
        mixed[i].fetch_max(4);
        mixed[i].fetch_add(1);
        read[i].fetch_add(3);
        swapped[i].fetch_add(2);
        seen[i] = [read[i].load(), swapped[i].fetch_add(2)];
    }

    for width in widths() {
        let ([mixed, read, swapped], seen) = ([(); 3].map(|()| Buffer::<u32>::new(100)), Buffer::new(100));
        queue(width).parallel_for(100, twice(&mixed, &read, &swapped, &seen)).unwrap();
        assert_eq!(
            (mixed.into_vec().unwrap(), seen.into_vec().unwrap()),
            (vec![6; 100], vec![[3, 2]; 100]),
            "{width:?}"
        );
    }
}

#[test]
fn an_index_keeps_the_value_that_was_loaded() {
    #[kernel]
    fn count(it: Item, bytes: &[i8], changed: &mut [u32], bins: &[Atomic<u32>]) {
        let (i, old) = (it.index(), changed[it.index()]);
        changed[i] = 0;
        bins[(old >> 1) as usize % 64].fetch_add(1);
        bins[((bytes[i] >> 2) + 32) as usize % 64].fetch_add(100);
    }

    let (bytes, words): (Vec<i8>, Vec<u32>) = (0..1000).map(|i| ((i * 37) as i8, i * 11)).unzip();
    let mut expected = vec![0; 64];
    words.iter().for_each(|old| expected[(old >> 1) as usize % 64] += 1);
    bytes.iter().for_each(|byte| expected[((byte >> 2) + 32) as usize] += 100);
    for width in widths() {
        let (bytes, words, bins) = (Buffer::from(bytes.clone()), Buffer::from(words.clone()), Buffer::<u32>::new(64));
        queue(width).parallel_for(1000, count(&bytes, &words, &bins)).unwrap();
        assert_eq!(bins.into_vec().unwrap(), expected, "{width:?}");
    }
}
