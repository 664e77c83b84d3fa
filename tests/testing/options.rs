//! Reference devices with a seed, limits and capabilities.

use falx::prelude::*;
use falx::{Capabilities, ErrorKind, ReferenceOptions};

fn queue(options: ReferenceOptions) -> Queue {
    Queue::on(&Device::reference_with(options).unwrap()).unwrap()
}

#[kernel]
fn take_ticket(it: Item, next: &[Atomic<u32>], tickets: &mut [u32]) {
    tickets[it.index()] = next[0].fetch_add(1);
}

#[test]
fn a_seed_gives_one_order_of_its_own() {
    let tickets = |options| {
        let tickets = Buffer::new(200);
        queue(options).parallel_for(200, take_ticket(&Buffer::new(1), &tickets)).unwrap();
        tickets.into_vec().unwrap()
    };
    let seeded = |seed| tickets(ReferenceOptions::new().seed(seed));
    assert_eq!(tickets(ReferenceOptions::new()), Vec::from_iter(0..200));
    assert_eq!(seeded(1), seeded(1));
    assert!(seeded(1) != seeded(2) && !seeded(1).is_sorted());
}

#[kernel]
fn triple(it: Item, data: &mut [f64]) {
    data[it.index()] *= 3.0;
}

#[test]
fn a_device_refuses_what_it_was_made_without() {
    let (queue, data) = (queue(ReferenceOptions::new().without(Capabilities::F64)), Buffer::from(vec![1.0]));
    let error = queue.parallel_for(1, triple(&data)).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("f64"), "{error:?}");
}

#[test]
fn a_device_with_little_memory_runs_out() {
    let queue = queue(ReferenceOptions::new().limits(|limits| limits.memory_bytes = 1 << 17));
    let run = |len| Buffer::from(vec![1.0; len]).move_to(queue.device());
    assert_eq!(run(1 << 15).unwrap_err().kind(), ErrorKind::OutOfMemory);
    run(1 << 10).unwrap();
}

#[kernel]
fn sub_group_sizes(it: NdItem, sizes: &mut [u32]) {
    sizes[it.index()] = it.sub_group().reduce(1, Sum);
}

#[test]
fn sub_groups_have_the_chosen_size() -> falx::Result<()> {
    let sizes = Buffer::new(8);
    queue(ReferenceOptions::new().sub_group_size(3)).parallel_for(NdRange::new(8, 8), sub_group_sizes(&sizes))?;
    assert_eq!(sizes.into_vec()?, [3, 3, 3, 3, 3, 3, 2, 2]);
    Ok(())
}

#[test]
fn options_that_leave_no_work_item_are_refused_by_name() {
    let refusal = |options| Device::reference_with(options).unwrap_err().to_string();
    assert!(refusal(ReferenceOptions::new().sub_group_size(0)).contains("`sub_group_size`"));
    assert!(refusal(ReferenceOptions::new().limits(|it| it.max_group_extent[1] = 0)).contains("`max_group_extent`"));
}
