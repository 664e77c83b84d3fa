use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let mut rest = v[i..].iter().copied().skip_while(|x| *x < 0).peekable();
    let mut total = 0;
    while let Some(x) = rest.next() {
        if rest.peek().is_none_or(|next| *next < -60) {
            break;
        }
        total += x;
    }
    total as i64
}
