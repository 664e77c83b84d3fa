use falx::prelude::*;

#[device]
struct Stack {
    items: [i32; 8],
    len: usize,
}

#[device]
impl std::ops::Deref for Stack {
    type Target = [i32];
    fn deref(&self) -> &[i32] {
        &self.items[..self.len]
    }
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let mut stack = Stack { items: [0; 8], len: 0 };
    for &x in &v[i..i + 8] {
        if x > 0 {
            stack.items[stack.len] = x;
            stack.len += 1;
        }
    }
    stack.len() as i64 + stack.last().copied().unwrap_or_default() as i64
}
