//! The child's side: it reads the name of a case from each line of its input, and answers with a line.

use std::io::{self, Write};
use std::sync::mpsc;

use falx::Device;
use falx_testing::Case;

/// Comes before each answer, since drivers print too. JSON follows: null, or what went wrong.
pub const ANSWER: &str = "falx-fuzz-answer ";

pub fn serve(device: &Device) -> anyhow::Result<()> {
    // The input closes when the parent goes, and a child that has hung in a driver must go too.
    let (sender, names) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).for_each(|name| drop(sender.send(name)));
        std::process::exit(0)
    });
    answer(None)?;
    for name in names {
        answer(name.parse::<Case>()?.check(device).err().map(|mismatch| mismatch.to_string()))?;
    }
    Ok(())
}

fn answer(mismatch: Option<String>) -> io::Result<()> {
    writeln!(io::stdout(), "\n{ANSWER}{}", serde_json::Value::from(mismatch))
}
