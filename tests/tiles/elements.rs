//! Loads, stores and element-wise operations, at and beyond the edges of grids.

use falx::ErrorKind;
use falx::prelude::*;
use falx::tile::{InGroup, Layout, Left, Right, Tile};
use half::f16;

use crate::{Matrix, everywhere};

#[device]
fn shift<L: Layout>(owner: L::Owner, origins: [[usize; 2]; 2], from: &Grid<i16, 2>, to: &mut Grid<i32, 2>) {
    let places = Tile::<i32, 32, 48, L>::from_fn(owner, |[row, column]| (1000 * row + 10 * column) as i32);
    let loaded = Tile::<i16, 32, 48, L>::load(owner, from, origins[0]);
    loaded.zip_map(places, |x, place| i32::from(x) + place).store(to, origins[1]);
}

#[kernel]
fn shift_in_each_layout(it: NdItem, layout: u32, origins: [[usize; 2]; 2], from: &Grid<i16, 2>, to: &mut Grid<i32, 2>) {
    let lanes = it.sub_group();
    match layout {
        0 if lanes.group_index() == 2 => shift::<Left>(lanes, origins, from, to),
        1 if lanes.group_index() == 0 => shift::<Right>(lanes, origins, from, to),
        2 => shift::<InGroup<96>>(it.group(), origins, from, to),
        _ => {}
    }
}

#[test]
fn a_tile_reads_zeros_outside_its_grid_and_writes_nothing_there() {
    let far = usize::MAX;
    everywhere(|queue| {
        let from = Matrix::<i16>::random([40, 51], 2, 1)?;
        for origins in
            [[[0, 0], [3, 2]], [[30, 7], [20, 40]], [[far - 4, far], [far - 1, far - 8]], [[40, 0], [0, far / 2]]]
        {
            for layout in 0..3 {
                let to = Matrix::<i32>::random([37, 52], 2, 2)?;
                queue.parallel_for(
                    NdRange::new(96, 96),
                    shift_in_each_layout(layout, origins, from.view(), to.view()),
                )?;
                to.assert_holds(|i, j| {
                    let (row, column) = (i.wrapping_sub(origins[1][0]), j.wrapping_sub(origins[1][1]));
                    let (y, x) = (row.wrapping_add(origins[0][0]), column.wrapping_add(origins[0][1]));
                    match (row < 32 && column < 48, y < 40 && x < 51) {
                        (false, _) => to.at(i, j),
                        (true, is_inside) => {
                            (1000 * row + 10 * column) as i32 + if is_inside { from.at(y, x) } else { 0 }
                        }
                    }
                })?;
            }
        }
        Ok(())
    });
}

#[kernel]
fn add_bias(it: NdItem, bias: &[f32], c: &mut Grid<f32, 3>) {
    let tile = Tile::<i32, 16, 32>::splat(it.sub_group(), 100);
    tile.update(c, [it.group_index(), 0, 0], |x, old, [matrix, _, column]| {
        (x * matrix as i32) as f32 + old + bias[column]
    });
}

#[test]
fn an_update_is_called_only_for_the_elements_of_the_grid_and_its_accesses_are_checked() {
    everywhere(|queue| {
        let (bias, c) = (Buffer::from(vec![1.0, 2.0, 3.0]), Buffer::new([2, 1, 3]));
        queue.fill(&c, 10.0)?;
        queue.parallel_for(NdRange::new(96, 32), add_bias(&bias, &c))?;
        assert_eq!(c.to_vec()?, [11.0, 12.0, 13.0, 111.0, 112.0, 113.0]);

        let error = queue.parallel_for(NdRange::new(96, 32), add_bias(bias.slice(..2)?, &c))?.wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Fault);
        assert!(error.to_string().contains("index 2, length 2"), "{error}");
        Ok(())
    });
}

#[kernel]
fn less_row_totals(it: NdItem, from: &Grid<i32, 2>, to: &mut Grid<i32, 2>) {
    let origin = [32 * it.sub_group().group_index(), 0];
    let tile = Tile::<i32, 32, 48>::load(it.sub_group(), from, origin);
    let from_largest = tile.zip_map(tile.reduce_rows(Max), |x, largest| 1000 * (x - largest));
    from_largest.zip_map(tile.reduce_rows(Sum), |x, sum| x + sum).store(to, origin);
}

#[test]
fn each_element_gets_the_combination_of_its_row() {
    everywhere(|queue| {
        let [from, to] = [1, 2].map(|seed| Matrix::<i32>::random([50, 48], 0, seed).unwrap());
        queue.parallel_for(NdRange::new(64, 64), less_row_totals(from.view(), to.view()))?;
        let row = |i| (0..48).map(|j| from.at(i, j)).collect::<Vec<i32>>();
        to.assert_holds(|i, j| 1000 * (from.at(i, j) - row(i).iter().max().unwrap()) + row(i).iter().sum::<i32>())
    });
}

#[kernel]
fn sum_halves(it: NdItem, out: &mut Grid<f16, 2>) {
    let tile = Tile::<f16, 16, 64>::from_fn(it.sub_group(), |[_, column]| {
        f16::from_f32(if column == 0 { 2048.0 } else { 1.0 })
    });
    tile.reduce_rows(Sum).store(out, [0, 0]);
}

#[test]
fn a_row_of_halves_is_summed_in_f32() {
    everywhere(|queue| {
        let out = Buffer::new([1, 1]);
        queue.parallel_for(NdRange::new(32, 32), sum_halves(&out))?;
        assert_eq!(out.to_vec()?, [f16::from_f32(2111.0)]);
        Ok(())
    });
}
