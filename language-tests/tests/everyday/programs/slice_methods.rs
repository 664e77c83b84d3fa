use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let Some((first, rest)) = v[i..i + 6].split_first() else { return 0 };
    let mut copy = [0; 5];
    copy.copy_from_slice(rest);
    copy.rotate_left(i % 5);
    (first + copy[0]) as i64 + copy.starts_with(&rest[..2]) as i64 + (copy[..] == *rest) as i64
}
