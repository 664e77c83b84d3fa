//! A process that exits while a driver is busy.

use std::process::Command;
use std::time::Duration;

use falx::prelude::*;

const DELAY: &str = "FALX_TEST_EXIT_DELAY";

#[kernel]
fn churn(it: Item, data: &mut [u32]) {
    for turn in 0..data[it.index()] + 5 {
        data[it.index()] = data[it.index()].rotate_left(turn) ^ (data[it.index()] as f32).sin().exp().to_bits();
    }
}

#[test]
fn an_exit_during_a_first_launch_or_a_transfer_is_no_crash() -> falx::Result<()> {
    if let Ok(delay) = std::env::var(DELAY) {
        let queue = Queue::on(&falx::Device::find("vulkan")?)?;
        for len in [64, 1 << 20, 1 << 20] {
            queue.parallel_for(len, churn(&Buffer::from(vec![0u32; len])))?;
        }
        std::thread::sleep(Duration::from_millis(delay.parse().unwrap()));
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    for delay in ["0", "3", "5", "8"].into_iter().filter(|_| !crate::devices().is_empty()) {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.env("MESA_SHADER_CACHE_DISABLE", "true");
        let output =
            child.args([&test, "--exact"]).env(DELAY, delay).env("FALX_VULKAN_MEMORY", "staged").output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    Ok(())
}
