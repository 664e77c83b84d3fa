#![allow(warnings)]
use falx::prelude::*;

#[device] #[derive(Clone, Copy)] struct Cell(i32);
#[device] impl Cell {
    fn get(&self) -> i32 { self.0 }
    fn bump(&mut self) { self.0 += 1; }
    fn into_value(self) -> i32 { self.0 }
}
#[device] trait Area { fn area(&self) -> i32 { 1 } }
#[device] impl Area for Cell {}

trait Plain: Sized {
    fn get(self) -> i32 { 0 }
    fn bump(&self) {}
    fn into_value(&self) -> i32 { 0 }
    fn area(self) -> i32 { 0 }
}
impl Plain for Cell {}
#[kernel] fn value_hides_reference(cell: Cell) { cell.get(); }
#[kernel] fn reference_hides_mutable(mut cell: Cell) { cell.bump(); }
#[device] fn reference_hides_value(cell: &Cell) { cell.into_value(); }
#[kernel] fn hides_a_device_trait(cell: Cell) { cell.area(); }
#[device] fn hidden_by_a_bound<T: Area + Plain>(shape: T) { shape.area(); }

trait Length { fn len(&self) -> usize { 0 } }
impl Length for [f32; 2] {}
#[kernel] fn hides_a_slice_method(pair: [f32; 2]) { pair.len(); }

trait Signs: Sized { fn signum(self) -> Self { self } fn div_ceil(self, _: Self) -> Self { self } }
impl Signs for u32 {}
impl Signs for i32 {}
#[kernel] fn fills_a_gap(x: u32) { x.signum(); }
#[kernel] fn fills_a_gap_by_path(x: u32) { u32::signum(x); }
#[device] fn fills_a_gap_in_a_bound<T: Int + Signs>(x: T) { x.div_ceil(x); }

trait Walk { fn iter(&self) -> std::slice::Iter<'_, i32> { [].iter() } }
impl Walk for [i32; 3] {}
#[kernel] fn hides_iter(three: [i32; 3]) { for _ in three.iter() {} }

trait Holds: Sized { fn contains(self, _: &i32) -> bool { false } }
impl Holds for std::ops::Range<i32> {}
#[kernel] fn hides_contains(x: i32) { (0..9).contains(&x); }

mod without_the_prelude {
    trait Cast: Sized { fn cast<U: Default>(self) -> U { U::default() } }
    impl Cast for u8 {}
    #[falx::kernel] fn hides_cast(x: u8) { x.cast::<u32>(); }

    trait Root { fn sqrt(&self) -> u8 { 0 } }
    impl Root for half::f16 {}
    #[falx::kernel] fn stands_in_for_float(x: half::f16) { x.sqrt(); }
    #[falx::kernel] fn needs_no_import(x: half::f16, y: f32) { let _ = x.max(x).to_f32() + y.sqrt(); }
}

fn main() {}
