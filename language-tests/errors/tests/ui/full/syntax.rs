#![allow(warnings)]
use falx::prelude::*;

#[kernel] fn strings() { let name = "text"; }
#[kernel] fn allocation() { let list: Vec<i32> = Vec::new(); }
#[kernel] fn vector() { let list = vec![1]; }
#[kernel] fn unsafe_block(x: &[f32]) { let first = unsafe { x[0] }; }
#[kernel] fn pointer(x: &[f32]) { let first = &x[0] as *const f32; }
#[kernel] fn foreign_macro() { let text = env!("HOME"); }
#[kernel] fn collects(x: &[f32]) { let all: Vec<_> = x.iter().collect(); }
#[kernel] fn errors() { eprintln!("oh"); }
#[kernel] fn conditional() { #[cfg(unix)] let x = 1; }
#[kernel] fn labels() { 'a: loop { 'a: loop { break 'a; } } }
#[kernel] fn cast_block(x: &mut [u64]) { x[0] = { x[1] = 0; 3_000_000_000 } as u64; }
#[kernel] fn endless_side(x: &mut [u32]) { x[0] += { return; 1 }; }
fn plain(x: f32) -> f32 { x }
#[kernel] fn unmarked(x: &mut [f32]) { x[0] = plain(plain(x[1])); }
macro_rules! matches { ($x:expr, $p:pat) => { false } }
#[kernel] fn shadowed(x: &mut [u32]) { x[0] = matches!(x[1], 1) as u32; }

// A launch of a kernel whose body was refused adds no error.
fn main() { Queue::new().unwrap().single_task(strings()); }
