//! Sub-groups give the same results as the lanes of a vector, and when they are built from local memory.

use falx::prelude::*;
use falx::{Capabilities, NdRange};
use falx_cpu::Isa;

use crate::{hal, queue, widths};

#[kernel]
fn exchange(it: NdItem<2>, at: &[u32], values: &[f64], out: &mut [[f64; 4]]) {
    let (lanes, i) = (it.sub_group(), it.index());
    let mine = values[at[i] as usize];
    let mut sum = lanes.reduce(mine, Sum);
    for _ in 0..lanes.group_index() {
        sum += lanes.shuffle_xor(mine, 17);
    }
    it.barrier();
    let votes = lanes.ballot(at[i].is_multiple_of(3));
    out[i] = [
        sum,
        lanes.shuffle(mine, at[i] as usize % 32),
        lanes.broadcast(mine, at[0] as usize % 32),
        votes.count() as f64,
    ];
}

#[test]
fn they_are_vectors_wherever_a_bundle_may_have_32_lanes() {
    for (isa, lanes) in widths() {
        let has_them = hal(1, (isa, lanes)).info().capabilities.contains(Capabilities::VECTOR_SUB_GROUPS);
        assert_eq!(has_them, matches!((isa, lanes), (Some(Isa::Avx512 | Isa::Avx2), None | Some(32))));
    }
}

#[test]
fn shuffles_and_votes_agree_at_every_width_and_a_fault_is_reported() {
    let mut at: Vec<u32> = (0..256).map(|i| i * 77 % 256).collect();
    let (values, range) = (Buffer::from_iter((0..256).map(f64::from)), NdRange::new([4, 64], [2, 64]));
    let expected = |i: usize| {
        let lanes = &at[i / 32 * 32..][..32];
        let sum = lanes.iter().sum::<u32>() + (i / 32 % 4) as u32 * at[i ^ 17];
        [sum, lanes[at[i] as usize % 32], lanes[0], lanes.iter().filter(|&k| k % 3 == 0).count() as u32].map(f64::from)
    };
    let expected: Vec<[f64; 4]> = (0..256).map(expected).collect();
    let run = |queue: &Queue, at: &[u32]| {
        let out = Buffer::new(256);
        queue.parallel_for(range, exchange(&Buffer::from(at.to_vec()), &values, &out))?;
        out.into_vec()
    };
    let queues: Vec<Queue> = widths().into_iter().map(queue).collect();
    queues.iter().for_each(|queue| assert_eq!(run(queue, &at).unwrap(), expected));
    at[100] = 256;
    queues.iter().for_each(|queue| assert_eq!(run(queue, &at).unwrap_err().fault().unwrap().work_item(), [1, 36]));
}

#[test]
fn lanes_that_take_turns_at_a_lock_can_still_vote() {
    #[kernel]
    fn locked(it: NdItem, cells: &[Atomic<u32>]) {
        let count = it.sub_group().reduce(1, Sum);
        while cells[0].ordered::<falx::order::SeqCst>().swap(1) != 0 {}
        cells[1].store(cells[1].load() + count);
        cells[0].ordered::<falx::order::SeqCst>().store(0);
    }
    let cells = Buffer::new(2);
    queue(crate::USUAL).parallel_for(NdRange::new(128, 64), locked(&cells)).unwrap();
    assert_eq!(cells.into_vec().unwrap(), [0, 128 * 32]);
}
