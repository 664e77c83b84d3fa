//! The memory of a dropped buffer serves later commands, and a graph's temporaries share theirs.

use falx::prelude::*;
use falx_test_harness::{alone, on_every_device};

use crate::kernels::*;
use crate::meter::*;

const LEN: usize = 32 * KIB;
const BYTES: usize = 4 * LEN;
const STEPS: usize = 24;

/// Each step writes a new temporary, which is dropped after the next.
fn chain(queue: &Queue, data: &Buffer<u32>, no_init: bool) -> falx::Result<()> {
    let mut last: Option<Buffer<u32>> = None;
    for _ in 0..STEPS - 1 {
        let (from, next) = (last.as_ref().unwrap_or(data), Buffer::new(LEN));
        let to = if no_init { next.write_only().no_init() } else { next.write_only() };
        queue.parallel_for(LEN, mirror(from, to))?;
        last = Some(next);
    }
    queue.parallel_for(LEN, mirror(&last.unwrap(), data)).map(drop)
}

fn after(steps: usize) -> Vec<u32> {
    numbers(LEN, 1).into_iter().map(|it| it + steps as u32).collect()
}

#[test]
fn a_chain_holds_two_temporaries_even_when_none_of_it_has_run() {
    undisturbed(|queue| {
        for no_init in [true, false] {
            let (meter, data) = (Meter::on(queue.device()), Buffer::from(numbers(LEN, 1)));
            let guard = data.host_write()?;
            chain(queue, &data, no_init)?;
            drop(guard);
            assert!(data.to_vec()? == after(STEPS));
            assert!(meter.take().peak < 3 * BYTES + 16 * KIB);
        }
        Ok(())
    });
}

#[test]
fn a_replayed_chain_holds_two_temporaries() {
    undisturbed(|queue| {
        for no_init in [true, false] {
            let (meter, data) = (Meter::on(queue.device()), Buffer::from(numbers(LEN, 1)));
            let graph = queue.record(|q| chain(q, &data, no_init))?;
            assert!(
                graph.explain().ends_with(&format!("23 temporaries share {} bytes", 2 * BYTES)),
                "{}",
                graph.explain()
            );
            (0..2).try_for_each(|_| queue.replay(&graph).map(drop))?;
            assert!(data.to_vec()? == after(2 * STEPS));
            assert!(meter.take().peak < 3 * BYTES + 16 * KIB);
        }
        Ok(())
    });
}

#[test]
fn a_chain_runs_under_a_limit_of_three_temporaries() {
    limited_to(3 * BYTES + QUEUE + 16 * KIB, |queue| {
        let data = Buffer::from(numbers(LEN, 1));
        chain(queue, &data, true)?;
        queue.replay(&queue.record(|q| chain(q, &data, true))?)?;
        assert!(data.to_vec()? == after(2 * STEPS));
        Ok(())
    });
}

#[kernel]
fn set_even(it: Item, from: &[u32], to: &mut [u32]) {
    to[2 * it.index()] = from[0];
}

#[test]
fn a_new_buffer_in_reused_memory_reads_as_zeros() {
    undisturbed(|queue| {
        let (seed, old) = (Buffer::from(vec![7]), Buffer::<u32>::new(LEN));
        let (guard, meter) = (seed.host_write()?, Meter::on(queue.device()));
        queue.fill(&old, 9)?;
        queue.copy(old.slice(..1)?, &seed)?;
        drop(old);
        let new = Buffer::new(LEN);
        queue.parallel_for(LEN / 2, set_even(&seed, &new))?;
        drop(guard);
        assert!(new.into_vec()? == [9, 0].repeat(LEN / 2));
        assert!(meter.take().peak < 2 * BYTES);
        Ok(())
    });
}

#[test]
fn reuse_never_puts_a_command_behind_a_guard() {
    on_every_device(|queue| {
        let (input, new) = (Buffer::from(numbers(LEN, 1)), Buffer::<u32>::new(LEN));
        let guard = input.host_write()?;
        queue.copy(&input, &Buffer::new(LEN))?;
        queue.fill(&new, 3)?.wait()?;
        drop(guard);
        queue.wait()
    });
}

#[test]
fn a_temporary_that_carries_values_between_replays_keeps_its_own_memory() {
    on_every_device(|queue| {
        let (seed, outs) = (Buffer::from(vec![5]), [(); 3].map(|()| Buffer::<u32>::new(8)));
        let graph = queue.record(|q| {
            let [counter, halves, scratch] = [(); 3].map(|()| Buffer::<u32>::new(8));
            q.parallel_for(8, add(1, &counter))?;
            q.copy(&counter, &outs[0])?;
            q.parallel_for(4, set_even(&seed, &halves))?;
            q.copy(&halves, &outs[1])?;
            q.fill(&scratch, 9)?;
            q.copy(&scratch, &outs[2]).map(drop)
        })?;
        (0..2).try_for_each(|_| queue.replay(&graph).map(drop))?;
        assert_eq!(outs.map(|out| out.to_vec().unwrap()), [vec![2; 8], [5, 0].repeat(4), vec![9; 8]]);
        Ok(())
    });
}

#[test]
fn a_graph_of_many_sorts_holds_the_scratch_memory_of_one() {
    alone(&[], || {
        let (queue, mut sorted) = (Queue::new()?, numbers(LEN, 1));
        let (meter, data) = (Meter::on(queue.device()), Buffer::from(sorted.clone()));
        queue.replay(&queue.record(|q| (0..20).try_for_each(|_| falx::algorithms::sort(q, &data).map(drop)))?)?;
        sorted.sort_unstable();
        assert!(data.to_vec()? == sorted);
        let peak = meter.take().peak;
        assert!(peak < 4 * BYTES, "{peak}");
        Ok(())
    });
}
