//! Neighbouring fields, which a bundle loads and stores together. The host's run of the same function is the oracle.

use falx::prelude::*;

use crate::{queue, widths};

const COUNT: usize = 203;

#[kernel]
fn mix<T: Element + Copy, const N: usize>(
    it: Item,
    at: &[u32],
    input: &[[T; N]],
    near: &mut [[T; N]],
    far: &mut [[T; N]],
) {
    let (i, other) = (it.index(), at[it.index()] as usize);
    let (mine, theirs) = (input[i], input[other]);
    near[i] = std::array::from_fn(|k| if k % 2 == 0 { mine[N - 1 - k] } else { theirs[k - 1] });
    if other % 3 != 0 {
        let (next, old) = (input[(other + 1) % input.len()], far[other]);
        far[other] = std::array::from_fn(|k| if k == 0 { old[N - 1] } else { next[k - 1] });
    }
}

fn check<T: Element + Copy + PartialEq + std::fmt::Debug, const N: usize>(number: fn(u64) -> T) {
    let mut rng = fastrand::Rng::with_seed(N as u64);
    let mut at: Vec<u32> = (0..COUNT as u32).collect();
    rng.shuffle(&mut at);
    let [input, before]: [Vec<[T; N]>; 2] =
        [(); 2].map(|()| (0..COUNT).map(|_| [(); N].map(|()| number(rng.u64(..)))).collect());
    let (mut near, mut far) = (before.clone(), before.clone());
    (0..COUNT).for_each(|i| mix::host(Item::new([i], [COUNT]), &at, &input, &mut near, &mut far));
    for width in widths() {
        let ([input, first, second], at) =
            ([&input, &before, &before].map(|it| Buffer::from(it.clone())), Buffer::from(at.clone()));
        queue(width).parallel_for(COUNT, mix::<T, N>(&at, &input, &first, &second)).unwrap();
        assert_eq!(
            (&first.into_vec().unwrap(), &second.into_vec().unwrap()),
            (&near, &far),
            "{N} fields with {width:?}"
        );
    }
}

#[test]
fn fields_of_one_and_two_bytes_keep_their_places() {
    check::<i8, 3>(|bits| bits as i8);
    check::<u8, 28>(|bits| bits as u8);
    check::<i16, 6>(|bits| bits as i16);
}

#[test]
fn fields_of_four_and_eight_bytes_keep_their_places() {
    check::<f32, 2>(|bits| bits as i32 as f32);
    check::<u32, 7>(|bits| bits as u32);
    check::<f64, 3>(|bits| bits as i64 as f64);
}

#[test]
fn no_access_passes_another_that_may_overlap_it() {
    #[kernel]
    fn shuffle(it: Item, at: &[u32], cells: &mut [[u32; 4]]) {
        let (i, k) = (it.index(), at[it.index()] as usize % 4);
        let first = cells[i][0];
        cells[i][k] = 100;
        let second = cells[i][1];
        cells[i][2] = first + 1;
        let third = cells[i][(k + 1) % 4];
        cells[i][3] = second + third;
        cells[i][2] += 7;
    }
    let (at, before): (Vec<u32>, Vec<[u32; 4]>) = (0..COUNT as u32).map(|i| (i / 3, [i, 2 * i, 3 * i, 4 * i])).unzip();
    let mut expected = before.clone();
    (0..COUNT).for_each(|i| shuffle::host(Item::new([i], [COUNT]), &at, &mut expected));
    for width in widths() {
        let cells = Buffer::from(before.clone());
        queue(width).parallel_for(COUNT, shuffle(&Buffer::from(at.clone()), &cells)).unwrap();
        assert_eq!(cells.into_vec().unwrap(), expected, "with {width:?}");
    }
}

#[kernel]
fn first_of_group<T: Element + Copy, const N: usize>(it: NdItem, input: &[[T; N]], output: &mut [[T; N]]) {
    if it.index() % 5 != 0 {
        let first = input[it.index() - it.local_index()];
        output[it.index()] = std::array::from_fn(|k| first[N - 1 - k]);
    }
}

fn check_first_of_group<T: Element + Copy + PartialEq + std::fmt::Debug + From<u16>, const N: usize>() {
    let input: Vec<[T; N]> = (0..256).map(|i| std::array::from_fn(|k| T::from(i * 8 + k as u16))).collect();
    let reversed = |i: usize| std::array::from_fn(|k| input[i / 64 * 64][N - 1 - k]);
    let expected: Vec<[T; N]> = (0..256).map(|i| if i % 5 == 0 { input[i] } else { reversed(i) }).collect();
    for width in widths() {
        let [from, to] = [(); 2].map(|()| Buffer::from(input.clone()));
        queue(width).parallel_for(falx::NdRange::new(256, 64), first_of_group::<T, N>(&from, &to)).unwrap();
        assert_eq!(to.into_vec().unwrap(), expected);
    }
}

#[test]
fn all_lanes_may_load_one_record() {
    check_first_of_group::<u16, 8>();
    check_first_of_group::<u32, 2>();
    check_first_of_group::<u32, 4>();
    check_first_of_group::<f32, 4>();
    check_first_of_group::<f64, 4>();
}
