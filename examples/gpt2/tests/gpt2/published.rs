//! The published models, against the tokens that `greedy_tokens.py` got from Hugging Face's `transformers`.

use std::path::{Path, PathBuf};

use falx::Queue;
use falx_gpt2::Precision;
use half::f16;
use serde::Deserialize;

use crate::tiny::load;

#[derive(Deserialize)]
struct Record {
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    model: String,
    prompt: String,
    prompt_tokens: Vec<u32>,
    tokens: Vec<u32>,
    #[cfg(feature = "cli")]
    text: String,
}

fn cases(model: &str) -> Vec<Case> {
    let Record { mut cases } = serde_json::from_str(include_str!("../greedy_tokens.json")).unwrap();
    cases.retain(|case| case.model == model);
    assert!(!cases.is_empty());
    cases
}

/// The model's folder under `GPT2_MODELS` if that is set, and else in the hub's cache.
fn folder(name: &str) -> PathBuf {
    let root = std::env::var_os("GPT2_MODELS");
    #[cfg(feature = "hub")]
    if root.is_none() {
        let (owner, model) = hf_hub::split_id(name);
        let repository = hf_hub::HFClientSync::new().unwrap().model(owner, model);
        let files = ["config.json", "tokenizer.json", "model.safetensors"];
        let [config, ..] = files.map(|file| repository.download_file().filename(file).send().unwrap());
        return config.parent().unwrap().to_owned();
    }
    Path::new(&root.expect("set GPT2_MODELS, or turn on the feature `hub`")).join(name)
}

/// Runs on the device that `FALX_DEVICE` names.
fn check_tokens<T: Precision>(name: &str) {
    let mut model = load::<T>(&Queue::new().unwrap(), &folder(name)).unwrap();
    for Case { prompt, prompt_tokens, tokens, .. } in cases(name) {
        let generated: Vec<_> = model.generate(&prompt_tokens).take(tokens.len()).map(Result::unwrap).collect();
        assert_eq!(generated, tokens, "after {prompt:?}");
    }
}

#[test]
#[ignore = "downloads 550 MB"]
fn gpt2_gives_the_tokens_of_transformers() {
    check_tokens::<f32>("openai-community/gpt2");
    check_tokens::<f16>("openai-community/gpt2");
}

#[test]
#[cfg(feature = "cli")]
#[ignore = "downloads 550 MB"]
fn gpt2_gives_the_text_of_transformers_where_tokens_split_characters() {
    let name = "openai-community/gpt2";
    let Case { prompt, tokens, text, .. } = cases(name).into_iter().find(|case| !case.text.is_ascii()).unwrap();
    let arguments = [&prompt, "--tokens", &tokens.len().to_string()];
    assert_eq!(crate::command::succeeds(&mut crate::command::on_folder(&folder(name), &arguments)).0, text + "\n");
}

#[test]
#[ignore = "downloads 350 MB"]
fn the_distilled_model_gives_the_tokens_of_transformers() {
    check_tokens::<f32>("distilbert/distilgpt2");
}
