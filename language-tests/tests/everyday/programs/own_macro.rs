use falx::prelude::*;

macro_rules! order {
    ($a:ident, $b:ident) => {
        if $a > $b {
            std::mem::swap(&mut $a, &mut $b);
        }
    };
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let (mut a, mut b, mut c) = (v[i], v[i + 1], v[i + 2]);
    order!(a, b);
    order!(b, c);
    order!(a, b);
    (a + 2 * b + 3 * c) as i64
}
