#![allow(warnings)]
use falx::prelude::*;

#[kernel]
fn fill(it: Item, value: f32, out: &mut [f32]) {
    out[it.index()] = value;
}

fn main() {
    let (queue, buffer) = (Queue::new().unwrap(), Buffer::<f32>::new(4));
    fill(1.0, buffer.read_only());
    fill(1.0, vec![0.0f32]);
    queue.parallel_for(NdRange::new(4, 2), fill(1.0, &buffer));
}
