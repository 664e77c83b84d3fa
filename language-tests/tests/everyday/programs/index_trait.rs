use falx::prelude::*;

use std::ops::{Index, IndexMut};

#[device]
struct Matrix([i32; 4]);

#[device]
impl Index<(usize, usize)> for Matrix {
    type Output = i32;
    fn index(&self, (row, column): (usize, usize)) -> &i32 {
        &self.0[row * 2 + column]
    }
}

#[device]
impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut i32 {
        &mut self.0[row * 2 + column]
    }
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let mut matrix = Matrix([0; 4]);
    matrix[(i % 2, 1)] = v[i];
    matrix[(1, i % 2)] += 7;
    (matrix[(1, 1)] * 100 + matrix[(0, 1)]) as i64
}
