use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let letter = (v[i].unsigned_abs() as u8 + 27) as char;
    match letter {
        '0'..='9' => letter.to_digit(10).unwrap() as i64,
        _ if letter.is_ascii_alphabetic() => letter.to_ascii_uppercase() as i64,
        _ => b"ACGT"[i % 4] as i64,
    }
}
