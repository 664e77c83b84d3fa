//! A launch whose data does not fit runs in pieces, with the results and the faults of the whole.

use falx::prelude::*;
use falx::{ErrorKind, ReferenceOptions};
use falx_test_harness::alone;

use crate::kernels::*;
use crate::meter::*;

const LEN: usize = 128 * KIB;
const BYTES: usize = 4 * LEN;

#[test]
fn triad_and_jacobi_run_in_a_quarter_of_their_data() {
    let n = 512;
    limited_to(2 * 4 * n * n / 4, |queue| {
        let len = 2 * n * n / 3;
        let ([b, c], a) = ([1, 2].map(|salt| numbers(len, salt)), Buffer::new(len));
        queue.parallel_for(len, triad(&Buffer::from(b.clone()), &Buffer::from(c.clone()), a.write_only().no_init()))?;
        assert!(a.into_vec()? == Vec::from_iter(b.iter().zip(c).map(|(b, c)| b + 3 * c)));
        let both = grids(n).map(Buffer::from);
        (0..2).try_for_each(|k| sweep(queue, n, &both, k))?;
        assert!(both[0].to_vec()? == swept_on_the_host(n, 2));
        Ok(())
    });
}

#[kernel]
fn row_sums(it: Item, matrix: &Grid<u32, 2>, weights: &[u32], sums: &mut [u32]) {
    let mut sum = 0;
    for column in 0..matrix.shape()[1] {
        sum += matrix[[it.index(), column]] % 256 * weights[column];
    }
    sums[it.index()] = sum;
}

#[kernel]
fn blur(it: Item<2>, from: &Grid<u32, 2>, to: &mut Grid<u32, 2>) {
    let [y, x] = it.id();
    to[[y, x]] = from[[y.saturating_sub(1), x]] + from[[(y + 1).min(from.shape()[0] - 1), x]];
}

/// Its rows follow the last dimension of its range.
#[kernel]
fn sideways(it: Item<2>, data: &mut Grid<u32, 2>) {
    let [x, y] = it.id();
    data[[y, x]] = (y * it.range()[0] + x) as u32;
}

#[test]
fn loops_clamps_views_work_groups_reducers_and_atomics_run_in_pieces() {
    limited_to(BYTES / 2, |queue| {
        let (values, side) = (numbers(LEN, 1), 256);
        let (data, rows) = (Buffer::from(values.clone()), LEN / side);
        let grid = data.reshape([rows, side])?;

        let (sums, weights) = (Buffer::new(rows), Buffer::from_iter(0..side as u32));
        queue.parallel_for(rows, row_sums(grid, &weights, &sums))?;
        let sum = |row: &[u32]| row.iter().zip(0..).map(|(it, weight)| it % 256 * weight).sum::<u32>();
        assert!(sums.to_vec()? == Vec::from_iter(values.chunks(side).map(sum)));

        let out = Buffer::from_vec([rows, side], vec![9; LEN])?;
        queue.parallel_for([rows, 8], blur(grid.slice((.., 8..16))?, out.slice((.., 1..9))?.write_only().no_init()))?;
        let at = |y: usize, x: usize| values[y.min(rows - 1) * side + x + 7];
        let blurred = |(y, x): (usize, usize)| if (1..9).contains(&x) { at(y.max(1) - 1, x) + at(y + 1, x) } else { 9 };
        assert!(out.to_vec()? == Vec::from_iter((0..LEN).map(|i| blurred((i / side, i % side)))));

        queue.parallel_for([side, rows], sideways(out.write_only().no_init()))?;
        assert!(out.to_vec()? == Vec::from_iter(0..LEN as u32));

        let (sum, most, bins) = (Buffer::from(vec![100]), Buffer::from(vec![u32::MAX]), Buffer::new(16));
        queue.parallel_for(LEN, summary(&data, &sum, most.write_only().no_init()))?;
        queue.parallel_for(LEN, histogram(&data, &bins))?;
        assert_eq!(sum.to_vec()?, [100 + values.iter().map(|&it| u64::from(it)).sum::<u64>()]);
        assert_eq!((most.to_vec()?.pop(), bins.to_vec()?), (values.iter().copied().max(), counted(&values)));
        check_groups(queue, LEN)
    });
}

#[test]
fn each_byte_crosses_once_and_a_table_stays_for_all_the_pieces() -> falx::Result<()> {
    let (queue, table) = (queue_of(BYTES / 4), numbers(4096, 2));
    let (meter, out) = (Meter::on(queue.device()), Buffer::new(LEN));
    let indices = Buffer::from_iter((0..LEN as u32).map(|i| i * 7 % 4096));
    queue.parallel_for(LEN, gather(&indices, &Buffer::from(table.clone()), out.write_only().no_init()))?;
    assert!(out.to_vec()? == Vec::from_iter((0..LEN).map(|i| table[i * 7 % 4096])));
    let reading = meter.take();
    assert_eq!((reading.uploaded, reading.downloaded), (BYTES + 4 * 4096, BYTES));
    Ok(())
}

#[test]
fn a_kernel_that_cannot_be_split_is_refused_with_the_access_and_its_line() -> falx::Result<()> {
    let (queue, indices, out) = (queue_of(BYTES / 4), Buffer::<u32>::new(64), Buffer::from(vec![5; 64]));
    let refused = queue.parallel_for(64, gather(&indices, &Buffer::new(LEN), &out));
    assert_error(
        refused,
        ErrorKind::OutOfMemory,
        &["`gather`", "read of `table`", &format!("kernels.rs:{GATHER_LINE}")],
    );
    assert_eq!(out.to_vec()?, [5; 64]);
    queue.wait()
}

#[test]
fn a_fault_in_one_piece_is_that_of_the_whole_launch() -> falx::Result<()> {
    let run = |queue: Queue| {
        let (indices, out) = (Buffer::from_iter((0..LEN).map(|i| u32::from(i == LEN - 999) * 4)), Buffer::new(LEN));
        let error = queue.parallel_for(LEN, gather(&indices, &Buffer::new(4), &out))?.wait().unwrap_err();
        // The first piece has run without a fault, and its results are poisoned all the same.
        assert_eq!(out.slice(..1)?.to_vec().unwrap_err().to_string(), error.to_string());
        queue.parallel_for(LEN, triad(&indices, &indices, out.write_only().no_init()))?;
        assert_eq!(out.to_vec()?[LEN - 999], 16);
        falx::Result::<_>::Ok(error.to_string())
    };
    let whole = run(queue_of(4 * BYTES))?;
    assert!(whole.contains(&format!("[{}]", LEN - 999)), "{whole}");
    assert_eq!(run(queue_of(BYTES / 4))?, whole);
    Ok(())
}

#[test]
fn launches_in_pieces_wait_behind_a_guard_and_later_commands_do_not_starve_them() -> falx::Result<()> {
    let (queue, data) = (queue_of(BYTES / 4), Buffer::<u32>::new(LEN));
    let mut guard = data.host_write()?;
    (0..2).try_for_each(|_| queue.parallel_for(LEN, add(1, &data)).map(drop))?;
    for start in (0..LEN).step_by(LEN / 4) {
        queue.parallel_for(LEN / 4, add(10, data.slice(start..start + LEN / 4)?))?;
    }
    guard.fill(100);
    drop(guard);
    assert!(data.into_vec()? == vec![112; LEN]);
    queue.wait()
}

#[test]
fn a_buffer_may_be_larger_than_the_largest_allocation() -> falx::Result<()> {
    let options = ReferenceOptions::new().limits(|limits| limits.max_allocation_bytes = 64 << 10);
    let (queue, data) = (Queue::on(&Device::reference_with(options)?)?, Buffer::<u32>::new(LEN));
    queue.parallel_for(LEN, add(2, &data))?;
    queue.parallel_for(0, add(2, &data))?;
    assert!(data.into_vec()? == vec![2; LEN]);
    Ok(())
}

#[kernel]
fn sum_of_floats(it: Item, data: &[f32], sum: &mut Reducer<f32, Sum>) {
    sum.combine(data[it.index()]);
}

#[test]
fn a_float_sum_in_pieces_is_accurate_and_the_same_each_time() -> falx::Result<()> {
    let (queue, data) = (queue_of(BYTES / 8), Buffer::from(vec![0.1f32; LEN]));
    let sums = [(); 3].map(|()| Buffer::new(1));
    sums.iter().try_for_each(|sum| queue.parallel_for(LEN, sum_of_floats(&data, sum)).map(drop))?;
    let sums = sums.map(|sum| sum.to_vec().unwrap()[0]);
    assert!(
        sums == [sums[0]; 3] && (f64::from(sums[0]) / (f64::from(0.1f32) * LEN as f64) - 1.0).abs() < 1e-6,
        "{sums:?}"
    );
    Ok(())
}

#[test]
fn a_range_far_past_the_data_is_a_fault_and_not_a_lack_of_memory() -> falx::Result<()> {
    let (short, out) = (Buffer::<u32>::new(LEN / 2), Buffer::new(LEN));
    let ended = queue_of(BYTES / 4).parallel_for(LEN, triad(&short, &short, &out))?.wait();
    assert_error(ended, ErrorKind::Fault, &["past the end", &format!("length {}", LEN / 2)]);
    Ok(())
}

#[test]
fn only_the_section_at_a_border_is_cut_finer() -> falx::Result<()> {
    #[kernel]
    fn shift(it: Item, from: &[u32], to: &mut [u32]) {
        to[it.index()] = from.get(it.index() + 1).copied().unwrap_or(0);
    }

    let (queue, out) = (queue_of(BYTES / 2), Buffer::new(LEN));
    let meter = Meter::on(queue.device());
    queue.parallel_for(LEN, shift(&Buffer::from_iter(0..LEN as u32), &out))?;
    assert!(out.into_vec()? == Vec::from_iter((1..LEN as u32).chain([0])));
    assert!(meter.take().launches < 50);
    Ok(())
}

#[test]
fn pieces_leave_room_for_the_print_buffer() -> falx::Result<()> {
    #[kernel]
    fn add_aloud(it: Item, data: &mut [u32]) {
        data[it.index()] += 1;
        if data[it.index()] == 0 {
            println!("it has wrapped");
        }
    }

    let (queue, data) = (Queue::over(&[(); 2].map(|()| device_of(1280 * KIB)))?, Buffer::new(LEN));
    queue.parallel_for(LEN, add_aloud(&data))?;
    assert!(data.into_vec()? == vec![1; LEN]);
    Ok(())
}

#[test]
fn a_new_queue_cannot_take_the_room_of_a_launch_that_waits() -> falx::Result<()> {
    let (queue, table, out) = (queue_of(BYTES / 4 + 16 * KIB), Buffer::new(LEN / 4), Buffer::new(LEN));
    let mut guard = table.host_write()?;
    queue.parallel_for(LEN, gather(&Buffer::new(LEN), &table, &out))?;
    assert_error(Queue::on(queue.device()), ErrorKind::OutOfMemory, &["has been accepted"]);
    guard[0] = 5;
    drop(guard);
    assert!(out.into_vec()? == vec![5; LEN]);
    Ok(())
}

#[test]
fn a_kernel_waits_for_its_own_long_upload_and_not_for_those_behind_it() -> falx::Result<()> {
    use std::sync::{Arc, Mutex};

    use falx::trace::{Arguments, Site, Tracer};

    let queue = Queue::on(&Device::reference_with(ReferenceOptions::new())?)?;
    let calls = Arc::new(Mutex::new(String::new()));
    let seen = Arc::clone(&calls);
    let tracer = Tracer::new(queue.device(), move |call| match (call.site(), call.arguments()) {
        (Site::Enter, Arguments::Copy(_, copy)) if copy.extent[0] > 1024 * KIB => seen.lock().unwrap().push('u'),
        (Site::Enter, Arguments::Wait(_)) => seen.lock().unwrap().push('w'),
        _ => {}
    });
    tracer.set_all_tracing_points(true);
    tracer.enable()?;
    let (inputs, output) = ([1, 2, 3, 4].map(|value| Buffer::from(vec![value; 512 * KIB])), Buffer::new(4));
    // The guard holds all four kernels back, so that their uploads start together.
    let guard = output.host_write()?;
    for (k, input) in inputs.iter().enumerate() {
        queue.parallel_for(1, triad(input, input, output.slice(k..k + 1)?))?;
    }
    drop(guard);
    assert_eq!(output.into_vec()?, [4, 8, 12, 16]);
    let calls = calls.lock().unwrap();
    assert!(calls.matches('u').count() == 4 && calls.matches('w').count() > 4, "{calls}");
    Ok(())
}

#[test]
fn a_scan_on_a_cpu_needs_no_more_room_with_few_threads() {
    alone(&[("FALX_CPU_THREADS", "1")], || {
        falx::configure(falx::Config::new().memory_limit(4 << 20))?;
        let (queue, data) = (Queue::on(&Device::find("cpu")?)?, Buffer::from(vec![1u32; 6 << 20]));
        falx::algorithms::inclusive_scan(&queue, &data, &data, Sum)?;
        assert!(data.into_vec()?.into_iter().eq(1..=6 << 20));
        Ok(())
    });
}
