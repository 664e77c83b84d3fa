//! Runs a test as the ranks of an MPI job, on loopback.

use std::process::Command;

const PASSED: &str = "this rank has passed";

/// Runs `test` on every rank of a job of each size. A job that hangs is ended, and fails.
pub fn on_ranks(sizes: &[usize], test: impl FnOnce()) {
    if std::env::var_os("FALX_TEST_IS_RANK").is_some() {
        test();
        return println!("{PASSED}");
    }
    let name = std::thread::current().name().expect("a test's thread has its name").to_owned();
    for &size in sizes {
        let output = Command::new("mpirun")
            .args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", "120"])
            .args(["--mca", "pml", "ob1", "--mca", "btl", "self,tcp"])
            .args(["--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"])
            .args(["--host", "localhost", "-n", &size.to_string()])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", &name, "--nocapture"])
            .env("FALX_TEST_IS_RANK", "1")
            .output()
            .expect("these tests need Open MPI's `mpirun`, which scripts/test installs");
        let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && text.matches(PASSED).count() == size, "on {size} ranks:\n{text}");
    }
}
