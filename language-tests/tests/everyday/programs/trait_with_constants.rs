use falx::prelude::*;

#[device]
trait Rule {
    const SLOPE: i64;
    fn apply(x: i32) -> i64 {
        Self::SLOPE * x as i64
    }
}

#[device]
struct Steep;

#[device]
struct Flat;

#[device]
impl Rule for Steep {
    const SLOPE: i64 = 9;
}

#[device]
impl Rule for Flat {
    const SLOPE: i64 = 1;
    fn apply(x: i32) -> i64 {
        Self::SLOPE + x.signum() as i64
    }
}

#[device]
fn score<R: Rule>(x: i32) -> i64 {
    R::apply(x)
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    score::<Steep>(v[i]) + score::<Flat>(v[i])
}
