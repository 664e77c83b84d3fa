#![allow(warnings)]
use falx::prelude::*;

// Each kernel has one error, and its launch adds none.
#[kernel] fn returns<T: Float>(it: Item, x: &[T]) -> T { x[0] }
#[kernel] fn late_item(x: &[f32], it: Item) {}
#[kernel] fn borrows_a_vector(it: NdItem, x: &Vec<f32>) {}
#[kernel] fn borrows_a_scalar(x: Option<&mut f32>) {}

fn refused(queue: &Queue) -> falx::Result<()> {
    let buffer = Buffer::new(4);
    queue.parallel_for(4, returns(&buffer))?;
    queue.parallel_for(4, late_item(&buffer).in_place())?;
    queue.parallel_for(NdRange::new(4, 2), borrows_a_vector(&buffer))?;
    queue.single_task(borrows_a_scalar(None))?;
    returns::host(Item::new([0], [1]), &[1.0f32]);
    Ok(())
}

#[device] struct Rows<'a> { values: &'a mut [f32], width: usize }
#[device] struct Plain { width: usize }
#[kernel] fn takes_rows(rows: Rows) {}
#[kernel] fn borrows_plain(plain: &mut Plain) {}
#[kernel] fn takes_a_vector(values: Vec<f32>) {}

fn main() {
    let buffer = Buffer::<f32>::new(4);
    takes_rows(&buffer);
    takes_rows(Rows::argument(buffer.read_only(), 2));
    borrows_plain(&mut Plain { width: 2 });
    takes_a_vector(vec![1.0]);
}
