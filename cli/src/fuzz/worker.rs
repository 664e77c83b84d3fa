//! The child process, which reads the name of a case from each line of its input, and answers with a line.

use std::io::{self, Write};
use std::sync::mpsc;

use falx::Device;
use falx_testing::Case;
use serde_json::{Value, json};

/// This prefix tells an answer from a driver's output. JSON follows: null if the case passed, and else an object
/// whose `skipped` or `mismatch` says why it did not.
pub const ANSWER: &str = "falx-fuzz-answer ";

pub fn serve(device: &Device) -> anyhow::Result<()> {
    // The input closes when the parent exits. A thread watches for that, so that a child hung in a driver exits too.
    let (sender, names) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).for_each(|name| drop(sender.send(name)));
        std::process::exit(0)
    });
    answer(&Value::Null)?;
    for name in names {
        answer(&match name.parse::<Case>()?.check_or_skip(device) {
            Ok(None) => Value::Null,
            Ok(Some(reason)) => json!({ "skipped": reason }),
            Err(mismatch) => json!({ "mismatch": mismatch.to_string() }),
        })?;
    }
    Ok(())
}

fn answer(value: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "\n{ANSWER}{value}")
}
