//! Gives a test a process to itself, for settings that a process can make only once.

use std::process::Command;

const MARK: &str = "IS_ALONE";

/// Runs the calling test again in a child process with these environment variables. The child runs `body` and gets
/// `None`. The parent gets the child's standard error.
#[track_caller]
pub fn alone(variables: &[(&str, &str)], body: impl FnOnce() -> falx::Result<()>) -> Option<String> {
    if std::env::var_os(MARK).is_some() {
        body().unwrap();
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(MARK, "1");
    let output = command.env_remove("FALX_DEVICE").envs(variables.iter().copied()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success() && stdout.contains("1 passed"), "{}: {stdout}{stderr}", output.status);
    Some(stderr)
}
