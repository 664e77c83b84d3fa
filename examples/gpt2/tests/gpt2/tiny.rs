//! Tiny models for the tests, which are saved as `transformers` would save them.

use std::collections::BTreeMap;
use std::path::Path;

use falx::{Device, Queue};
use falx_gpt2::{Checkpoint, Config, Model, Precision};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Tiny {
    pub config: Value,
    /// Each tensor's shape and elements.
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

pub fn cpu() -> Queue {
    Queue::on(&Device::find("cpu").unwrap()).unwrap()
}

/// The message of an error, with its causes.
pub fn refusal<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().expect("this should be refused"))
}

impl Tiny {
    /// `changes` holds keys of `config.json`. Every weight is exact in `f16` and in `bf16`.
    pub fn random(seed: u64, changes: Value) -> Self {
        let mut config = json!({
            "model_type": "gpt2", "vocab_size": 37, "n_positions": 12, "n_embd": 16, "n_layer": 2, "n_head": 2,
            "layer_norm_epsilon": 0.01, "eos_token_id": null,
        });
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let size = |key: &str| config[key].as_u64().map(|size| size as usize);
        let [vocabulary, context, width, layers] =
            ["vocab_size", "n_positions", "n_embd", "n_layer"].map(|key| size(key).unwrap());
        let inner = size("n_inner").unwrap_or(4 * width);

        let (mut random, mut tensors) = (fastrand::Rng::with_seed(seed), BTreeMap::new());
        let mut add = |name: &str, shape: &[usize], scale: f32| {
            let values = (0..shape.iter().product()).map(|_: usize| random.i32(-128..=128) as f32 / 128.0 * scale);
            tensors.insert(name.to_owned(), (shape.to_vec(), values.collect()));
        };
        add("wte.weight", &[vocabulary, width], 1.0);
        add("wpe.weight", &[context, width], 1.0);
        add("ln_f.weight", &[width], 1.0);
        add("ln_f.bias", &[width], 0.25);
        if config["tie_word_embeddings"] == false {
            add("lm_head.weight", &[vocabulary, width], 1.0);
        }
        for layer in 0..layers {
            for (part, shape, scale) in [
                ("ln_1", &[width][..], 2.0),
                ("attn.c_attn", &[width, 3 * width], 0.5),
                ("attn.c_proj", &[width, width], 0.5),
                ("ln_2", &[width], 2.0),
                ("mlp.c_fc", &[width, inner], 0.5),
                ("mlp.c_proj", &[inner, width], 0.25),
            ] {
                add(&format!("h.{layer}.{part}.weight"), shape, scale);
                add(&format!("h.{layer}.{part}.bias"), &shape[shape.len() - 1..], 0.25);
            }
        }
        Self { config, tensors }
    }

    pub fn safetensors(&self, dtype: Dtype) -> Vec<u8> {
        let encode = |&x: &f32| match dtype {
            Dtype::F16 => f16::from_f32(x).to_le_bytes().to_vec(),
            Dtype::BF16 => bf16::from_f32(x).to_le_bytes().to_vec(),
            _ => x.to_le_bytes().to_vec(),
        };
        let data: Vec<Vec<u8>> = self.tensors.values().map(|(_, x)| x.iter().flat_map(encode).collect()).collect();
        let views = (self.tensors.iter().zip(&data))
            .map(|((name, (shape, _)), bytes)| (name, TensorView::new(dtype, shape.clone(), bytes).unwrap()));
        safetensors::serialize(views, None).unwrap()
    }

    pub fn save(&self, dtype: Dtype) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("config.json"), self.config.to_string()).unwrap();
        std::fs::write(folder.path().join("model.safetensors"), self.safetensors(dtype)).unwrap();
        folder
    }

    pub fn load<T: Precision>(&self, queue: &Queue) -> anyhow::Result<Model<T>> {
        load(queue, self.save(Dtype::F32).path())
    }
}

pub fn load<T: Precision>(queue: &Queue, folder: &Path) -> anyhow::Result<Model<T>> {
    let config = Config::read(&folder.join("config.json"))?;
    Model::load(queue, config, &Checkpoint::open(&[folder.join("model.safetensors")])?, || ())
}
