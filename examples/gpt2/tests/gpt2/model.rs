//! The model's results, against the oracle's.

use falx::{Device, DeviceKind, Limits, Queue, ReferenceOptions};
use falx_gpt2::{Model, Precision, Sampling};
use falx_test_harness::on_every_device;
use half::f16;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::oracle::softmax;
use crate::tiny::{Tiny, cpu, refusal};

/// Feeds the model random tokens in runs of these lengths, where a run of one is its own last choice. After each, the
/// logits must be the oracle's, and the choice must be their best.
#[track_caller]
pub fn check<T: Precision>(model: &mut Model<T>, tiny: &Tiny, runs: &[usize]) {
    let (mut random, vocabulary) = (fastrand::Rng::with_seed(1), model.config().vocabulary as u32);
    let (mut text, mut results, mut choice) = (Vec::new(), Vec::new(), 0);
    for &length in runs {
        let run = if length == 1 { vec![choice] } else { (0..length).map(|_| random.u32(0..vocabulary)).collect() };
        choice = model.feed(&run).unwrap();
        text.extend(run);
        results.push((text.len() - 1, choice as usize, model.logits().unwrap()));
    }
    let expected = tiny.logits(&text);
    for (position, choice, logits) in results {
        let size = expected[position].iter().fold(1.0, |size, x| x.abs().max(size));
        let tolerance = size * if size_of::<T>() == 2 { 1e-2 } else { 2e-5 };
        for (token, (&logit, expected)) in logits.iter().zip(&expected[position]).enumerate() {
            let error = (f64::from(logit) - expected).abs();
            assert!(
                error <= tolerance,
                "token {token} at {position} has the logit {logit}, and should have {expected}"
            );
            assert!(logit <= logits[choice], "token {token} at {position} is likelier than the choice, {choice}");
        }
    }
}

/// A reference device on which the model and the products choose their kernels for GPUs.
fn gpu(sub_group_size: usize, limits: impl FnOnce(&mut Limits)) -> Queue {
    let options = ReferenceOptions::new().kind(DeviceKind::Gpu).seed(1).sub_group_size(sub_group_size).limits(limits);
    Queue::on(&Device::reference_with(options).unwrap()).unwrap()
}

#[test]
fn every_device_gives_the_oracles_logits() {
    let tiny = Tiny::random(1, json!({}));
    on_every_device(|queue| {
        check(&mut tiny.load::<f32>(queue).unwrap(), &tiny, &[5, 1, 1, 5]);
        check(&mut tiny.load::<f16>(queue).unwrap(), &tiny, &[5, 1, 1, 5]);
        Ok(())
    });
}

#[test]
fn the_kernels_for_gpus_are_right_and_have_no_races() {
    let tiny = Tiny::random(2, json!({"n_embd": 32, "n_positions": 24}));
    check(&mut tiny.load::<f16>(&gpu(32, |_| ())).unwrap(), &tiny, &[1, 11, 1, 11]);
    // With heads as wide as GPT-2's, a pass of several rows takes 32 keys at a time.
    let tiny = Tiny::random(3, json!({"n_embd": 64, "n_head": 1, "n_layer": 1, "n_inner": 8, "n_positions": 40}));
    check(&mut tiny.load::<f32>(&gpu(8, |_| ())).unwrap(), &tiny, &[35, 1, 3, 1]);
}

#[test]
fn a_prompt_on_tensor_cores_is_right_and_fills_the_cache() {
    let tiny = Tiny::random(4, json!({"n_embd": 128, "n_layer": 1, "n_inner": 8, "n_positions": 20}));
    check(&mut tiny.load::<f16>(&gpu(32, |_| ())).unwrap(), &tiny, &[18, 1]);
    // The second layer makes every row of the first count. This prompt takes two steps of keys.
    let tiny = Tiny::random(5, json!({"n_embd": 64, "n_head": 1, "n_inner": 8, "n_positions": 131}));
    check(&mut tiny.load::<f16>(&gpu(32, |_| ())).unwrap(), &tiny, &[131]);
}

#[test]
fn gpus_that_the_fast_kernels_do_not_fit_get_the_plain_ones() {
    let tiny = Tiny::random(4, json!({"n_head": 1, "n_layer": 1}));
    for queue in [gpu(3, |_| ()), gpu(32, |limits| (limits.max_group_size, limits.local_memory_bytes) = (16, 1024))] {
        check(&mut tiny.load::<f32>(&queue).unwrap(), &tiny, &[3, 1]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 10,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_sizes_and_options_give_the_oracles_logits(
        (heads, head_width, inner, vocabulary) in (1..4usize, 1..12usize, 1..20usize, 1..40usize),
        [exact, tied, scale_by_width, scale_by_layer] in any::<[bool; 4]>(),
        runs in prop::collection::vec(prop::sample::select(&[1, 1, 2, 7]), 1..4),
    ) {
        let tiny = Tiny::random(5, json!({
            "n_embd": heads * head_width, "n_head": heads, "n_inner": inner, "vocab_size": vocabulary,
            "n_positions": runs.iter().sum::<usize>(), "activation_function": if exact { "gelu" } else { "gelu_new" },
            "tie_word_embeddings": tied, "scale_attn_weights": scale_by_width,
            "scale_attn_by_inverse_layer_idx": scale_by_layer,
        }));
        check(&mut tiny.load::<f32>(&cpu()).unwrap(), &tiny, &runs);
    }
}

fn generate(model: &mut Model<f32>, prompt: &[u32]) -> Vec<u32> {
    model.generate(prompt).collect::<anyhow::Result<_>>().unwrap()
}

#[test]
fn a_text_is_greedy_and_ends_at_the_context_or_the_end_of_text_token() {
    let mut tiny = Tiny::random(6, json!({"tie_word_embeddings": false}));
    let mut text = vec![3, 1, 4];
    while text.len() <= 12 {
        let logits = tiny.logits(&text).pop().unwrap();
        text.push((0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap() as u32);
    }
    let mut model = tiny.load(&cpu()).unwrap();
    assert_eq!(generate(&mut model, &text[..12]), text[12..]);
    assert_eq!(generate(&mut model, &text[..3]), text[3..]);

    let end = *text[3..].iter().find(|&&token| token != text[3]).unwrap();
    tiny.config["eos_token_id"] = end.into();
    let before_end = text[3..].split(|&token| token == end).next().unwrap();
    assert_eq!(generate(&mut tiny.load(&cpu()).unwrap(), &text[..3]), before_end);
}

#[test]
fn bad_tokens_are_refused_and_change_nothing() {
    let tiny = Tiny::random(7, json!({}));
    let mut model = tiny.load::<f32>(&cpu()).unwrap();
    let choice = model.feed(&[1, 2, 3]).unwrap();
    assert_eq!(refusal(model.feed(&[])), "the prompt is empty");
    assert_eq!(refusal(model.feed(&[0; 13])), "the prompt has 13 tokens, and the model's context is 12");
    assert_eq!(refusal(model.feed(&[0; 10])), "10 tokens after 3 do not fit the context of 12");
    assert_eq!(refusal(model.feed(&[1, 37])), "the prompt has token 37, and the model knows only 37");
    model.feed(&[choice]).unwrap();
    let expected = &tiny.logits(&[1, 2, 3, choice])[3];
    assert!(model.logits().unwrap().iter().zip(expected).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-4));
}

#[test]
fn a_weight_that_f16_cannot_hold_is_an_error_and_not_a_token() {
    let mut tiny = Tiny::random(8, json!({}));
    tiny.tensors.get_mut("h.0.mlp.c_proj.weight").unwrap().1[5] = 1e6;
    assert!(tiny.load::<f32>(&cpu()).unwrap().feed(&[1]).is_ok());
    let message = refusal(tiny.load::<f16>(&cpu()).unwrap().feed(&[1]));
    assert_eq!(message, "the model's output is not finite: a weight is damaged, or f16 overflowed");
}

#[test]
fn sampling_follows_the_softmax_at_its_temperature() {
    const DRAWS: u64 = 1000;
    let tiny = Tiny::random(9, json!({"vocab_size": 5, "n_layer": 1}));
    let (mut model, mut counts) = (tiny.load::<f32>(&cpu()).unwrap(), [0.0; 5]);
    for seed in 0..DRAWS {
        model.truncate(0);
        model.set_sampling(Sampling::new(2.0, seed).unwrap()).unwrap();
        counts[model.feed(&[2]).unwrap() as usize] += 1.0;
    }
    let chances = softmax(&tiny.logits(&[2])[0].iter().map(|logit| logit / 2.0).collect::<Vec<_>>());
    let expected = chances.iter().map(|chance| chance * DRAWS as f64);
    let chi_squared: f64 = expected.zip(counts).map(|(expected, count)| (count - expected).powi(2) / expected).sum();
    // With four degrees of freedom, one fair sample in a thousand passes 18.5.
    assert!(chi_squared < 18.5, "{counts:?} for the chances {chances:?}");

    // At this temperature only the noise counts, so noise that ignored the position would repeat one token.
    model.set_sampling(Sampling::new(1e6, 1).unwrap()).unwrap();
    let text = generate(&mut model, &[2]);
    assert!(text.iter().any(|&token| token != text[0]));
    assert_eq!(generate(&mut model, &[2]), text);
}
