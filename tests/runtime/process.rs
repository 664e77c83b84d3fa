//! The process's environment, exit and pool of threads. Each test runs a part of itself in a child process.

use std::process::Command;

use falx::prelude::*;
use falx_test_harness::{every_device, on_every_device};

use crate::fixtures::Gate;
use crate::kernels::*;
use crate::probe::{Call, Probe};

const CHILD: &str = "FALX_TEST_CHILD";

pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs the calling test again in a child process, which must succeed, and gives what it printed.
pub fn run_child(environment: &[(&str, &str)]) -> String {
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([&test, "--exact", "--nocapture"]).env(CHILD, "1").env_remove("FALX_DEVICE");
    let output = command.envs(environment.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn falx_device_chooses_the_default_device() {
    if is_child() {
        return println!(
            "{:?}",
            Queue::new().map(|queue| queue.device().to_string()).map_err(|error| error.to_string())
        );
    }
    let best = falx::Device::all().into_iter().next().unwrap_or_else(falx::Device::reference);
    assert!(run_child(&[]).contains(&format!("Ok(\"{best}\")")));
    assert!(run_child(&[("FALX_DEVICE", "reference")]).contains("(reference)\")"));
    let unknown = run_child(&[("FALX_DEVICE", "abacus")]);
    assert!(unknown.contains("FALX_DEVICE: no device matches `abacus`") && unknown.contains(&best.info().name));
}

#[test]
#[cfg(feature = "cpu")]
fn a_bad_thread_count_is_an_error_and_not_a_change_of_device() {
    if is_child() {
        return println!("{}\n{}", Queue::new().unwrap_err(), falx::Device::find("cpu").unwrap_err());
    }
    assert_eq!(run_child(&[("FALX_CPU_THREADS", "-1")]).matches("FALX_CPU_THREADS is `-1`").count(), 2);
}

#[test]
#[cfg(all(feature = "cpu", target_os = "linux"))]
fn the_cpu_device_loads_no_driver() {
    if is_child() {
        let data = Buffer::<i32>::new(3);
        Queue::new().unwrap().parallel_for(3, iota(&data)).unwrap();
        return println!("{:?} {}", data.to_vec(), std::fs::read_to_string("/proc/self/maps").unwrap());
    }
    let printed = run_child(&[("FALX_DEVICE", "cpu")]);
    assert!(printed.contains("Ok([0, 1, 2])"));
    assert!(["libOpenCL", "libcuda", "libvulkan"].iter().all(|library| !printed.contains(library)));
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_driver_the_default_is_a_built_in_device() {
    if is_child() {
        let data = Buffer::<i32>::new(3);
        let queue = Queue::new().unwrap();
        queue.parallel_for(3, iota(&data)).unwrap();
        return println!("{:?} on {}", data.to_vec(), queue.device().info().backend);
    }
    let no_drivers = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
    let printed = run_child(&[("OCL_ICD_VENDORS", no_drivers), ("OCL_ICD_FILENAMES", "")]);
    assert!(printed.contains("Ok([0, 1, 2]) on") && !printed.contains("on opencl"), "{printed}");
}

#[test]
fn rule_14_work_that_is_pending_at_exit_is_abandoned_without_a_crash() {
    if is_child() {
        for device in every_device() {
            let (queue, data) = (Queue::on(&device).unwrap(), Buffer::<i32>::new(1 << 20));
            queue.parallel_for(1, add(1, &data)).unwrap().wait().unwrap();
            for _ in 0..400 {
                queue.parallel_for(1 << 20, add(1, &data)).unwrap();
            }
            queue.host_task((), |()| std::thread::sleep(std::time::Duration::MAX)).unwrap();
            for _ in 0..400 {
                queue.host_task((data.read_write(),), |(data,)| data[0] += 1).unwrap();
                queue.parallel_for(1 << 20, add(1, &data)).unwrap();
            }
        }
        return println!("submitted");
    }
    for _ in 0..3 {
        assert!(run_child(&[]).contains("submitted"));
    }
}

#[test]
fn rule_19_the_oldest_host_task_gets_a_thread_when_the_pool_is_full() {
    if !is_child() {
        return assert!(run_child(&[]).contains("1 passed"));
    }
    on_every_device(|queue| {
        let (data, gate, (arrived, arrivals)) = (Buffer::<i32>::new(1), Gate::default(), std::sync::mpsc::channel());
        let (guard, opener) = (data.host_write()?, gate.clone());
        queue.host_task((data.read_only(),), move |_| opener.open())?;
        for _ in 0..600 {
            let (gate, arrived) = (gate.clone(), arrived.clone());
            queue.host_task((), move |()| {
                arrived.send(()).unwrap();
                gate.pass();
            })?;
        }
        assert_eq!(arrivals.iter().take(512).count(), 512);
        assert!(arrivals.recv_timeout(std::time::Duration::from_millis(20)).is_err(), "the pool has a limit");
        drop(guard);
        queue.wait()
    });
}

#[test]
#[cfg(all(feature = "cpu", target_arch = "x86_64"))]
fn an_instruction_set_that_the_host_lacks_is_an_error_and_not_a_change_of_device() {
    if is_child() {
        return println!("{:?}", Queue::new().map(|queue| queue.device().to_string()));
    }
    let printed = run_child(&[("FALX_CPU_ISA", "portable")]);
    assert!(printed.contains("cannot compile `portable` code"), "{printed}");
}

#[test]
fn a_backend_that_panics_ends_the_process_instead_of_hanging_it() {
    if is_child() {
        let probe = Probe::new(Device::reference().to_hal());
        let queue = Queue::on(&falx::__private::device_from_hal(probe.clone())).unwrap();
        probe.set_hook(|call, _| if call == Call::Fill { panic!("a backend's bug") } else { Ok(()) });
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| queue.fill(&Buffer::new(4), 1)?.wait()));
        return;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(CHILD, "1");
    let output = command.output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("a backend has panicked"));
}
