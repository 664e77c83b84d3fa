//! Continues a text with GPT-2, on any Falx device.

mod bench;
mod complete;
#[cfg(feature = "hub")]
mod hub;
mod output;
mod source;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use falx::{Device, Queue};
use half::f16;

/// Continues a text with GPT-2. The text goes to standard output, and progress to standard error.
#[derive(Parser)]
#[command(name = "gpt2")]
struct Arguments {
    /// The text to continue, or - to read it from standard input
    #[arg(required_unless_present = "bench")]
    prompt: Option<String>,
    /// A folder, or the name of a model on the Hugging Face hub
    #[arg(short, long, default_value = "openai-community/gpt2")]
    model: String,
    /// The folder or model to take tokenizer.json from, for a model that was saved without one
    #[arg(long, value_name = "MODEL")]
    tokenizer: Option<String>,
    /// The most tokens to add
    #[arg(short = 'n', long, default_value_t = 64)]
    tokens: usize,
    /// 0 always takes the likeliest token. Try 0.7 for a livelier text
    #[arg(short, long, default_value_t = 0.0, allow_negative_numbers = true)]
    temperature: f32,
    /// Selects the random choices at a temperature above 0
    #[arg(short, long, default_value_t = 0)]
    seed: u64,
    /// The type of the model's matrices
    #[arg(short, long, value_enum, default_value_t = FloatType::F32)]
    precision: FloatType,
    /// Such as cuda, opencl:intel or cpu [default: FALX_DEVICE, or else the best device]
    #[arg(short, long)]
    device: Option<String>,
    /// Show neither progress nor speed
    #[arg(short, long)]
    quiet: bool,
    /// Time the smallest GPT-2 with random weights, on a prompt of this length [default: 128]
    #[arg(long, value_name = "TOKENS", num_args = 0..=1, default_missing_value = "128")]
    #[arg(conflicts_with_all = ["prompt", "model", "tokenizer", "tokens", "temperature", "seed"])]
    bench: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FloatType {
    F32,
    F16,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` closes the pipe once it has all that it wants.
        Err(error) if error.is::<output::Closed>() => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let queue = match &arguments.device {
        Some(selector) => Queue::on(&Device::find(selector)?)?,
        None => Queue::new()?,
    };
    match (arguments.bench, arguments.precision) {
        (Some(prompt_length), FloatType::F32) => bench::run::<f32>(&queue, prompt_length, "f32"),
        (Some(prompt_length), FloatType::F16) => bench::run::<f16>(&queue, prompt_length, "f16"),
        (None, FloatType::F32) => complete::run::<f32>(&queue, arguments),
        (None, FloatType::F16) => complete::run::<f16>(&queue, arguments),
    }
}
