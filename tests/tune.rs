//! The tuner. Where a test expects a winner, its rivals do at least a thousand times the work.
#![cfg(feature = "reference")]

use std::path::Path;
use std::process::Command;

use falx::prelude::*;
use falx::tune::Tuner;
use falx::{Capabilities, Config, DeviceKind, ErrorKind, Event, ReferenceOptions};
use falx_test_harness::on_every_device;

/// Takes time in proportion to `steps`, and counts its runs in `data[0]`.
#[kernel]
fn spin(steps: u32, data: &mut [u32]) {
    let mut state = data[1];
    for step in 0..steps {
        state = (state ^ step).wrapping_mul(0x9e37_79b9).rotate_left(13);
    }
    (data[0], data[1]) = (data[0] + 1, state);
}

#[kernel]
fn mark(it: NdItem, data: &mut [u32]) {
    data[it.index()] = 1;
}

/// Keeps this process's winners out of the user's cache, where a later run of the tests would find them.
fn without_cache() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| falx::configure(Config::new().without_cache()).unwrap());
}

/// Submits `units` of work, of which a thousand take some milliseconds.
fn work(queue: &Queue, units: u32, data: &Buffer<u32>) -> falx::Result<Event> {
    let steps = if queue.device().info().kind == DeviceKind::Reference { 100 } else { 5000 };
    queue.single_task(spin(units * steps, data))
}

fn runs(data: &Buffer<u32>) -> u32 {
    data.to_vec().unwrap()[0]
}

#[test]
fn the_least_work_wins_and_is_not_timed_again() {
    without_cache();
    let check = |queue: &Queue| {
        let (tuner, data) = (Tuner::new("least", &[1000, 0, 1001]), Buffer::new(2));
        assert_eq!(tuner.remembered(queue.device()), None);
        assert_eq!(tuner.fastest(queue, |q, &units| work(q, units, &data))?, &0);
        let first = runs(&data);
        assert!(first >= 9, "each candidate is warmed up and timed twice, but there were {first} runs");

        let again = Tuner::new("least", &[1000, 0, 1001]).fastest(queue, |q, &units| work(q, units, &data))?;
        assert_eq!((again, tuner.remembered(queue.device()), runs(&data)), (&0, Some(&0), first));
        Ok(())
    };
    on_every_device(check);
    let no_clock = Device::reference_with(ReferenceOptions::new().without(Capabilities::TIMESTAMPS)).unwrap();
    check(&Queue::on(&no_clock).unwrap()).unwrap();
}

#[test]
fn a_winner_belongs_to_one_key_one_list_and_one_device_until_it_is_retuned() -> falx::Result<()> {
    without_cache();
    let (queue, data) = (Queue::on(&Device::reference())?, Buffer::new(2));
    let tuner = Tuner::new("belongs", &[0, 1000]);
    assert_eq!(tuner.fastest(&queue, |q, &units| work(q, units, &data))?, &0);

    for (key, list) in [("belongs", &[1000, 0][..]), ("belongs", &[0]), ("belongs", &[0, 1000, 5]), ("b", &[0, 1000])] {
        assert_eq!(Tuner::new(key, list).remembered(queue.device()), None, "{key} {list:?}");
    }
    let smaller = Device::reference_with(ReferenceOptions::new().limits(|limits| limits.max_group_size = 8))?;
    assert_eq!(tuner.remembered(&smaller), None);

    assert_eq!(tuner.retune(&queue, |q, &units| work(q, 1000 - units, &data))?, &1000);
    assert_eq!(tuner.remembered(queue.device()), Some(&1000));
    Ok(())
}

#[test]
fn a_candidate_that_the_device_refuses_is_skipped_and_runs_nothing() -> falx::Result<()> {
    without_cache();
    let queue = Queue::on(&Device::reference_with(ReferenceOptions::new().limits(|it| it.max_group_size = 16))?)?;
    let (counts, data) = ([Buffer::new(2), Buffer::new(2)], Buffer::new(64));
    let run = |q: &Queue, &group: &usize| {
        work(q, 0, &counts[usize::from(group > 16)])?;
        q.parallel_for(NdRange::new(64, group), mark(&data))
    };
    assert_eq!(Tuner::new("groups", &[64, 16, 32]).fastest(&queue, run)?, &16);
    assert_eq!((runs(&counts[0]) > 0, runs(&counts[1])), (true, 0));

    let error = Tuner::new("groups", &[64, 32]).fastest(&queue, run).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(error.to_string().starts_with("cannot tune `groups`: every candidate was refused; 64: "), "{error}");
    assert_eq!(Tuner::new("groups", &[]).fastest(&queue, run).unwrap_err().kind(), ErrorKind::Invalid);
    Ok(())
}

#[test]
fn a_fault_or_a_bad_request_is_an_error_and_nothing_is_remembered() -> falx::Result<()> {
    without_cache();
    let (queue, data) = (Queue::on(&Device::reference())?, Buffer::new(8));
    for (ranges, kind) in [([8, 16], ErrorKind::Fault), ([8, 7], ErrorKind::Invalid)] {
        let tuner = Tuner::new("fails", &ranges).reset(|q| q.fill(&data, 5));
        queue.fill(&data, 5)?;
        let error = tuner.fastest(&queue, |q, &range| q.parallel_for(NdRange::new(range, 4), mark(&data))).unwrap_err();
        assert_eq!((error.kind(), tuner.remembered(queue.device()), data.to_vec()?), (kind, None, vec![5; 8]));
    }
    Ok(())
}

#[test]
fn a_reset_comes_before_every_run_and_after_the_last() {
    #[kernel]
    fn consume(data: &mut [u32]) {
        assert!(data[0] == 7);
        data[0] = 0;
    }

    without_cache();
    on_every_device(|queue| {
        let data = Buffer::new(1);
        Tuner::new("consume", &['a', 'b'])
            .reset(|q| q.fill(&data, 7))
            .fastest(queue, |q, _| q.single_task(consume(&data)))?;
        assert_eq!(data.to_vec()?, [7]);
        Ok(())
    });
}

#[test]
fn a_candidate_that_submits_to_another_queue_is_an_error() -> falx::Result<()> {
    without_cache();
    let (queue, data) = (Queue::on(&Device::reference())?, Buffer::new(2));
    let tuner = Tuner::new("astray", &[1, 0]);
    let error = tuner.fastest(&queue, |q, &units| work(if units == 0 { &queue } else { q }, units, &data)).unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("0 submitted nothing"), "{error}");
    assert_eq!(tuner.remembered(queue.device()), None);
    Ok(())
}

#[test]
fn a_recording_gets_a_remembered_winner_and_cannot_time() -> falx::Result<()> {
    without_cache();
    let (queue, data) = (Queue::on(&Device::reference())?, Buffer::new(2));
    let (tuner, run) = (Tuner::new("recorded", &[1000, 0]), |q: &Queue, &units: &u32| work(q, units, &data));
    let record = || queue.record(|q| run(q, tuner.fastest(q, run)?).map(drop));
    assert_eq!((record().unwrap_err().kind(), runs(&data)), (ErrorKind::Invalid, 0));

    tuner.fastest(&queue, run)?;
    queue.fill(&data, 0)?;
    queue.replay(&record()?)?;
    assert_eq!(data.to_vec()?, [1, 0]);
    Ok(())
}

#[test]
#[ignore = "a program for another test to run"]
fn program() -> falx::Result<()> {
    let Ok(list) = std::env::var("CANDIDATES") else { return Ok(()) };
    let list: Vec<u32> = list.split(' ').map(|units| units.parse().unwrap()).collect();
    let (queue, data) = (Queue::on(&Device::reference())?, Buffer::new(2));
    let winner = Tuner::new("program", &list).fastest(&queue, |q, &units| work(q, units, &data))?;
    println!("<{winner} {}>", if runs(&data) > 0 { "timed" } else { "remembered" });
    Ok(())
}

fn run_program(cache: impl AsRef<Path>, candidates: &str) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["program", "--exact", "--ignored", "--nocapture"]).env("CANDIDATES", candidates);
    let output = command.env("FALX_CACHE", cache.as_ref()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().split(['<', '>']).nth(1).unwrap().into()
}

#[test]
fn a_later_process_finds_the_winner_unless_the_list_or_the_entry_has_changed() {
    let home = tempfile::tempdir().unwrap();
    let cache = &home.path().join("cache");
    let racers = std::thread::scope(|s| [(); 3].map(|()| s.spawn(|| run_program(cache, "1000 0"))).map(|it| it.join()));
    assert!(racers.into_iter().all(|output| output.unwrap().starts_with("0 ")));
    let outputs = ["1000 0", "0 1000", "0 1000"].map(|list| run_program(cache, list));
    assert_eq!(outputs, ["0 remembered", "0 timed", "0 remembered"]);
    assert_eq!([(); 2].map(|()| run_program("off", "1000 0")), ["0 timed"; 2]);

    cache.read_dir().unwrap().for_each(|entry| std::fs::write(entry.unwrap().path(), [0; 40]).unwrap());
    assert_eq!([(); 2].map(|()| run_program(cache, "1000 0")), ["0 timed", "0 remembered"]);
}
