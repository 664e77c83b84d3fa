//! Recording and replaying.

use falx::prelude::*;
use falx::{ErrorKind, Graph, Status};
use falx_test_harness::on_every_device;

use crate::fixtures::{assert_error, elsewhere, eventually, every_probed, is_held, probed};
use crate::probe::Call;

#[kernel]
fn add(it: Item, value: u32, data: &mut [u32]) {
    data[it.index()] += value;
}

#[kernel]
fn gather(it: Item, indices: &[u32], from: &[u32], to: &mut [u32]) {
    to[it.index()] = from[indices[it.index()] as usize];
}

#[kernel]
fn divide(it: Item, by: &[u32], data: &mut [u32]) {
    data[it.index()] /= by[it.index()];
}

fn record(queue: &Queue, body: impl FnOnce(&Queue) -> falx::Result<falx::Event>) -> Graph {
    queue.record(|q| body(q).map(drop)).unwrap()
}

fn poison(queue: &Queue, data: &Buffer<u32>) {
    let zeros = Buffer::<u32>::new(data.len());
    assert!(queue.parallel_for(data.len(), divide(&zeros, data)).unwrap().wait().is_err());
}

#[test]
fn rule_25_recording_runs_nothing_and_cannot_be_waited_for() {
    on_every_device(|queue| {
        let (data, mut escaped) = (Buffer::from(vec![1, 2]), None);
        queue.record(|q| {
            let event = q.parallel_for(2, add(1, &data))?;
            assert_eq!((event.status(), q.is_recording(), queue.is_recording()), (Status::Recorded, true, false));
            assert_error(event.wait(), ErrorKind::Invalid, "was recorded");
            assert_error(event.wait_timeout(std::time::Duration::ZERO), ErrorKind::Invalid, "was recorded");
            assert_error(pollster::block_on(event.clone()), ErrorKind::Invalid, "was recorded");
            assert_error(event.profile(), ErrorKind::Invalid, "was recorded");
            assert_error(q.wait(), ErrorKind::Invalid, "a recording runs nothing");
            assert_error(queue.command_group().depends_on(&event).fill(&data, 0), ErrorKind::Invalid, "was recorded");
            assert_error(q.host_task((), |()| ()), ErrorKind::Invalid, "a host task cannot be recorded");
            assert_error(q.copy(&data, &data), ErrorKind::Invalid, "overlap");
            escaped = Some(q.clone());
            q.command_group().depends_on(&event).fill(&data, 9).map(drop)
        })?;
        assert_error(escaped.unwrap().fill(&data, 0), ErrorKind::Invalid, "recording has ended");
        assert_eq!(data.to_vec()?, [1, 2]);
        Ok(())
    });
}

#[test]
fn rule_25_the_host_cannot_get_past_an_open_recording() {
    let (queue, from, to) = (elsewhere(), Buffer::from(vec![1, 2]), Buffer::<u32>::new(4).with_label("to"));
    let outcome = queue.record(|q| {
        from.write_from(&[3, 4])?;
        q.copy(&from, to.slice(..2)?)?;
        assert_error(to.to_vec(), ErrorKind::Invalid, "cannot read buffer `to` here");
        assert_error(pollster::block_on(to.host_read_async()), ErrorKind::Invalid, "still open writes it");
        assert_error(from.write_from(&[5, 6]), ErrorKind::Invalid, "still open reads it");
        assert_eq!((from.to_vec()?, to.slice(2..)?.to_vec()?), (vec![3, 4], vec![0, 0]));
        let temporary = Buffer::new(2);
        q.copy(&from, &temporary)?;
        assert_error(temporary.into_vec(), ErrorKind::Invalid, "still open writes it");
        Err(falx::Error::other("given up"))
    });
    assert_error(outcome, ErrorKind::Other, "given up");
    let body = std::panic::AssertUnwindSafe(|| queue.record(|q| q.fill(&to, 1).map(|_| panic!("on purpose"))));
    assert!(std::panic::catch_unwind(body).is_err());
    assert_eq!(to.to_vec().unwrap(), [0; 4]);
}

#[test]
fn rule_26_a_replay_is_ordered_as_one_command() {
    on_every_device(|queue| {
        let (a, b, other) = (Buffer::from(vec![1, 2]), Buffer::<u32>::new(4), elsewhere());
        let graph = record(queue, |q| {
            q.parallel_for(2, add(10, &a))?;
            q.fill(b.slice(..1)?, 7)?;
            q.copy(&a, b.slice(1..3)?)
        });
        let mut guard = b.slice(2..3)?.host_write()?;
        let replay = queue.replay(&graph)?;
        guard[0] = 99;
        let (after, beside) = (other.parallel_for(2, add(100, &a))?, other.fill(b.slice(3..)?, 5)?);
        assert!(is_held(&replay) && is_held(&after) && !is_held(&beside));
        drop(guard);
        assert_eq!(b.to_vec()?, [7, 11, 12, 5]);
        Queue::on(queue.device())?.replay(&graph)?;
        assert_eq!(b.to_vec()?, [7, 121, 122, 5]);
        Ok(())
    });
}

#[test]
fn rule_26_a_replay_fails_and_poisons_as_a_whole_with_the_first_fault() {
    for (queue, _) in every_probed().into_iter().chain([probed(|_| {})]) {
        for queue in [Queue::builder().device(queue.device()).profiling(true).build().unwrap(), queue] {
            let [indices, by, from] = [vec![1, 0], vec![1, 2], vec![10, 20]].map(Buffer::from);
            let (to, innocent) = (Buffer::<u32>::new(2), Buffer::<u32>::new(2));
            let graph = record(&queue, |q| {
                q.fill(&innocent, 1)?;
                q.parallel_for(2, add(1, &innocent))?;
                q.parallel_for(2, gather(&indices, &from, to.write_only().no_init()))?;
                q.parallel_for(2, divide(&by, &to))
            });
            let outcome = |first: [u32; 2], second: [u32; 2]| {
                indices.write_from(&first).and_then(|()| by.write_from(&second)).unwrap();
                let result = queue.replay(&graph).unwrap().wait();
                assert_eq!(innocent.to_vec().is_err(), result.is_err());
                result
                    .and_then(|()| to.to_vec())
                    .map_err(|it| it.fault().map(|it| (it.kernel().to_owned(), it.index())))
            };
            assert_eq!(outcome([1, 0], [1, 0]), Err(Some(("divide".into(), None))));
            assert_eq!(outcome([1, 7], [0, 0]), Err(Some(("gather".into(), Some(7)))));
            assert_eq!(outcome([1, 0], [1, 2]), Ok(vec![20, 5]));
        }
    }
}

#[test]
fn rule_26_a_replay_needs_only_the_values_that_it_uses_before_it_overwrites_them() {
    on_every_device(|queue| {
        let data = Buffer::<u32>::new(4);
        let add_after_filling = |filled: usize| {
            record(queue, |q| {
                (0..filled).try_for_each(|k| q.fill(data.slice(k..=k)?, k as u32).map(drop))?;
                q.parallel_for(4, add(1, &data))
            })
        };
        poison(queue, &data);
        assert_error(queue.replay(&add_after_filling(3))?.wait(), ErrorKind::Fault, "divide");
        queue.replay(&add_after_filling(4))?;
        assert_eq!(data.to_vec()?, [1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn rule_13_a_graph_is_refused_once_the_scope_of_a_buffer_has_ended() {
    on_every_device(|queue| {
        let mut data = [1, 2];
        let graph = falx::scope(|s| {
            let buffer = s.buffer(&mut data);
            let graph = record(queue, |q| q.parallel_for(2, add(1, buffer)));
            queue.replay(&graph)?;
            queue.replay(&graph).map(|_| graph)
        })?;
        assert_error(queue.replay(&graph), ErrorKind::Invalid, "scope has ended");
        assert_error(queue.record(|q| q.replay(&graph).map(drop)), ErrorKind::Invalid, "scope has ended");
        let inside = |q: &Queue| falx::scope(|s| q.fill(s.buffer(&mut data), 0).map(drop));
        assert_error(queue.record(inside), ErrorKind::Invalid, "still open writes it");
        assert_eq!(data, [3, 4]);
        Ok(())
    });
}

#[test]
fn a_graph_keeps_its_buffers_and_any_thread_can_replay_it() {
    on_every_device(|queue| {
        let (counter, seen) = (Buffer::from(vec![5]), Buffer::<u32>::new(1));
        let graph = record(queue, |q| q.parallel_for(1, add(1, &counter)).and_then(|_| q.copy(&counter, &seen)));
        assert_eq!(counter.into_vec()?, [5]);
        std::thread::scope(|threads| {
            for own in [queue.clone(), queue.clone(), Queue::on(queue.device()).unwrap()] {
                let graph = &graph;
                threads.spawn(move || (0..20).for_each(|_| drop(own.replay(graph).unwrap())));
            }
        });
        drop(graph);
        assert_eq!(seen.into_vec()?, [65]);
        Ok(())
    });
}

#[test]
fn a_replay_can_be_recorded_and_takes_its_dependencies_along() {
    on_every_device(|queue| {
        let (data, gate) = (Buffer::from(vec![0]), Buffer::<u32>::new(1));
        let guard = gate.host_write()?;
        let earlier = queue.fill(&gate, 1)?;
        let inner = record(queue, |q| q.command_group().depends_on(&earlier).parallel_for(1, add(1, &data)));
        let outer = record(queue, |q| q.replay(&inner).and_then(|_| q.replay(&inner)));
        assert!(outer.launches() == 1 && is_held(&queue.replay(&outer)?));
        drop(guard);
        assert_eq!(data.to_vec()?, [2]);
        assert_error(elsewhere().replay(&outer), ErrorKind::Invalid, "record it on that device");
        queue.replay(&queue.record(|_| Ok(()))?)?.wait()
    });
}

#[test]
fn a_graph_has_at_most_65536_commands() {
    let (queue, data, mut accepted) = (elsewhere(), Buffer::from(vec![0]), 0);
    let graph = queue.record(|q| {
        let refusal = std::iter::repeat_with(|| q.parallel_for(1, add(1, &data)).inspect(|_| accepted += 1));
        assert_error({ refusal }.find(Result::is_err).unwrap(), ErrorKind::Limit, "65536 commands");
        Ok(())
    });
    queue.replay(&graph.unwrap()).unwrap();
    assert_eq!((accepted, data.to_vec().unwrap()), (1 << 16, vec![1 << 16]));
}

#[test]
fn a_device_with_sequences_prepares_each_run_of_launches_once_and_may_refuse_to() {
    for refuses in [false, true] {
        let ((queue, probe), by, data) = (probed(|_| {}), Buffer::from(vec![2]), Buffer::from(vec![0]));
        queue.copy(&by, &data).unwrap().wait().unwrap();
        let live = probe.take().live;
        let halve =
            |q: &Queue, times: usize| (0..times).try_for_each(|_| q.parallel_for(1, divide(&by, &data)).map(drop));
        let graph = queue.record(|q| halve(q, 1).and(q.fill(&data, 96)).and_then(|_| halve(q, 4))).unwrap();
        if refuses {
            probe.fail_next(Call::Record, falx_hal::Error::Driver("no graphs today".into()));
        }
        (0..2).for_each(|_| drop(queue.replay(&graph).unwrap()));
        assert_eq!(data.to_vec().unwrap(), [6]);
        let log = probe.take();
        let calls = [Call::Record, Call::Replay, Call::Launch].map(|call| log.sizes(call).len());
        assert_eq!(calls, if refuses { [0, 0, 10] } else { [1, 2, 2] });
        drop(graph);
        eventually(|| probe.log().live == live);
    }
}
