use falx::prelude::*;

#[device]
struct Bits(u32);

#[device]
impl Iterator for Bits {
    type Item = u32;
    fn next(&mut self) -> Option<u32> {
        if self.0 == 0 {
            return None;
        }
        let bit = self.0.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(bit)
    }
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    Bits(v[i] as u32).take(4).map(|bit| v[bit as usize] as i64).sum()
}
