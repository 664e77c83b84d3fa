//! The forms in which people save a model, and files that are wrong.

use falx_gpt2::Checkpoint;
use safetensors::Dtype;
use serde_json::json;

use crate::model::check;
use crate::tiny::{Tiny, cpu, load, refusal};

#[test]
fn each_type_and_each_naming_gives_the_same_model() {
    let tiny = Tiny::random(1, json!({}));
    let renamed = |rename: fn(&str) -> String| Tiny {
        tensors: tiny.tensors.iter().map(|(name, tensor)| (rename(name), tensor.clone())).collect(),
        ..tiny.clone()
    };
    let prefixed = renamed(|name| format!("transformer.{name}"));
    let only_output = renamed(|name| format!("transformer.{name}").replace("transformer.wte", "lm_head"));
    let mut with_mask = tiny.clone();
    with_mask.tensors.insert("h.0.attn.bias".into(), (vec![1, 1, 12, 12], vec![1.0; 144]));
    for (saved, dtype) in [(with_mask, Dtype::F32), (prefixed, Dtype::F16), (only_output, Dtype::BF16)] {
        check(&mut load::<f32>(&cpu(), saved.save(dtype).path()).unwrap(), &tiny, &[1, 1]);
    }
}

#[test]
fn a_wrong_tensor_is_named() {
    let mut tiny = Tiny::random(1, json!({}));
    let message = refusal(load::<f32>(&cpu(), tiny.save(Dtype::I32).path()));
    assert!(message.starts_with("tensor `wte.weight` in") && message.contains("holds I32"), "{message}");

    tiny.tensors.get_mut("h.1.mlp.c_fc.weight").unwrap().0.reverse();
    let message = refusal(tiny.load::<f32>(&cpu()));
    assert!(message.starts_with("tensor `h.1.mlp.c_fc.weight` in"), "{message}");
    assert!(
        message.ends_with("model.safetensors has the shape [64, 16], but config.json implies [16, 64]"),
        "{message}"
    );

    tiny.tensors.remove("h.0.ln_2.bias");
    assert_eq!(refusal(tiny.load::<f32>(&cpu())), "the checkpoint has no tensor `h.0.ln_2.bias`");
}

#[test]
fn a_damaged_file_is_named() {
    let (whole, folder) = (Tiny::random(1, json!({})).safetensors(Dtype::F32), tempfile::tempdir().unwrap());
    let path = [folder.path().join("model.safetensors")];
    assert!(refusal(Checkpoint::open(&path)).starts_with(&format!("cannot read {}: ", path[0].display())));
    for (bytes, cause) in [
        (&whole[..0], "is truncated"),
        (&whole[..100], "is truncated"),
        (&whole[..whole.len() - 1], "is truncated"),
        (b"<!DOCTYPE html><html></html>", "is not a safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is only a pointer"),
    ] {
        std::fs::write(&path[0], bytes).unwrap();
        let message = refusal(Checkpoint::open(&path));
        assert!(message.contains(&format!("model.safetensors: it {cause}")), "{message}");
    }
}

#[test]
fn a_config_that_cannot_be_run_is_refused_by_name() {
    let tiny = Tiny::random(1, json!({}));
    for (key, value, cause) in [
        ("model_type", json!("llama"), "the model's type is \"llama\""),
        ("n_head", json!(3), "n_embd is 16, which is not a multiple of n_head, 3"),
        ("n_positions", json!(0), "n_positions is 0"),
        ("activation_function", json!("relu"), "unknown variant `relu`"),
    ] {
        let mut changed = tiny.clone();
        changed.config[key] = value;
        let message = refusal(changed.load::<f32>(&cpu()));
        assert!(message.contains(&format!("config.json: {cause}")), "{message}");
    }
}
