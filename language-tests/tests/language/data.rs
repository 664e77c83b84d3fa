//! Arrays, tuples, structs, enums, options and constants.

use std::cmp::Ordering;

use falx::prelude::*;
use falx_language_tests::oracle::small;
use falx_language_tests::{Colour, Vector};
use falx_test_harness::on_every_device;

#[device]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Mixed {
    flag: bool,
    wide: f64,
    colour: Option<Colour>,
    small: [u8; 3],
}

/// Two values are equal if their last digits are equal, and the order is reversed.
#[device]
#[derive(Clone, Copy)]
struct Digit(i32);

#[device]
impl PartialEq for Digit {
    fn eq(&self, other: &Self) -> bool {
        self.0 % 10 == other.0 % 10
    }
}

#[device]
impl PartialOrd for Digit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.0 >= 0).then_some(other.0.cmp(&self.0))
    }
}

#[device]
#[derive(PartialEq)]
struct Wrapper(Digit, ());

#[device]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(u64)]
enum Huge {
    Low = 1,
    High = u64::MAX,
}

const SQUARES: [i32; 6] = [0, 1, 4, 9, 16, 25];
const TABLE: [(u8, Option<f32>); 3] = [(1, None), (2, Some(0.5)), (3, None)];
const BASE: Mixed = Mixed { flag: true, wide: 0.25, colour: None, small: [1, 2, 3] };

#[device]
fn ramp(start: i32) -> [i32; 100] {
    let mut all = [0; 100];
    for (k, element) in all.iter_mut().enumerate() {
        *element = start + k as i32;
    }
    all
}

cases!(aggregates: i32, small(), |a, b| {
    { let mut x = [a, b, 3]; let y = x; x[0] = 9; (x, y) };
    { let mut x = [[a; 3]; 2]; x[b as usize][a as usize] = 7; x[0] = x[1]; x };
    { let mut x = ramp(a); let y = x; x[b as usize] = 0; (x[5], y[b as usize]) };
    { let mut x = ((a, 1.5f32), [b as u8; 2]); x.0.1 *= 2.0; x.1[1] += 1; x };
    { let mut v = Vector::new(a, b); v = Vector { x: v.y, y: v.x }; v };
    { let m = Mixed { wide: a as f64, colour: Some(Colour::of(b)), ..BASE }; ((m.flag, m.wide), (m.colour, m.small)) };
    { let mut all = [BASE; 5]; all[a as usize].flag = false; all[b as usize].small[1] = 9; (all[2].flag, all[3].small) };
    { let mut all = [None; 40]; all[a as usize] = Some(b); all[3] };
    SQUARES[a as usize]; TABLE[b as usize]; SQUARES.len(); [1, 2, 3][a as usize]; BASE.small[a as usize];
    { let mut copy = SQUARES; copy[a as usize] = b; (copy, SQUARES) };
    { const LOCAL: i32 = 1 << 4; use falx_language_tests::Colour::Red as First; LOCAL + First as i32 + const { 3 * 7 } };
    Colour::of(a) as i8; Colour::of(a) as u64; Huge::High as u64; { let nothing = ((), [(); 3]); nothing.1.len() };
});

cases!(comparisons: i32, small(), |a, b| {
    [Colour::of(a) == Colour::of(b), Colour::of(a) < Colour::of(b), Huge::Low < Huge::High];
    [(a, b) == (b, a), (a, b) < (b, 3), [a, b] >= [2, a], [a, 1][..] < [b, 1, 0][..], [a, b][..] == [b, a], &a != &b];
    [a.checked_div(b) == Some(1), a.checked_div(b) < b.checked_div(a), a.checked_div(b) != None];
    { let (x, y) = ((a as f32 / b as f32, 1), (0.0, 2)); [x < y, x <= y, x > y, x >= y, x == x] };
    { let m = Mixed { wide: a as f64 / b as f64, flag: b >= 0, ..BASE }; [m == BASE, m != m, m < BASE, m >= BASE] };
    { let (x, y) = (Digit(a), Digit(b)); [x == y, x != y, x < y, x <= y, x > y, x >= y, &x == &y] };
    [Wrapper(Digit(a), ()) == Wrapper(Digit(b), ()), Some(Digit(a)) == Some(Digit(b)), [Digit(a)] < [Digit(b)]];
    { let order = a.cmp(&b); (order.reverse().then(b.cmp(&3)), [order.is_lt(), order.is_le(), order.is_eq(), order.is_ne(), order.is_gt(), order.is_ge()]) };
});

cases!(options: i32, small(), |a, b| {
    { let x = a.checked_div(b); [x.is_some(), x.is_none(), x.is_some_and(|x| x > 1), x.is_none_or(|x| x > 1)] };
    a.checked_div(b).unwrap(); a.checked_div(b).expect("a divisor"); a.checked_div(b).unwrap_or(7);
    a.checked_div(b).unwrap_or_else(|| 9 / a); a.checked_div(b).map(|x| x as f32); a.checked_div(b).map_or(1, |x| x * 2);
    a.checked_div(b).and_then(|x| b.checked_div(x)); a.checked_div(b).filter(|x| *x > 0); a.checked_div(b).and(Some(2u8));
    a.checked_div(b).or(Some(3)); a.checked_div(b).or_else(|| b.checked_div(a)); a.checked_div(b).zip(b.checked_div(a));
    { let mut x = a.checked_div(b); let old = x.take(); (old, x.replace(b)) };
    { let mut x = a.checked_div(b); if let Some(y) = x.as_mut() { *y += 1; } x.as_ref().copied() };
});

#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Record {
    tag: u8,
    pad: [i8; 1],
    short: i16,
    single: f32,
    inner: Vector<f64>,
}

#[kernel]
fn rewrite(it: Item, mixed: Mixed, on: bool, colour: Colour, odd: (u8, u64, [i16; 3]), records: &mut [Record]) {
    let record = &mut records[it.index()];
    if on && mixed == (Mixed { colour: Some(colour), ..BASE }) {
        record.short += odd.2[it.index()] + odd.0 as i16;
        record.inner.y = record.single as f64 * mixed.wide + odd.1 as f64;
        record.tag ^= record.pad[0] as u8;
    }
}

#[test]
fn structs_cross_to_the_device_as_elements_and_as_values() {
    let before =
        [1, 2, 3].map(|k| Record { tag: k, pad: [-1], short: -9, single: k.into(), inner: Vector::new(0.5, 0.0) });
    let (mixed, odd, mut after) =
        (Mixed { colour: Some(Colour::Red), ..BASE }, (200, u64::MAX / 3, [-1, 300, 7]), before);
    (0..3).for_each(|k| rewrite::host(Item::new([k], [3]), mixed, true, Colour::Red, odd, &mut after));
    assert_ne!(before, after);
    on_every_device(|queue| {
        let (passed, compiled_in) = (Buffer::from(before.to_vec()), Buffer::from(before.to_vec()));
        queue.parallel_for(3, rewrite(mixed, true, Colour::Red, odd, &passed))?;
        queue.parallel_for(
            3,
            rewrite(specialize(mixed), specialize(true), Colour::Red, specialize(odd), &compiled_in),
        )?;
        assert_eq!((passed.to_vec()?, compiled_in.to_vec()?), (after.to_vec(), after.to_vec()));
        Ok(())
    });
}
