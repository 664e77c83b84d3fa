//! Structs, options, arrays and tuples that hold slices.

use std::marker::PhantomData;

use falx::prelude::*;
use falx::{Composite, ErrorKind, Status, View};
use falx_test_harness::on_every_device;

use crate::assert_error;

#[device]
struct Csr<'a, T> {
    starts: &'a [u32],
    columns: &'a [u32],
    values: &'a [T],
}

#[device]
impl<T: Float> Csr<'_, T> {
    fn row_times(&self, row: usize, x: &[T], mut sum: T) -> T {
        for k in self.starts[row] as usize..self.starts[row + 1] as usize {
            sum += self.values[k] * x[self.columns[k] as usize];
        }
        sum
    }
}

#[device]
struct Product<'a, 'b, T: Float> {
    matrix: Csr<'a, T>,
    bias: Option<&'a [T]>,
    y: &'b mut [T],
    total: &'b mut Reducer<T, Sum>,
    marker: PhantomData<&'a T>,
}

#[kernel]
fn multiply<T: Float>(it: Item, product: Product<T>, x: &[T]) {
    let row = it.index();
    let start = if let Some(bias) = product.bias { bias[row] } else { 0.cast() };
    product.y[row] = product.matrix.row_times(row, x, start);
    product.total.combine(product.y[row]);
}

struct Matrix([Buffer<u32>; 2], Buffer<f32>);

impl Matrix {
    /// `[[1, 0, 2], [0, 0, 0], [0, 3, 0]]`.
    fn new() -> Self {
        Self([vec![0, 2, 2, 3], vec![0, 2, 1]].map(Buffer::from), Buffer::from(vec![1.0, 2.0, 3.0]))
    }

    fn argument(&self) -> Composite<'_, Csr<'_, f32>> {
        Csr::argument(&self.0[0], &self.0[1], &self.1)
    }
}

#[test]
fn a_nested_generic_struct_holds_slices_an_option_and_a_reducer() {
    on_every_device(|queue| {
        let (matrix, x, y) = (Matrix::new(), Buffer::from(vec![1.0, 10.0, 100.0]), Buffer::new(3));
        let (argument, total) = (matrix.argument(), Buffer::new(1));
        for (bias, expected) in [(None, [201.0, 0.0, 30.0]), (Some(&x), [202.0, 10.0, 130.0])].repeat(2) {
            let product = Product::argument(&argument, bias, &y, total.write_only().no_init());
            queue.parallel_for(3, multiply(product, &x))?;
            assert_eq!(y.to_vec()?, expected);
            assert_eq!(total.to_vec()?, [expected.iter().sum::<f32>()]);
        }
        Ok(())
    });
}

#[device]
struct Step<'a>(&'a [i32], &'a mut [i32], i32);

#[kernel]
fn step(it: Item, step: &mut Step) {
    step.2 += 1;
    step.1[it.index()] = step.0[it.index()] + step.2;
}

#[test]
fn each_part_has_its_own_access_mode() -> falx::Result<()> {
    let queue = Queue::on(&Device::reference())?;
    let (from, to) = (Buffer::from(vec![1, 2]), Buffer::new(2));
    let reader = from.host_read()?;
    queue.parallel_for(2, step(Step::argument(&from, &to, 0)))?.wait()?;
    let held = queue.parallel_for(2, step(Step::argument(&to, &from, specialize(9))))?;
    assert_ne!(held.status(), Status::Complete);
    assert_eq!(*reader, [1, 2]);
    drop(reader);
    assert_eq!(from.to_vec()?, [12, 13]);
    assert_error(queue.parallel_for(2, step(Step::argument(&to, &to, 0))), ErrorKind::Invalid, "overlap");
    Ok(())
}

#[kernel]
fn count(it: Item, step: &mut Step<'_>, total: &mut Reducer<i32, Sum>) {
    step.2 += step.0[it.index() % 2];
    total.combine(step.2);
}

#[test]
fn each_index_changes_only_its_own_copy_of_a_borrowed_struct() {
    on_every_device(|queue| {
        let (ones, unused, total) = (Buffer::from(vec![1, 1]), Buffer::new(1), Buffer::new(1));
        queue.parallel_for(50_000, count(Step::argument(&ones, &unused, 2), &total))?;
        assert_eq!(total.to_vec()?, [150_000]);
        Ok(())
    });
}

#[test]
fn kernels_that_take_structs_need_no_checks_and_are_fused() {
    on_every_device(|queue| {
        let (a, b, c) = (Buffer::from(vec![1, 2, 3]), Buffer::new(3), Buffer::new(3));
        let graph = queue.record(|queue| {
            queue.parallel_for(3, step(Step::argument(&a, &b, 10)))?;
            queue.parallel_for(3, step(Step::argument(&b, &c, 100))).map(drop)
        })?;
        queue.replay(&graph)?;
        assert_eq!(c.to_vec()?, [113, 114, 115]);
        assert_eq!(graph.launches(), 1);
        Ok(())
    });
}

#[kernel]
fn deal<const N: usize>(it: Item, from: &[(&[i32], i32)], to: [&mut [i32]; N], scale: Option<&Grid<i32, 2>>) {
    let (i, mut sum) = (it.index(), 0);
    for &(values, weight) in from {
        sum += values[i] * weight;
    }
    to[i % N][i / N] = sum * scale.map_or(1, |scale| scale[[0, 1]]);
}

#[test]
fn arrays_and_slices_of_slices_can_be_indexed_at_run_time() {
    on_every_device(|queue| {
        let (a, b) = (Buffer::from(vec![1, 2, 3, 4]), Buffer::from(vec![5, 6, 7, 8]));
        let (even, odd, scale) = (Buffer::new(2), Buffer::new(2), Buffer::from_vec([1, 2], vec![0, -1])?);
        let terms = [(&a, 1), (&b, 10)];
        for (count, expected) in [(2, [[51, 73], [62, 84]]), (1, [[1, 3], [2, 4]]), (0, [[0; 2]; 2])] {
            queue.parallel_for(4, deal(terms[..count].to_vec(), [&even, &odd], None::<View<i32, 2>>))?;
            assert_eq!([even.to_vec()?, odd.to_vec()?], expected);
        }
        queue.parallel_for(4, deal(terms, [&even, &odd], Some(&scale)))?;
        assert_eq!(odd.to_vec()?, [-62, -84]);
        let many = queue.parallel_for(4, deal(terms.repeat(129), [&even, &odd], Some(&scale)));
        assert_error(many, ErrorKind::Limit, "`from` has 258 parts");
        let short = queue.parallel_for(4, deal(terms, [even.view(), odd.slice(..1)?], Some(&scale)))?;
        assert_error(short.wait(), ErrorKind::Fault, "index 1, length 1");
        Ok(())
    });
}

#[device]
trait Operator {
    fn apply(&self, row: usize, x: &[f32]) -> f32;
}

#[device]
impl Operator for Csr<'_, f32> {
    fn apply(&self, row: usize, x: &[f32]) -> f32 {
        self.row_times(row, x, 0.0)
    }
}

#[kernel]
fn apply<M: Operator>(it: Item, operator: &M, x: &[f32], y: &mut [f32]) {
    y[it.index()] = operator.apply(it.index(), x);
}

#[test]
fn a_struct_can_stand_for_a_type_parameter_or_be_captured() -> falx::Result<()> {
    let queue = Queue::on(&Device::reference())?;
    let (matrix, x, y) = (Matrix::new(), Buffer::from(vec![1.0; 3]), Buffer::new(3));
    queue.parallel_for(3, apply(matrix.argument(), &x, &y))?;
    assert_eq!(y.to_vec()?, [3.0, 0.0, 3.0]);
    #[cfg(feature = "full-feature-set")]
    {
        let (matrix, out) = (matrix.argument(), y.write_only());
        queue.parallel_for(3, lambda!(|it: Item| out[it.index()] = matrix.values[it.index()]))?;
        assert_eq!(y.to_vec()?, [1.0, 2.0, 3.0]);
    }
    Ok(())
}

/// No argument can stand for its field, so it has no function `argument`.
#[device]
struct Borrowed<'a>(&'a f32);

#[kernel]
fn nested<'a, T: Copy>(_: Item, _first: Option<Csr<'a, T>>, _rest: [(u8, Step<'a>); 2], _last: Option<f32>) {}

#[kernel]
fn borrowed(value: Borrowed, out: &mut [f32]) {
    out[0] = *value.0;
}

#[test]
fn a_refusal_names_the_part() -> falx::Result<()> {
    let (queue, matrix, data) = (Queue::on(&Device::reference())?, Matrix::new(), Buffer::new(1));
    let steps = [(0, Step::argument(&data, Local::new(1), 0)), (1, Step::argument(&data, Local::new(1), 0))];
    let local = queue.parallel_for(1, nested(Some(matrix.argument()), steps, None));
    assert_error(local, ErrorKind::Invalid, "`_rest[0].1.1` is local memory");
    let (y, total) = (Buffer::new(3), Buffer::new(2));
    let product = Product::argument(matrix.argument(), None::<&Buffer<f32>>, &y, &total);
    assert_error(queue.parallel_for(3, multiply(product, &matrix.1)), ErrorKind::Invalid, "`product.total` needs one");
    assert_error(queue.single_task(borrowed(Borrowed(&1.0), &y)), ErrorKind::Invalid, "`value` holds a reference");
    Ok(())
}
