use falx::prelude::*;

#[device]
enum Either<A, B> {
    Left(A),
    Right(B),
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let mut state = Either::Left(v[i]);
    for &x in &v[..4] {
        state = match state {
            Either::Left(a) if a < x => Either::Right((a, x)),
            Either::Left(a) => Either::Left(a - x),
            Either::Right((a, b)) => Either::Left(a * 2 + b),
        };
    }
    match state {
        Either::Left(a) | Either::Right((a, _)) => a as i64,
    }
}
