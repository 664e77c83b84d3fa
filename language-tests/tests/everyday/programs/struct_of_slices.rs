use falx::prelude::*;

#[device]
struct Rows<'a> {
    data: &'a [i32],
    width: usize,
}

#[device]
impl<'a> Rows<'a> {
    fn row(&self, k: usize) -> &'a [i32] {
        &self.data[k * self.width..][..self.width]
    }
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let rows = Rows { data: v, width: 8 };
    let mut total = 0;
    for x in rows.row(i / 8) {
        total += x;
    }
    total as i64
}
