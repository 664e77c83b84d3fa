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
#[kernel] fn lacking_method(x: &[u8]) { x.escape_ascii(); }
#[kernel] fn plain_function_of_a_type() { Point::origin(); }
impl Point { fn origin() -> Self { Point { x: 0.0 } } }

#[device] struct Counter(u32);
impl Iterator for Counter { type Item = u32; fn next(&mut self) -> Option<u32> { None } }
impl Default for Counter { fn default() -> Self { Counter(1) } }
impl From<u8> for Counter { fn from(x: u8) -> Self { Counter(1) } }
#[kernel] fn plain_iterator() { for _ in Counter(1) {} }
#[kernel] fn plain_adaptor() { Counter(1).map(|x| x + 1).max(); }
#[kernel] fn plain_default() { Counter::default(); }
#[kernel] fn plain_conversion() { Counter::from(1u8); }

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

impl Area for Total { fn area(self) -> f32 { 0.0 } }

#[device] struct Bits(u32);
impl Bits { fn max(self) -> Option<u32> { None } }
#[device] impl Iterator for Bits { type Item = u32; fn next(&mut self) -> Option<u32> { None } }

#[kernel] fn sums_a_slice(x: &[f32]) { x.product(); }
#[device] struct Wrapper([i32; 2]);
impl std::ops::Deref for Wrapper { type Target = [i32; 2]; fn deref(&self) -> &[i32; 2] { &self.0 } }
#[device] fn plain_deref(it: Wrapper) -> usize { it.len() }

fn main() {}
