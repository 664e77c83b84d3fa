//! The `falx` command.

mod devices;
mod trace;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use falx_cli::fuzz;

/// Tools for Falx: data-parallel Rust on any device.
#[derive(Parser)]
#[command(name = "falx", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List each device with its limits and capabilities, and each backend that failed to load.
    Devices(devices::Options),
    /// Run random kernels and programs on each device against the reference device.
    ///
    /// Exits with 1 if it finds a difference, a crash or a hang, and with 2 if it cannot run.
    Fuzz(fuzz::Options),
    /// Run any Falx program with tracing tools on, and exit as it does.
    Trace(trace::Options),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Devices(options) => devices::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Fuzz(options) => fuzz::run(&options, falx::Device::find),
        Command::Trace(options) => trace::run(&options),
    };
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("falx: {error:#}");
        }
        ExitCode::from(2)
    })
}
