//! `println!`. Its text goes to the process's own output, so each test runs itself again in a child.

use std::process::Command;

use falx::prelude::*;
use falx_language_tests::{Colour, Vector};
use falx_test_harness::{every_device, on_every_device};

const NAME: &str = "a constant";

/// Runs `body` in a child process, and returns what it printed on each device.
fn output(test: &str, body: impl Fn(&Queue) -> falx::Result<()>) -> Vec<String> {
    if std::env::var_os("FALX_TEST_CHILD").is_some() {
        on_every_device(|queue| {
            print!("<<<");
            body(queue).and_then(|()| queue.wait()).unwrap_or_else(|error| println!("{:?}", error.kind()));
            println!(">>>");
            Ok(())
        });
        return Vec::new();
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let child = child
        .args(["--exact", &format!("printing::{test}"), "--nocapture"])
        .env("FALX_TEST_CHILD", "1")
        .output()
        .unwrap();
    let text = String::from_utf8(child.stdout).unwrap();
    let parts: Vec<String> = text.split("<<<").skip(1).map(|part| part.split(">>>").next().unwrap().into()).collect();
    assert!(
        child.status.success() && parts.len() == every_device().len(),
        "{text}{}",
        String::from_utf8_lossy(&child.stderr)
    );
    parts
}

#[kernel]
fn formats(width: usize, data: &[f32]) {
    let (x, small) = (&data[0], -3i8);
    println!("{x} {small:+} {:08.3} {0:e} {{}} {NAME} {}", data[1], "text");
    print!("{:?} {value:#x} [{x:>width$}]", (true, Some(Colour::Blue), None::<u8>), value = u64::MAX - width as u64);
    println!();
    println!("{:?} {:?}", [small; 3], Vector::new(1.5f64, data[0].into()));
    assert!(width == 0);
    println!("never");
}

#[test]
fn text_is_formatted_as_on_the_host_up_to_a_fault() {
    let expected = "0.1 -3 0012.500 1.25e1 {} a constant text\n(true, Some(Blue), None) 0xfffffffffffffffa [  0.1]\n\
                    [-3, -3, -3] Vector { x: 1.5, y: 0.10000000149011612 }\nFault\n";
    let body = |queue: &Queue| queue.single_task(formats(5, &Buffer::from(vec![0.1, 12.5]))).map(drop);
    output("text_is_formatted_as_on_the_host_up_to_a_fault", body).iter().for_each(|text| assert_eq!(text, expected));
}

#[kernel]
fn announce(step: u32, count: &mut [u32]) {
    count[0] += step;
    println!("{step} {}", count[0]);
}

#[test]
fn a_graph_prints_at_each_replay_in_the_order_of_its_commands() {
    let body = |queue: &Queue| {
        let count = Buffer::new(1);
        let graph = queue.record(|q| (1..3).try_for_each(|step| q.single_task(announce(step, &count)).map(drop)))?;
        (0..2).try_for_each(|_| queue.replay(&graph)?.wait())
    };
    for text in output("a_graph_prints_at_each_replay_in_the_order_of_its_commands", body) {
        assert_eq!(text, "1 1\n2 3\n1 4\n2 6\n");
    }
}

#[kernel]
fn chatter(it: Item) {
    println!("{} {}", it.index(), it.index() * 2);
}

#[test]
fn lines_stay_whole_and_too_many_are_cut() {
    let body =
        |queue: &Queue| [100, 50_000].into_iter().try_for_each(|count| queue.parallel_for(count, chatter())?.wait());
    for text in output("lines_stay_whole_and_too_many_are_cut", body) {
        let lines: Vec<&str> = text.lines().collect();
        let (last, lines) = lines.split_last().unwrap();
        let mut indices: Vec<usize> =
            lines.iter().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect();
        assert!(lines.iter().zip(&indices).all(|(line, k)| *line == format!("{k} {}", k * 2)));
        indices[..100].sort();
        assert_eq!(indices[..100], Vec::from_iter(0..100));
        assert_eq!((lines.len() - 100, *last), ((1 << 20) / 24, "[the output of kernel `chatter` was cut at 1 MiB]"));
    }
}
