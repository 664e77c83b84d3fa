//! Kernels that are built ahead of time, or kept on disk from one process to the next.
#![cfg(feature = "reference")]

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use falx::prelude::*;
use falx::trace::hal::Code;
use falx::trace::{Arguments, FunctionId, Site, Tracer};

#[kernel]
fn set(it: Item, value: u32, out: &mut [u32]) {
    out[it.index()] = value;
}

/// Records whether each later build on the queue's device starts from a module or from a cached binary.
fn builds(queue: &Queue) -> falx::Result<(Tracer, Arc<Mutex<Vec<&'static str>>>)> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let tracer = Tracer::new(queue.device(), move |call| {
        if let (Site::Enter, Arguments::Build(build)) = (call.site(), call.arguments()) {
            log.lock().unwrap().push(if matches!(build.code, Code::Binary(_)) { "binary" } else { "module" });
        }
    });
    tracer.set_tracing_point(FunctionId::Build, true);
    tracer.enable().map(|()| (tracer, seen))
}

#[test]
fn a_kernel_that_was_prepared_has_not_run_and_needs_no_build() {
    falx_test_harness::on_every_device(|queue| {
        let ((_tracer, seen), out) = (builds(queue)?, Buffer::new(64));
        queue.prepare(64, &set(1, &out))?;
        assert_eq!((seen.lock().unwrap().len(), out.to_vec()?), (1, vec![0; 64]));
        queue.parallel_for(64, set(2, &out))?;
        assert_eq!((out.to_vec()?, seen.lock().unwrap().len()), (vec![2; 64], 1));
        Ok(())
    });
}

/// Changing the specialised value imitates an edit to the kernel that keeps its name and its source lines.
#[test]
#[ignore = "a program for another test to run"]
fn program() -> falx::Result<()> {
    let Ok(value) = std::env::var("VALUE").map(|it| it.parse().unwrap()) else { return Ok(()) };
    let (queue, out) = (Queue::new()?, Buffer::new(64));
    let (_tracer, seen) = builds(&queue)?;
    queue.parallel_for(64, set(falx::specialize(value), &out))?;
    assert_eq!(out.to_vec()?, [value; 64]);
    println!("built from <{}>", seen.lock().unwrap().join(" "));
    Ok(())
}

fn run(device: &str, cache: impl AsRef<Path>, value: u32) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["program", "--exact", "--ignored", "--nocapture"]).env("VALUE", value.to_string());
    let output = command.env("FALX_DEVICE", device).env("FALX_CACHE", cache.as_ref()).output().unwrap();
    assert!(output.status.success(), "on {device}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().split(['<', '>']).nth(1).unwrap().into()
}

#[test]
fn a_second_process_builds_from_the_cache_unless_the_kernel_or_the_entry_has_changed() {
    let has_a_driver = |device: &&falx::Device| ["opencl", "cuda", "vulkan"].contains(&&*device.info().backend);
    for device in falx_test_harness::every_device().iter().filter(has_a_driver) {
        let (device, home) =
            (&format!("{}:{}", device.info().backend, device.info().name), tempfile::tempdir().unwrap());
        let cache = &home.path().join("cache");
        assert_eq!([1, 1, 2, 1].map(|value| run(device, cache, value)), ["module", "binary", "module", "binary"]);
        assert_eq!(run(device, "off", 1), "module");

        let entries: Vec<_> = cache.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        entries.iter().for_each(|entry| std::fs::write(entry, [0xff; 100]).unwrap());
        assert_eq!([1, 1].map(|value| run(device, cache, value)), ["module", "binary"]);
        assert_eq!(run(device, entries[0].join("a file is no folder"), 1), "module");
    }
}

#[test]
fn an_unlimited_value_is_compiled_in_when_others_no_longer_are() -> falx::Result<()> {
    let (queue, out) = (Queue::on(&Device::reference())?, Buffer::new(1));
    (0..65).try_for_each(|value| queue.prepare(1, &set(falx::specialize(value), &out)))?;
    let (_tracer, seen) = builds(&queue)?;
    queue.parallel_for(1, set(falx::specialize(70), &out))?;
    assert_eq!((out.to_vec()?, seen.lock().unwrap().len()), (vec![70], 0));
    queue.parallel_for(1, set(falx::specialize(70).unlimited(), &out))?;
    assert_eq!((out.to_vec()?, seen.lock().unwrap().len()), (vec![70], 1));
    Ok(())
}
