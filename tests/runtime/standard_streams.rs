//! Waits end, and output keeps its order, while the program holds the locks on standard output and standard error.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use falx::prelude::*;
use falx_test_harness::{every_device, on_every_device};
use pollster::block_on;

use crate::fixtures::eventually;
use crate::process::{is_child, run_child};

#[kernel]
fn say(number: i32, data: &mut [i32]) {
    println!("<kernel {number}>");
    data[0] = number;
}

/// Ends the process if the test hangs. A panic could not report it, since the streams are locked.
fn abort_on_hang() {
    thread::spawn(|| {
        thread::sleep(Duration::from_secs(120));
        std::process::abort();
    });
}

/// Launches a kernel that prints each number from 0 to 4, and waits for each in another way.
fn print_and_wait(queue: &Queue, mut after_wait: impl FnMut(i32)) -> falx::Result<()> {
    let data: Buffer<i32> = Buffer::new(1);
    let launch = |number: i32| queue.single_task(say(number, &data));
    launch(0)?.wait().map(|()| after_wait(0))?;
    launch(1).and_then(|_| queue.wait()).map(|()| after_wait(1))?;
    launch(2).and_then(|_| data.host_read()).map(|guard| after_wait(guard[0]))?;
    block_on(launch(3)?).map(|()| after_wait(3))?;
    let mut borrowed: [i32; 1] = [0];
    falx::scope(|s| queue.single_task(say(4, s.buffer(&mut borrowed)))).map(|_| after_wait(borrowed[0]))
}

/// What `print_and_wait` prints on all devices, with a line of the host's after each wait.
fn alternating_lines() -> String {
    let lines: String = (0..5).map(|number| format!("<kernel {number}>\n<host {number}>\n")).collect();
    lines.repeat(every_device().len())
}

#[test]
fn a_wait_for_a_kernel_that_prints_ends_while_the_thread_has_locked_standard_output() {
    if is_child() {
        abort_on_hang();
        let _locked = io::stdout().lock();
        return on_every_device(|queue| print_and_wait(queue, |number| println!("<host {number}>")));
    }
    let printed: String = run_child(&[]);
    assert!(printed.contains(&alternating_lines()), "{printed}");
}

#[test]
fn a_wait_for_a_kernel_that_prints_ends_while_another_thread_has_locked_standard_output() {
    if is_child() {
        abort_on_hang();
        let _locked = io::stdout().lock();
        return thread::spawn(|| on_every_device(|queue| print_and_wait(queue, |_| {}))).join().unwrap();
    }
    let (printed, lines): (String, String) = (run_child(&[]), (0..5).map(|n| format!("<kernel {n}>\n")).collect());
    assert!(printed.contains(&lines.repeat(every_device().len())), "{printed}");
}

#[test]
fn a_kernels_output_follows_an_unfinished_line_of_the_hosts() {
    if is_child() {
        return on_every_device(|queue| {
            print!("<host>");
            queue.single_task(say(1, &Buffer::new(1)))?.wait()
        });
    }
    let printed: String = run_child(&[]);
    assert!(printed.contains(&"<host><kernel 1>\n".repeat(every_device().len())), "{printed}");
}

#[test]
fn a_wait_ends_while_standard_error_is_locked_against_the_logger_and_the_call_log() {
    static LOGGED: AtomicUsize = AtomicUsize::new(0);

    struct ToStandardError;

    impl log::Log for ToStandardError {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            writeln!(io::stderr(), "{}", record.args()).unwrap();
            LOGGED.fetch_add(usize::from(record.args().to_string().contains("ignored")), SeqCst);
        }

        fn flush(&self) {}
    }

    if !is_child() {
        return assert!(run_child(&[("FALX_TRACE", "calls")]).contains("1 passed"));
    }
    abort_on_hang();
    log::set_logger(&ToStandardError).unwrap();
    log::set_max_level(log::LevelFilter::Error);
    let locked = io::stderr().lock();
    on_every_device(|queue| {
        let (data, dropped): (Buffer<i32>, Queue) = (Buffer::new(1), Queue::on(queue.device())?);
        let guard = data.host_write()?;
        dropped.try_host_task((data.read_only(),), |_| Err(falx::Error::other("ignored")))?;
        let fill = queue.fill(&data, 1)?;
        drop((dropped, guard));
        block_on(fill)
    });
    drop(locked);
    eventually(|| LOGGED.load(SeqCst) == every_device().len());
}
