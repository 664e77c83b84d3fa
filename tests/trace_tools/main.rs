//! `FALX_TRACE`. Each test runs a program in a child process, which is this binary again, and reads its output.
#![cfg(feature = "reference")]

mod programs;

mod formats;
mod robustness;

use std::path::PathBuf;
use std::process::Command;

/// One run of a program, in a folder of its own.
struct Run {
    succeeded: bool,
    stdout: String,
    stderr: String,
    folder: PathBuf,
}

impl Run {
    fn new(program: &str, device: &str, trace: &str) -> Self {
        let test = std::thread::current().name().unwrap().replace("::", "-");
        let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([&format!("programs::{program}"), "--exact", "--ignored", "--nocapture"]).current_dir(&folder);
        let output = command.env("FALX_DEVICE", device).env("FALX_TRACE", trace).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.code().is_some() && stdout.contains("running 1 test"), "{}: {stderr}", output.status);
        Self { succeeded: output.status.success(), stdout, stderr, folder }
    }

    #[track_caller]
    fn successful(program: &str, device: &str, trace: &str) -> Self {
        let run = Self::new(program, device, trace);
        assert!(run.succeeded, "on {device}: {}{}", run.stdout, run.stderr);
        run
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.folder.join(file)).unwrap()
    }

    fn events(&self, file: &str) -> Vec<serde_json::Value> {
        serde_json::from_str::<serde_json::Value>(&self.read(file)).unwrap()["traceEvents"].as_array().unwrap().clone()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            std::fs::remove_dir_all(&self.folder).unwrap();
        }
    }
}

/// Returns the selector and the description of each device that is present.
fn every_selector() -> Vec<(String, falx::DeviceInfo)> {
    let select = |info: &falx::DeviceInfo| (format!("{}:{}", info.backend, info.name), info.clone());
    falx_test_harness::every_device().iter().map(|device| select(device.info())).collect()
}
