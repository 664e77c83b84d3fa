//! The linear layers. Each is one product from `falx-linalg`, whose epilogue does the element-wise work after it.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E, SQRT_2};

use falx::prelude::*;
use falx::{Event, Result, math};
use falx_linalg::{matmul_map, matmul_update, transposed};

use crate::weights::Linear;
use crate::{Activation, Precision};

impl<T: Precision> Linear<T> {
    /// Sets `y` to the layer's output.
    pub fn apply(&self, queue: &Queue, x: &Buffer<T, 2>, y: &Buffer<T, 2>) -> Result<Event> {
        let bias = self.bias.read_only();
        let biased = closure!(|sum: f32, [_, column]: [usize; 2]| (sum + bias[column]).cast::<T>());
        matmul_map(queue, x, transposed(&self.weight), y, biased)
    }

    /// Sets `y` to the activation of the layer's output.
    pub fn activate(&self, queue: &Queue, activation: Activation, x: &Buffer<T, 2>, y: &Buffer<T, 2>) -> Result<Event> {
        let (weight, bias) = (transposed(&self.weight), self.bias.read_only());
        match activation {
            Activation::GeluTanh => {
                let epilogue = closure!(|sum: f32, [_, column]: [usize; 2]| gelu_tanh(sum + bias[column]).cast::<T>());
                matmul_map(queue, x, weight, y, epilogue)
            }
            Activation::Gelu => {
                let epilogue = closure!(|sum: f32, [_, column]: [usize; 2]| gelu(sum + bias[column]).cast::<T>());
                matmul_map(queue, x, weight, y, epilogue)
            }
        }
    }

    /// Adds the layer's output to `residual`.
    pub fn add_to(&self, queue: &Queue, x: &Buffer<T, 2>, residual: &Buffer<f32, 2>) -> Result<Event> {
        let bias = self.bias.read_only();
        let added = closure!(|sum: f32, old: f32, [_, column]: [usize; 2]| old + (sum + bias[column]));
        matmul_update(queue, x, transposed(&self.weight), residual, added)
    }
}

#[device]
fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + math::erf(x * FRAC_1_SQRT_2))
}

/// `x (1 + tanh u) / 2` equals `x / (1 + exp(-2u))`. On a GPU an exact division has a branch, and `rsqrt` has none.
#[device]
fn gelu_tanh(x: f32) -> f32 {
    let twice_u = SQRT_2 * FRAC_2_SQRT_PI * x * (0.044715 * x).mul_add(x, 1.0);
    let root = math::rsqrt(1.0 + (-LOG2_E * twice_u).exp2());
    x * root * root
}
