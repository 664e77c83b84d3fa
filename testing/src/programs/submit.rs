//! Runs a program through Falx's public API.

use falx::prelude::*;
use falx::{Accessor, View, WriteOnly};

use super::{Action, Command, Outcome, Program, Window};

#[kernel]
fn map(it: Item<2>, factor: u32, from: &Grid<u32, 2>, to: &mut Grid<u32, 2>) {
    to[it.id()] = from[it.id()].wrapping_mul(factor).wrapping_add(1);
}

#[kernel]
fn add(it: Item<2>, from: &Grid<u32, 2>, to: &mut Grid<u32, 2>) {
    to[it.id()] = to[it.id()].wrapping_add(from[it.id()]);
}

#[kernel]
fn choose(it: Item<2>, from: &Grid<u32, 2>, to: &mut Grid<u32, 2>) {
    if from[it.id()] & 1 == 0 {
        return;
    }
    to[it.id()] = from[it.id()] / 2;
}

#[kernel]
fn mix(it: Item<2>, from: &Grid<u32, 2>, to: &mut Grid<u32, 2>) {
    let ([row, column], [height, width]) = (it.id(), it.range());
    to[[row, column]] = to[[row, column]].rotate_left(5) ^ from[[height - 1 - row, width - 1 - column]];
}

#[kernel]
fn scan(it: NdItem<2>, from: &Grid<u32, 2>, row: &mut [u32], to: &mut Grid<u32, 2>) {
    row[it.local_index()] = from[it.id()];
    it.barrier();
    let mirrored = row[row.len() - 1 - it.local_index()];
    to[it.id()] = it.group().inclusive_scan(mirrored, Sum);
}

#[kernel]
fn sum(it: Item<2>, from: &Grid<u32, 2>, total: &mut Reducer<u32, Sum>) {
    total.combine(from[it.id()]);
}

/// A float of either sign, whose bits all depend on both arguments.
#[device]
pub(super) fn term(word: u32, k: u32) -> f32 {
    (word ^ k).wrapping_mul(0x9e37_79b9) as i32 as f32 * 1.1e-3
}

#[kernel]
fn float_sum(it: Item<2>, salt: u32, from: &Grid<u32, 2>, total: &mut Reducer<f32, Sum>) {
    total.combine(term(from[it.id()], salt));
}

/// The number of terms in a row's sum: enough for a driver to vectorise the loop.
pub(super) const ROW_TERMS: u32 = 203;

#[kernel]
fn row_sums(it: Item, terms: u32, from: &Grid<u32, 2>, to: &mut Grid<u32, 2>) {
    let (last, mut sum) = (from[[it.index(), from.shape()[1] - 1]], 0.0);
    for k in 0..terms {
        sum += term(last, k);
    }
    to[[it.index(), 0]] = sum.to_bits();
}

#[kernel]
fn histogram(it: Item<2>, weight: u32, from: &Grid<u32, 2>, bins: &[Atomic<u32>]) {
    bins[from[it.id()] as usize % bins.len()].fetch_add(weight);
}

pub(super) fn buffers(program: &Program) -> falx::Result<Vec<Buffer<u32, 2>>> {
    (0..program.buffers()).map(|buffer| Buffer::from_vec(program.shape, program.first_values(buffer))).collect()
}

pub(super) fn run(program: &Program, device: &Device, other: &Device) -> falx::Result<Outcome> {
    let queues = [Queue::on(device)?, Queue::builder().device(device).in_order(true).build()?, Queue::on(other)?];
    let (buffers, mut reads) = (buffers(program)?, Vec::new());
    for command in &program.commands {
        reads.extend(submit(command, &queues[command.queue as usize], &buffers)?);
    }
    let buffers = buffers.into_iter().map(Buffer::into_vec).collect::<falx::Result<_>>()?;
    queues.iter().try_for_each(Queue::wait)?;
    Ok(Outcome { reads, buffers })
}

fn output<const D: usize>(view: View<'_, u32, D>, no_init: bool) -> Accessor<'_, u32, D, WriteOnly> {
    if no_init { view.write_only().no_init() } else { view.write_only() }
}

/// Submits one command. For a host read, returns the values read.
pub(super) fn submit(command: &Command, queue: &Queue, buffers: &[Buffer<u32, 2>]) -> falx::Result<Option<Vec<u32>>> {
    let Command { extent: extent @ [height, width], value, .. } = *command;
    let view = |Window { buffer, origin: [top, left] }| buffers[buffer].slice([top..top + height, left..left + width]);
    let (from, to) = (view(command.from)?, view(command.to)?);
    let (whole, [top, left]) = (&buffers[command.to.buffer], command.to.origin);
    let first = top * whole.shape()[1] + left;
    let first_row = whole.reshape(whole.len())?.slice(first..first + width)?;
    match command.action {
        Action::Map { no_init } => queue.parallel_for(extent, map(value, from, output(to, no_init))),
        Action::Add => queue.parallel_for(extent, add(from, to)),
        Action::Choose => queue.parallel_for(extent, choose(from, to)),
        Action::Mix => queue.parallel_for(extent, mix(from, to)),
        Action::Scan => queue.parallel_for(NdRange::new(extent, [1, width]), scan(from, Local::new(width), to)),
        Action::Sum { no_init } => queue.parallel_for(extent, sum(from, output(first_row.slice(..1)?, no_init))),
        Action::FloatSum => queue
            .parallel_for(extent, float_sum(value, from, first_row.slice(..1)?.reinterpret()?.write_only().no_init())),
        Action::RowSums => queue.parallel_for(height, row_sums(ROW_TERMS, from, to)),
        Action::Histogram => queue.parallel_for(extent, histogram(value, from, first_row)),
        Action::Copy => queue.copy(from, to),
        Action::Task => queue.host_task((from.read_only(), to.read_write()), |(from, to)| {
            to.iter_mut().zip(from.iter()).for_each(|(to, from)| *to = to.wrapping_sub(*from));
        }),
        Action::Fill => queue.fill(to, value),
        Action::UpdateHost => queue.update_host(from),
        Action::HostWrite => return to.write_from(&vec![value; height * width]).map(|()| None),
        Action::HostRead => return from.to_vec().map(Some),
        Action::Wait => return queue.wait().map(|()| None),
    }
    .map(|_| None)
}
