//! GPT-2 written plainly in `f64`, with no Falx and nothing from the library.

use std::f64::consts::{PI, SQRT_2};

use crate::tiny::Tiny;

type Row = Vec<f64>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn sum(a: &[f64], b: &[f64]) -> Row {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

pub fn softmax(scores: &[f64]) -> Row {
    let total: f64 = scores.iter().map(|score| score.exp()).sum();
    scores.iter().map(|score| score.exp() / total).collect()
}

impl Tiny {
    /// The logits after each token of the text.
    pub fn logits(&self, tokens: &[u32]) -> Vec<Row> {
        let (words, places) = (self.rows("wte.weight"), self.rows("wpe.weight"));
        let mut text: Vec<Row> = tokens.iter().zip(&places).map(|(&t, place)| sum(&words[t as usize], place)).collect();
        for layer in 0..self.config["n_layer"].as_u64().unwrap() {
            let name = |part: &str| format!("h.{layer}.{part}");
            let projected: Vec<Row> =
                text.iter().map(|x| self.linear(&name("attn.c_attn"), &self.norm(&name("ln_1"), x))).collect();
            for (position, x) in text.iter_mut().enumerate() {
                *x = sum(x, &self.linear(&name("attn.c_proj"), &self.attend(layer, &projected[..=position])));
                let inner = self.linear(&name("mlp.c_fc"), &self.norm(&name("ln_2"), x));
                let activated: Row = inner.into_iter().map(|x| self.gelu(x)).collect();
                *x = sum(x, &self.linear(&name("mlp.c_proj"), &activated));
            }
        }
        let output = if self.config["tie_word_embeddings"] == false { self.rows("lm_head.weight") } else { words };
        text.iter().map(|x| self.norm("ln_f", x)).map(|x| output.iter().map(|word| dot(word, &x)).collect()).collect()
    }

    fn rows(&self, name: &str) -> Vec<Row> {
        let (shape, values) = &self.tensors[name];
        values.chunks(*shape.last().unwrap()).map(|row| row.iter().map(|&x| x.into()).collect()).collect()
    }

    fn linear(&self, name: &str, x: &[f64]) -> Row {
        let mut y = self.rows(&format!("{name}.bias")).remove(0);
        for (x, weights) in x.iter().zip(self.tensors[&format!("{name}.weight")].1.chunks(y.len())) {
            y.iter_mut().zip(weights).for_each(|(y, &weight)| *y += x * f64::from(weight));
        }
        y
    }

    fn norm(&self, name: &str, x: &[f64]) -> Row {
        let [gain, bias] = ["weight", "bias"].map(|part| self.rows(&format!("{name}.{part}")).remove(0));
        let mean = x.iter().sum::<f64>() / x.len() as f64;
        let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
        let deviation = (variance + self.config["layer_norm_epsilon"].as_f64().unwrap()).sqrt();
        (0..x.len()).map(|i| (x[i] - mean) / deviation * gain[i] + bias[i]).collect()
    }

    /// The attention of the last row to all of them.
    fn attend(&self, layer: u64, rows: &[Row]) -> Row {
        let (last, width) = (rows.last().unwrap(), rows[0].len() / 3);
        let head_width = width / self.config["n_head"].as_u64().unwrap() as usize;
        let mut divisor = if self.config["scale_attn_weights"] == false { 1.0 } else { (head_width as f64).sqrt() };
        if self.config["scale_attn_by_inverse_layer_idx"] == true {
            divisor *= (layer + 1) as f64;
        }
        let mut mixed = Vec::new();
        for first in (0..width).step_by(head_width) {
            let query = &last[first..first + head_width];
            let weights = softmax(&rows.iter().map(|row| dot(query, &row[width + first..]) / divisor).collect::<Row>());
            for i in first..first + head_width {
                mixed.push(rows.iter().zip(&weights).map(|(row, weight)| weight * row[2 * width + i]).sum());
            }
        }
        mixed
    }

    fn gelu(&self, x: f64) -> f64 {
        if self.config["activation_function"] == "gelu" {
            x / 2.0 * (1.0 + libm::erf(x / SQRT_2))
        } else {
            x / 2.0 * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }
    }
}
