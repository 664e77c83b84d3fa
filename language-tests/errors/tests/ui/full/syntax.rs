#![allow(warnings)]
use falx::prelude::*;

#[kernel] fn strings() { let name = "text"; }
#[kernel] fn characters() { let letter = 'a'; }
#[kernel] fn allocation() { let list: Vec<i32> = Vec::new(); }
#[kernel] fn vector() { let list = vec![1]; }
#[kernel] fn unsafe_block(x: &[f32]) { let first = unsafe { x[0] }; }
#[kernel] fn pointer(x: &[f32]) { let first = &x[0] as *const f32; }
#[kernel] fn wide(x: &[u64]) { let first = x[0] as u128; }
#[kernel] fn stored_range() { let range = 0..4; }
#[kernel] fn consumer(x: &[f32]) { let total: f32 = x.iter().sum(); }
#[kernel] fn adapter(x: &[f32]) { for y in x.iter().map(|y| y + 1.0) {} }
#[kernel] fn cloning(x: &[f32]) { let first = x[0].clone(); }
#[kernel] fn results() { let fine: Result<u8, u8> = Ok(1); }
#[kernel] fn foreign_macro() { let text = concat!("a", "b"); }
#[kernel] fn errors() { eprintln!("oh"); }
#[kernel] fn conditional() { #[cfg(unix)] let x = 1; }
#[kernel] fn labels() { 'a: loop { 'a: loop { break 'a; } } }
#[kernel] fn cast_block(x: &mut [u64]) { x[0] = { x[1] = 0; 3_000_000_000 } as u64; }
#[kernel] fn sizes() { let size = size_of::<u8>(); }
#[kernel] fn endless_side(x: &mut [u32]) { x[0] += { return; 1 }; }

fn main() {}
