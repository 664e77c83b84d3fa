//! Turns tokens into vectors.

use falx::prelude::*;

/// Sets each row of `out` to the sum of its token's vector and its position's.
#[kernel]
pub fn embed<T: Float>(
    it: Item<2>,
    tokens: &[u32],
    start: &[u32],
    token_table: &Grid<T, 2>,
    position_table: &Grid<f32, 2>,
    out: &mut Grid<f32, 2>,
) {
    let [row, column] = it.id();
    // The host has checked both. With the `min`s Falx can prove that no kernel faults, and a replay needs no fault record.
    let token = (tokens[row] as usize).min(token_table.shape()[0] - 1);
    let position = (start[0] as usize + row).min(position_table.shape()[0] - 1);
    out[[row, column]] = token_table[[token, column]].cast::<f32>() + position_table[[position, column]];
}
