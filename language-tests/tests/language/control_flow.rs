//! Branches, loops, early exits and the order of evaluation.

use falx::prelude::*;
use falx_language_tests::Vector;
use falx_language_tests::oracle::{pairs, small};

#[device]
fn search(limit: i32, wanted: i32) -> Option<(i32, i32)> {
    for x in 0..limit {
        for y in 0..x {
            if x * y == wanted {
                return Some((x, y));
            }
        }
    }
    None
}

#[device]
fn both(a: i32, b: i32) -> Option<i32> {
    Some(a.checked_div(b)? + search(a, b)?.0)
}

#[device]
fn count(counter: &mut i32) -> i32 {
    *counter += 1;
    *counter
}

/// Here rustc cannot tell that `T` is a primitive, so it evaluates the left side first.
#[device]
fn generic_order<T: Int>(mut k: i32) -> [T; 3] {
    let mut cells = [T::ZERO; 3];
    cells[count(&mut k).rem_euclid(3) as usize] += count(&mut k).cast::<T>();
    cells
}

cases!(branches: i32, small(), |a, b| {
    if a < b { a } else if a == b { 100 } else { b };
    { let mut x = 0; if a > 0 { x = 1; if b > 0 { x += 2; } } x };
    { let x; if a > b { x = 1 } else { x = 2 } x };
    a != 0 && 20 / a > b; a == 0 || 20 / a > b; (a > 0 && b > 0) || (a < 0 && !(b > 0 || a == -1));
    if let Some(x) = a.checked_div(b) && x > 1 && let Some((_, y)) = search(a, x) { y } else { -1 };
    'found: { if a > 3 { break 'found 1; } if b > 3 { break 'found 2; } 3 };
    { let Some(x) = a.checked_div(b) else { panic!() }; x };
    'out: { let (x, 1..) = (a, b) else { break 'out a - 100 }; let a = x * 2; a };
    search(a, b); both(a, b);
    { let x = a; { let x = x + 1; let x = x * b; } x };
    { let x: i32 = if a > 0 { b } else { unreachable!("{a}") }; x };
    if cfg!(target_pointer_width = "64") { a } else { b };
    { debug_assert!(a < 100); (0..b).contains(&a) };
});

cases!(loops: i32, small(), |a, b| {
    { let (mut n, mut steps) = (a, 0); while n > 1 { n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 }; steps += 1; } steps };
    { let mut k = 0; loop { k += 1; if k * k > a { break k * b; } } };
    { let mut sum = 0; for k in 0..a { if k % 3 == 0 { continue; } if k > b { break; } sum += k; } sum };
    { let mut sum = 0; 'rows: for i in 0..a { for j in 0..b { if j > i { continue 'rows; } if i + j > 9 { break 'rows; } sum += i * j; } sum += 100; } sum };
    { let mut k = 0; let x = 'outer: loop { loop { k += 1; if k > a { break 'outer k; } if k % 2 == 0 { break; } } k += b.abs(); }; x };
    { let (mut next, mut sum) = (Some(a), 0); while let Some(x) = next { sum += x; next = (x > 0).then_some(x - 2); } sum };
    { let (mut k, mut sum) = (0, 0); while { k += 1; k < a } { if k == b { continue; } sum += k; } sum };
    { let (mut n, mut turns) = (a, 0); for mut k in 0..n { n += 1; k += 5; turns += k; } (n, turns) };
    { let mut last = None; for k in 0..a { let fresh = [k; 2]; if k == b { last = Some(fresh); } } last };
});

// Without Falx's workaround, these loops crash Intel's CPU compiler.
cases!(one_loop_variable_passes_into_another: i32, small(), |a, b| {
    { let (mut x, mut y) = (0, 1); for _ in 0..a { (x, y) = (y, x + y); } x };
    { let mut all = [0.0f32, 1.0, 1.0]; for _ in 0..b { all = [all[1], all[2], all[0] + all[2]]; } all[0] };
    { let (mut p, mut q) = (false, true); for _ in 0..a { (p, q) = (q, p ^ q); } p };
});

macro_rules! digest {
    ($name:ident: $ty:ty, $inputs:expr, |$a:ident, $b:ident| { $($iterator:expr;)* }) => {
        cases!($name: $ty, $inputs, |$a, $b| {
            $({ let mut digest = 1; for item in $iterator { digest = item.digest(digest); } digest };)*
        });
    };
}

digest!(iterators: i32, small(), |a, b| {
    a..b; a..=b; (a..b).rev(); (a..=b).rev(); (a..20).step_by(b as usize); (a..b).step_by(3).rev(); (a..=b).rev().step_by(3);
    (a..b).enumerate(); (a..b).enumerate().rev(); (a..b).rev().enumerate(); (a..).zip(0..b); (0..a).zip(3..b).rev();
    (0..9).skip(a as usize).take(b as usize); (0..9).take(a as usize).rev().skip(b as usize); [a, b, 3]; [a, b].into_iter().rev();
    [a, b, 3].iter().copied().enumerate(); [a, b, 3, 4][1..].iter().rev().cloned(); (0..a).zip([b, 7]); [a; 0];
});

digest!(ranges_at_the_ends_of_their_type: u8, pairs(&[0, 1, 127, 128, 254, 255]), |a, b| {
    a..=b; (a..=b).rev(); (a..=b).step_by(200); a as i8..=b as i8; (a as i8..b as i8).step_by(300);
    (a as u64..=u64::MAX).step_by(usize::MAX); (0..=u64::MAX).rev().take(b as usize); (i64::MIN..=i64::MAX).step_by(1 << 62);
});

cases!(order_of_evaluation: i32, small(), |a, b| {
    { let mut x = a; x + { x = b; x } * x };
    { let mut x = a; x.max({ x = b; 0 }) };
    { let mut x = a; x < { x = b; 2 } };
    { let mut k = a; (count(&mut k), [count(&mut k), k]) };
    { let mut k = a; Vector { y: count(&mut k), x: count(&mut k) } };
    { let (mut k, mut cells) = (0, [0; 3]); cells[count(&mut k) as usize] = count(&mut k) + a; cells };
    { let (mut k, mut cells) = (0, [0; 3]); cells[count(&mut k) as usize] += count(&mut k) + a; cells };
    { let (mut k, mut cells) = (0, [Vector::new(a, b); 3]); cells[count(&mut k) as usize] += Vector::new(count(&mut k), 0); cells };
    generic_order::<i64>(a);
    { let mut x = a; x += { x = b; 1 }; x };
    { let (mut cells, mut k) = ([a, b, 0], 0); (k, cells[k]) = (2, 9); [cells[0], _, cells[1]] = cells; cells };
    { let mut k = 0; let hit = count(&mut k) > a && count(&mut k) > b || count(&mut k) > 2; (hit, k) };
});

// For some devices, a loop computes its next floats before its exit test. On exit, those values must be discarded.
cases!(loops_that_test_floats: f32, pairs(&[-2.0, -0.7, 0.0, 0.3, 0.9, 1e30]), |a, b| {
    { let (mut x, mut y, mut k) = (0.0f32, 0.0f32, 0); while k < 30 && x * x + y * y <= 4.0 { (x, y) = (x * x - y * y + a, (2.0 * x).mul_add(y, b)); k += 1; } x + y + k as f32 };
    { let (mut x, mut y) = (a, 1.0f32); for _ in 0..20 { if x.abs() > 9.0 { break; } y = (y / 3.0).mul_add(x, 1.0); x = x.mul_add(1.5, b) + y; } x - y };
    { let (mut x, mut seen) = (a, [0.0f32; 4]); for k in 0..9 { if x > 5.0 { break; } seen[k % 4] = x; x = x.mul_add(1.25, 0.5); if x < b { break; } x = x.mul_add(0.5, seen[0]); } x + seen[1] };
});
