//! The reference device's reports on users' kernels.

use falx::prelude::*;
use falx::{Error, ErrorKind, Launch, LaunchRange, ReferenceOptions};

/// `file:line` of the line of this file that ends with the comment `// {mark}`.
fn at(mark: &str) -> String {
    let index = include_str!("reports.rs").lines().position(|line| line.ends_with(&format!("// {mark}")));
    format!("{}:{}", file!(), index.unwrap() + 1)
}

fn error_on<I>(device: &Device, range: impl LaunchRange<I>, launch: Launch<'_, I>) -> Error {
    let error = Queue::on(device).unwrap().parallel_for(range, launch).unwrap().wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault);
    error
}

fn report<I>(range: impl LaunchRange<I>, launch: Launch<'_, I>) -> String {
    let text = error_on(&Device::reference(), range, launch).to_string();
    text.strip_prefix("Falx reference device: ").expect(&text).into()
}

#[kernel]
fn shift(it: Item, data: &mut [u32]) {
    let next = data[(it.index() + 1) % data.len()]; // shift reads
    data[it.index()] = next; // shift writes
}

#[test]
fn a_race_in_global_memory_has_both_lines() {
    let (read, write) = (at("shift reads"), at("shift writes"));
    assert_eq!(
        report(4, shift(&Buffer::from(vec![1; 4]))),
        format!(
            "kernel `shift` has a data race in global memory (byte 4 of `data`): work-item [0] reads at {read} and \
             work-item [1] writes at {write}, with nothing to order them"
        )
    );
}

#[kernel]
fn last_wins(it: NdItem<2>, out: &mut [usize]) {
    if it.local_index() == 0 {
        out[0] = it.index(); // last_wins writes
    }
}

#[test]
fn a_race_between_work_groups_names_work_items_as_the_kernel_does() {
    let (text, line) = (report(NdRange::new([2, 6], [2, 3]), last_wins(&Buffer::new(1))), at("last_wins writes"));
    assert!(
        text.contains(&format!("work-item [0, 0] writes at {line} and work-item [0, 3] writes at {line}")),
        "{text}"
    );
}

#[kernel]
fn reverse(it: NdItem, waits: bool, tile: &mut [u32], data: &mut [u32]) {
    tile[it.local_index()] = 0;
    it.barrier();
    tile[it.local_index()] = data[it.index()]; // reverse writes
    if waits {
        it.barrier();
    }
    data[it.index()] = tile[tile.len() - 1 - it.local_index()]; // reverse reads
}

#[test]
fn a_race_in_local_memory_has_both_lines() {
    let (read, write) = (at("reverse reads"), at("reverse writes"));
    assert_eq!(
        report(NdRange::new(2, 2), reverse(false, Local::new(2), &Buffer::from(vec![1, 2]))),
        format!(
            "kernel `reverse` has a data race in local memory (byte 4 of `tile`): work-item [0] reads at {read} and \
             work-item [1] writes at {write}, with nothing to order them"
        )
    );
}

#[kernel]
fn half_filled(it: NdItem, out: &mut [u32]) {
    let tile = it.local::<[u32; 4]>();
    if it.local_index() < 2 {
        tile[it.local_index()] = 1;
    }
    it.barrier();
    out[it.index()] = tile[it.local_index()]; // half_filled reads
}

#[test]
fn a_read_of_unwritten_local_memory_is_reported() {
    let (text, line) = (report(NdRange::new(4, 4), half_filled(&Buffer::new(4))), at("half_filled reads"));
    assert!(text.starts_with(&format!("kernel `half_filled` at {line}: work-item [2] reads local memory")), "{text}");
    assert!(text.ends_with("that nothing wrote"), "{text}");
}

#[kernel]
fn accumulate(it: Item, sums: &mut [u32]) {
    sums[it.index()] += 1; // accumulate reads
}

#[test]
fn a_read_of_no_init_memory_is_reported() {
    let (sums, line) = (Buffer::from(vec![1, 2, 3]), at("accumulate reads"));
    assert_eq!(
        report(3, accumulate(sums.write_only().no_init())),
        format!(
            "kernel `accumulate` at {line}: work-item [0] reads global memory (byte 0 of `sums`) that nothing wrote"
        )
    );
}

#[kernel]
fn races_then_faults(it: Item, out: &mut [usize]) {
    out[0] = it.index();
    out[it.index()] = 1;
}

#[test]
fn a_kernels_own_fault_comes_before_a_report() {
    let error = error_on(&Device::reference(), 3, races_then_faults(&Buffer::new(2)));
    let fault = error.fault().unwrap_or_else(|| panic!("{error}"));
    assert_eq!((fault.index(), fault.length(), fault.work_item()), (Some(2), Some(2), &[2][..]));
}

#[kernel]
fn spin(it: Item, flag: &[Atomic<u32>]) {
    while flag[it.index()].load() == 0 {} // spin loops
}

#[test]
fn a_kernel_that_never_ends_can_be_stopped() {
    let device = Device::reference_with(ReferenceOptions::new().branch_limit(1000)).unwrap();
    let text = error_on(&device, 1, spin(&Buffer::from(vec![0]))).to_string();
    assert!(text.contains(&format!("kernel `spin` at {}: work-item [0] is still running", at("spin loops"))), "{text}");
}

#[kernel]
fn count_digits(it: NdItem, values: &[u32], counts: &mut [u32], total: &[Atomic<u32>]) {
    let bins = it.local::<[Atomic<u32>; 10]>();
    if it.local_index() < 10 {
        bins[it.local_index()].store(0);
    }
    it.barrier();
    bins[values[it.index()] as usize % 10].fetch_add(1);
    it.barrier();
    if it.local_index() < 10 {
        let count = bins[it.local_index()].load();
        counts[10 * it.group_index() + it.local_index()] = count;
        total[0].fetch_add(count);
    }
}

#[test]
fn barriers_and_atomics_raise_no_false_alarm() -> falx::Result<()> {
    for seed in 0..4 {
        let queue = Queue::on(&Device::reference_with(ReferenceOptions::new().seed(seed))?)?;
        let (values, counts, total) = (Buffer::from((0..60).collect::<Vec<u32>>()), Buffer::new(30), Buffer::new(1));
        queue.parallel_for(NdRange::new(60, 20), count_digits(&values, counts.write_only().no_init(), &total))?;
        queue.parallel_for(NdRange::new(60, 3), reverse(true, Local::new(3), &values))?;
        assert_eq!((counts.into_vec()?, total.into_vec()?), (vec![2; 30], vec![60]));
        assert_eq!(values.into_vec()?[..6], [2, 1, 0, 5, 4, 3]);
    }
    Ok(())
}
