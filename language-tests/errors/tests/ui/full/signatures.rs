#![allow(warnings)]
use falx::prelude::*;

#[kernel] fn returns(it: Item) -> f32 { 0.0 }
#[kernel] fn late_item(x: &[f32], it: Item) {}
#[kernel] fn borrowed_scalar(it: Item, x: &mut f32) {}
#[kernel] fn shared_reducer(it: Item, sum: &Reducer<f32, Sum>) {}
#[kernel] fn exclusive_atomics(it: Item, bins: &mut [Atomic<u32>]) {}
#[kernel] fn takes_code(it: Item, f: fn(f32) -> f32) {}
#[kernel] async fn waits(it: Item) {}
#[kernel(fast)] fn options(it: Item) {}
#[kernel] struct NotAFunction;
#[device] unsafe fn dangerous() {}
#[device] const ALREADY: u32 = 1;
#[device] static mut COUNTER: u32 = 0;

#[device] #[derive(Clone, Copy)] struct Point { x: f32 }
#[device] impl Point { fn max(&self, other: Point) -> f32 { self.x } }
impl Point { #[device] fn lonely(&self) {} }
#[device] trait Marked {}
#[device] impl<T: Float> Marked for T {}

#[derive(Element, Clone, Copy)] struct Loose { x: f32 }
#[derive(Element, Clone, Copy)] #[repr(u8)] enum Tag { A }
#[derive(Element, Clone, Copy)] #[repr(C)] struct Empty {}

trait Unmarked { fn size(self) -> u8; }
#[device] impl Unmarked for Point { fn size(self) -> u8 { 1 } }

fn main() {
    let _ = lambda!(|it| ());
    let _ = lambda!(3);
    let _ = closure!(|x| x + 1);
}
