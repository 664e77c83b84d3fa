//! Patterns, and how they bind.

use falx::prelude::*;
use falx_language_tests::Colour::{self, Blue};
use falx_language_tests::Vector;
use falx_language_tests::oracle::{pairs, small};

const LIMIT: i32 = 4;
const CORNER: Vector<i32> = Vector::new(1, 2);
const MAYBE: Option<i32> = Some(3);

#[device]
#[derive(Clone, Copy)]
struct Triple(i32, bool, u8);

#[device]
fn sum_of((a, b): (i32, i32), Vector { x, .. }: Vector<i32>, &[_, last]: &[i32; 2]) -> i32 {
    a + b + x + last
}

cases!(tests: i32, small(), |a, b| {
    match a { 0 => 10, 1 | 2 => 20, -7..=-2 => 30, LIMIT => 40, 5..9 => 50, 9.. => 60, i32::MIN..0 => 70, _ => 80 };
    match (a, b) { (0, _) | (_, 0) => 0, (x, y) if x == y => 1, (x @ 1..=LIMIT, y) => x * y, (.., y) => y };
    match (a > 0, b > 0) { (true, true) => 1, (true, false) => 2, (false, _) => 3 };
    match Colour::of(a) { Colour::Red => 1, Blue if b > 0 => 2, Colour::Green | Blue => 3 };
    match (a.checked_div(b), b.checked_div(a)) { (Some(0), None) => 1, (MAYBE, _) => 2, (Some(x), Some(y)) => x + y, (None, _) | (_, Option::None) => 4 };
    match Some(a.checked_div(b)) { Some(Some(x @ ..0)) => x, Some(None) => 1, _ => 2 };
    match Vector::new(a, b) { CORNER => 0, Vector { x: 0, y } => y, Vector { x, .. } => x };
    match Triple(a, b > 0, b as u8) { Triple(x, true, ..) => x, Triple(.., b'\0') => 100, Triple(_, _, y) => y as i32 };
    match a as f32 / 10.0 { 0.1 => 1, -0.0 => 2, ..0.0 => 3, 0.2..=0.5 => 4, _ => 5 };
    matches!(a, 1 | 3..=5 if b > 2); sum_of((a, b), Vector::new(b, a), &[b, a]);
    match a { _ if b > 3 => 1, x => x };
    match a as u8 { 0..=127 => 0, 128.. => 1, _ if b > 0 => 2 };
});

cases!(a_guard_runs_for_each_alternative: i32, small(), |a, b| {
    match (a, b) { (x, _) | (_, x) if x > 3 => x, _ => -1 };
    match ((a, b), (b, 2)) { ((x, _) | (_, x), (y, _) | (_, y)) if x + y == 5 => x * 10 + y, _ => -1 };
    { let mut runs = 0; match a { 0..5 | 3..9 if { runs += 1; false } => 0, _ => runs } };
    match (a, b) { (x, 0) | (0, x) | (x, _) => x };
});

cases!(slices: i32, pairs(&[0, 1, 2, 3, 4]), |a, b| {
    match &[a, b, 7, 8][..a as usize] { [] => 0, [x] => *x, [x, 2] => x + 100, [first, .., last] => first * 10 + last };
    match [a, b, 7, 8][b as usize..] { [_, ref middle @ .., _] => middle.len(), _ => 99 };
    { let [x, rest @ ..] = [a, b, 5]; (x, rest) };
    { let mut all = [a, b, 5]; if let [_, rest @ ..] = &mut all[..b.min(3) as usize] { rest.fill(9); } all };
});

cases!(binding_modes: i32, small(), |a, b| {
    { let mut pair = (a, b); let (x, y) = &mut pair; *x += *y; pair };
    { let mut pair = (a, b); let (ref mut x, mut y) = pair; *x += 1; y += 1; (pair, y) };
    { let mut maybe = (a > 0).then_some((a, b)); if let Some((_, y)) = &mut maybe { *y = 0; } maybe };
    { let x = a; let &&y = &&x; let (&z, _) = (&x, 0); y + z };
    { let pair = (&a, b); match &&pair { (1 | 2, y) => *y, (x, _) => **x } };
    { let whole @ (x, _) = (a, b); (whole, x) };
    { let mut x = a; match x { ref mut y if *y > 2 => *y = b, mut y => y += 1 } x };
    { let _ = [a, b][b as usize]; 0 };
});
