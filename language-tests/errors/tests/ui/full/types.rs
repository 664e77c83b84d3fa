#![allow(warnings)]
use falx::prelude::*;

fn plain(x: f32) -> f32 { x }
#[kernel] fn calls_plain(x: &mut [f32]) { x[0] = plain(1.0); }

#[derive(Element, Clone, Copy, PartialEq)] #[repr(C)] struct Point { x: f32 }
impl Point { fn length(self) -> f32 { self.x } }
impl std::ops::Add for Point { type Output = f32; fn add(self, _: Self) -> f32 { 0.0 } }
impl std::ops::Index<usize> for Point { type Output = f32; fn index(&self, _: usize) -> &f32 { &self.x } }
#[kernel] fn plain_method(p: Point) { p.length(); }
#[kernel] fn plain_operator(p: Point) { p + p; }
#[kernel] fn plain_comparison(p: Point) { p == p; }
#[kernel] fn plain_index(p: Point) { p[0]; }
#[kernel] fn loops_over_an_option(x: Option<u32>) { for y in x {} }

#[device] trait Area: Copy { fn area(self) -> f32 { 1.0 } }
#[device] #[derive(Clone, Copy)] struct Square;
impl Square { fn area(self) -> f32 { 2.0 } }
#[device] impl Area for Square {}

#[derive(Element, Clone, Copy)] #[repr(C)] struct Maybe { a: u8, b: Option<u32> }

fn Double(x: f32) -> Point { Point { x: 2.0 * x } }
#[kernel] fn looks_like_a_constructor() { Double(1.0); }

#[device] #[derive(Clone, Copy)] struct Total(i32);
#[device] impl Total { fn add(&self, other: Total) -> i32 { self.0 + other.0 } }
#[device] impl std::ops::Add for Total { type Output = i32; fn add(self, _: Self) -> i32 { 0 } }
#[kernel] fn operator_hides_method(t: Total) { t.add(t); }
#[device] impl Total { fn eq(&mut self, _: &Total) -> bool { true } }
#[device] impl Area for &Total {}

#[device] #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)] struct Rank(i32);
#[kernel] fn may_override_max(r: Rank) { std::cmp::max(r, r); }

fn main() {}
