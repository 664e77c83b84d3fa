use falx::prelude::*;

#[device]
fn line(slope: i32, offset: i32) -> impl Fn(i32) -> i32 {
    move |x| slope * x + offset
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let (f, g) = (line(v[i], 3), line(2, v[i + 1]));
    f(g(5)) as i64
}
