//! Loads a model, and prints the prompt and its continuation.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use falx::Queue;
use falx_gpt2::{Checkpoint, Config, Model, Precision, Sampling};
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

use crate::Arguments;
use crate::output::{print, progress_bar};
use crate::source::Source;

pub fn run<T: Precision>(queue: &Queue, arguments: &Arguments) -> Result<()> {
    let sampling = Sampling::new(arguments.temperature, arguments.seed)?;
    let text = match arguments.prompt.as_deref().unwrap_or_default() {
        "-" => io::read_to_string(io::stdin()).context("cannot read the prompt from standard input")?,
        text => text.to_owned(),
    };
    ensure!(!text.is_empty(), "the prompt is empty; give some text, or \"<|endoftext|>\" to start from nothing");

    // The small files come first, so that a bad prompt is refused before the weights are downloaded.
    let source = Source::new(&arguments.model, arguments.quiet)?;
    let config = Config::read(&source.file("config.json")?)?;
    let tokenizer = match &arguments.tokenizer {
        Some(name) => read_tokenizer(&Source::new(name, arguments.quiet)?)?,
        None => read_tokenizer(&source)?,
    };
    let prompt = encode(&tokenizer, &text)?;
    config.check_prompt(&prompt)?;

    let checkpoint = Checkpoint::open(&source.weights()?)?;
    let bar = progress_bar("{wide_msg}", arguments.quiet)?;
    bar.set_length(config.layers as u64);
    bar.set_message(format!("Loading onto {}", queue.device()));
    let mut model = Model::<T>::load(queue, config, &checkpoint, || bar.inc(1))?;
    drop(checkpoint);
    model.set_sampling(sampling)?;

    bar.set_message("Reading the prompt");
    let context = model.config().context;
    let mut tokens = model.generate(&prompt).take(arguments.tokens).peekable();
    tokens.peek();
    bar.finish_and_clear();

    print(&text)?;
    // A token may hold part of a character. The stream keeps such bytes until the character is whole.
    let mut stream = tokenizer.decode_stream(Vec::new(), DecodeOptions::keep_specials());
    let mut arrivals = Vec::new();
    for token in tokens {
        arrivals.push(Instant::now());
        if let Some(piece) = stream.step(&[token?]).map_err(Error::from_boxed)? {
            print(&piece)?;
        }
    }
    print("\n")?;

    if !arguments.quiet {
        let ending = match arrivals.len() {
            count if count == arguments.tokens => "",
            count if prompt.len() + count > context => "; the context is full",
            _ => "; the text has ended",
        };
        let _ = writeln!(io::stderr(), "{} tokens on {}{}{ending}", arrivals.len(), queue.device(), speed(&arrivals));
    }
    Ok(())
}

fn read_tokenizer(source: &Source) -> Result<Tokenizer> {
    let advice = "try --tokenizer openai-community/gpt2";
    let path = source.find("tokenizer.json")?.with_context(|| format!("{source} has no tokenizer.json; {advice}"))?;
    tokenizers::from_file(&path).map_err(Error::from_boxed).with_context(|| format!("cannot read {}", path.display()))
}

fn encode(tokenizer: &Tokenizer, text: &str) -> Result<Vec<u32>> {
    // A tokenizer that was saved during training may be set to pad or cut its input.
    let options = EncodeOptions::default().without_padding().without_truncation();
    let encodings = tokenizer.encode(text, &options).wait().map_err(Error::from_boxed)?;
    Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
}

/// The rate from the second token on. The first two wait for the driver to compile their kernels.
fn speed(arrivals: &[Instant]) -> String {
    match arrivals {
        [_, second, .., last] => {
            format!(", {:.1} a second", (arrivals.len() - 2) as f64 / (*last - *second).as_secs_f64())
        }
        _ => String::new(),
    }
}
