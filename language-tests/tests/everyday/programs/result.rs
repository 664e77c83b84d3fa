use falx::prelude::*;

#[device]
enum Problem {
    Negative,
    Odd(u8),
}

#[device]
impl From<std::num::TryFromIntError> for Problem {
    fn from(_: std::num::TryFromIntError) -> Self {
        Self::Negative
    }
}

#[device]
fn halve(x: i32) -> Result<u8, Problem> {
    let x = u8::try_from(x)?;
    if x % 2 == 1 { Err(Problem::Odd(x)) } else { Ok(x / 2) }
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    match halve(v[i]) {
        Ok(x) => x as i64,
        Err(Problem::Negative) => -1,
        Err(Problem::Odd(x)) => -(x as i64),
    }
}
