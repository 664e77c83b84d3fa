//! The kernels that the tests of the runtime launch.

use falx::prelude::*;

#[kernel]
pub fn iota(it: Item, out: &mut [i32]) {
    out[it.index()] = it.index() as i32;
}

#[kernel]
pub fn add(it: Item, k: i32, data: &mut [i32]) {
    data[it.index()] += k;
}

/// Appends a decimal digit, so that a value spells out the order of the launches.
#[kernel]
pub fn append(it: Item, digit: i32, data: &mut [i32]) {
    data[it.index()] = data[it.index()] * 10 + digit;
}

#[kernel]
pub fn scale(it: Item, k: i32, from: &[i32], to: &mut [i32]) {
    to[it.index()] = k * from[it.index()];
}

#[kernel]
pub fn sum_of(it: Item, a: &[i32], b: &[i32], to: &mut [i32]) {
    to[it.index()] = a[it.index()] + b[it.index()];
}

#[kernel]
pub fn negate_2d(it: Item<2>, data: &mut Grid<i32, 2>) {
    data[it.id()] = -data[it.id()];
}

#[kernel]
pub fn negate_3d(it: Item<3>, data: &mut Grid<i32, 3>) {
    data[it.id()] = -data[it.id()];
}

#[kernel]
pub fn ignore(_it: Item, _data: &[i32]) {}

#[kernel]
pub fn total(it: Item, data: &[i32], sum: &mut Reducer<i32, Sum>) {
    sum.combine(data[it.index()]);
}

#[kernel]
pub fn add_2d(it: Item<2>, k: i32, data: &mut Grid<i32, 2>) {
    data[it.id()] += k;
}

#[kernel]
pub fn total_by_groups(it: NdItem, data: &[i32], sum: &mut Reducer<i32, Sum>) {
    if it.index() < data.len() {
        sum.combine(data[it.index()]);
    }
}

#[kernel]
pub fn extremes(it: Item<2>, data: &Grid<i32, 2>, least: &mut Reducer<i32, Min>, most: &mut Reducer<i32, Max>) {
    least.combine(data[it.id()]);
    most.combine(data[it.id()]);
}
