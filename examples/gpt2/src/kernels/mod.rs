//! The steps of a forward pass. Each function only submits commands, so a graph can record it.
//!
//! A pass reads some rows, one for each token. The position of its first token in the text is kept in a buffer, so that
//! one graph serves every position.

pub mod attention;
pub mod choice;
pub mod embedding;
mod fused_attention;
pub mod linear;
pub mod norm;
mod staged_attention;
mod tiled_attention;
