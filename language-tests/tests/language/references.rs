//! References and slices within one address space.

use falx::prelude::*;
use falx_language_tests::Vector;
use falx_language_tests::oracle::small;
use falx_test_harness::on_every_device;

#[device]
fn larger<'a>(x: &'a mut i32, y: &'a mut i32) -> &'a mut i32 {
    if *x > *y { x } else { y }
}

#[device]
fn total(values: &[i32]) -> i32 {
    let mut sum = 0;
    for value in values {
        sum += value;
    }
    sum
}

#[device]
struct Cursor<'a> {
    rest: &'a [i32],
    taken: &'a mut u32,
}

#[device]
impl<'a> Cursor<'a> {
    fn next(&mut self) -> Option<&'a i32> {
        let first = self.rest.first()?;
        self.rest = &self.rest[1..];
        *self.taken += 1;
        Some(first)
    }
}

cases!(references: i32, small(), |a, b| {
    { let (mut x, mut y) = (a, b); *larger(&mut x, &mut y) += 100; (x, y) };
    { let mut x = a; let mut r = &mut x; let rr = &mut r; **rr += b; x };
    { let (x, y) = (a, b); let mut r = &x; for k in 0..b { if k == 3 { r = &y; } } *r };
    { let (mut x, mut y) = ([a; 2], [b; 2]); let (mut p, mut q) = (&mut x, &mut y); for _ in 0..a { q[0] = p[0] + p[1]; std::mem::swap(&mut p, &mut q); } (x, y) };
    { let (x, y) = (a, b); let all = [&x, &y, &x]; *all[b as usize] };
    { let mut v = Vector::new(a, b); *v.flip() += 1; (v, (&&v).dot(v)) };
    { let mut x = a; let old = std::mem::replace(&mut x, b); (old, x) };
    { let (all, mut taken) = ([a, b, 0, 5], 0); let mut cursor = Cursor { rest: &all, taken: &mut taken }; while let Some(1..) = cursor.next() {} taken };
    { let mut kept: Option<&i32> = None; let mut sum = 0; for k in 0..a { if let Some(r) = kept { sum += *r; } if k == b { kept = Some(&(2 + 3)); } } sum };
    { let x = a; let y = &&x; **y + b };
    { let r = &mut 5; *r += a; *r };
    { let (x, y) = ([a; 2], [b; 3]); let s: &[i32] = if a > b { &x } else { &y }; total(s) };
    { let (x, y) = ([a; 2], [b; 3]); total(if a > b { &x } else { &y[1..] }) };
});

cases!(slices: i32, small(), |a, b| {
    total(&[1, 2, 3, 4, a][a as usize..b as usize]); total(&[1, 2, 3, 4, a][a as usize..=b as usize]);
    total(&[1, 2, 3, 4, a][..b as usize][a as usize..]); [a, b][..=a as usize].len(); [a, b][a as usize..].is_empty();
    [a, b, 3].get(b as usize).copied(); [a, b, 3][..a as usize].last().copied(); [a, b].contains(&3);
    { let mut x = [1, 2, 3, 4, 5]; x.swap(a as usize, b as usize); x };
    { let mut x = [1, 2, 3, 4, 5]; x[a as usize..].reverse(); if let Some(y) = x.get_mut(b as usize) { *y = 0; } x };
    { let mut x = [1, 2, 3, 4, 5]; let (low, high) = x.split_at_mut(a as usize); low[..2].copy_from_slice(&high[..b as usize]); x };
    { let x = [1, 2, 3, 4, 5]; let (low, high) = x.split_at(b as usize); total(low) - total(high) };
    { let mut x = [a, b, 3]; for y in &mut x { *y *= 2; } *x.first_mut().unwrap() += 1; *x.last_mut().unwrap() -= 1; x };
});

#[kernel]
fn choose(it: Item, even: &[i32], odd: &[i32], grid: &mut Grid<i32, 3>) {
    let from = if it.index() % 2 == 0 { even } else { &odd[1..] };
    let [planes, rows, columns] = grid.shape();
    grid[[it.index(), rows - 1, 1]] = total(from) + grid.len() as i32 + grid.get([0, 0, columns]).is_none() as i32;
    if let Some(cell) = grid.get_mut([it.index(), it.index(), 0]) {
        *cell = -1;
    }
}

#[test]
fn a_reference_may_choose_between_buffers_and_a_grid_may_be_a_box() {
    on_every_device(|queue| {
        let (even, odd, grid) =
            (Buffer::from(vec![9, 1, 2]), Buffer::from(vec![10, 20, 30]), Buffer::<i32, 3>::new([3, 3, 3]));
        queue.parallel_for(3, choose(even.slice(1..)?, &odd, grid.slice([0..3, 1..3, 1..3])?))?;
        let mut expected = [0; 27];
        for (at, value) in [(4, -1), (8, 16), (16, -1), (17, 63), (26, 16)] {
            expected[at] = value;
        }
        assert_eq!(grid.to_vec()?, expected);
        Ok(())
    });
}
