//! A model on a device, and the text that it has read.

use anyhow::{Result, ensure};
use falx::{Buffer, Event, Graph, Queue};

use crate::forward::{Network, Span};
use crate::kernels::choice::NO_TOKEN;
use crate::weights::Weights;
use crate::{Config, Precision, Sampling, Tensors};

/// A GPT-2 whose matrices hold `T`. It remembers the tokens that it has read, so each new one costs a single step.
pub struct Model<T: Precision> {
    queue: Queue,
    network: Network<T>,
    /// The recorded pass over one token.
    step: Graph,
    /// The last pass that was recorded for several tokens.
    prefill: Option<(Span, Graph)>,
    /// The number of tokens that the model has read.
    position: usize,
    /// The last choice, while the device still holds it and `position` as the input of a step.
    chosen: Option<u32>,
}

impl<T: Precision> Model<T> {
    /// Copies the weights to the queue's device, and calls `layer_done` after each layer's.
    pub fn load(queue: &Queue, config: Config, tensors: &dyn Tensors, layer_done: impl FnMut()) -> Result<Self> {
        config.check()?;
        let weights = Weights::load(queue, &config, tensors, layer_done)?;
        let network = Network::new(queue.device(), config, weights);
        let step = queue.record(|queue| network.forward(queue, Span { rows: 1, begins_text: false }))?;
        Ok(Self { queue: queue.clone(), network, step, prefill: None, position: 0, chosen: None })
    }

    /// Its sizes.
    pub fn config(&self) -> &Config {
        &self.network.config
    }

    /// Sets how later tokens are chosen. A new model is greedy.
    pub fn set_sampling(&mut self, sampling: Sampling) -> Result<()> {
        Ok(self.network.sampling.write_from(&[sampling])?)
    }

    /// Starts a new text, and yields the tokens that follow the prompt. It ends at the end-of-text token, which it
    /// does not yield, when the context is full, or after an error.
    pub fn generate(&mut self, prompt: &[u32]) -> impl Iterator<Item = Result<u32>> + use<'_, T> {
        self.truncate(0);
        let mut unread = Some(prompt.to_vec());
        std::iter::from_fn(move || {
            let next = self.feed(&unread.take()?);
            match next {
                Ok(token) if Some(token) == self.config().end_of_text => return None,
                Ok(token) if self.position < self.config().context => unread = Some(vec![token]),
                _ => {}
            }
            Some(next)
        })
    }

    /// Reads the tokens after those that it has read, and chooses the next.
    pub fn feed(&mut self, tokens: &[u32]) -> Result<u32> {
        self.prepare(tokens)?.submit()?;
        let token = self.network.tokens.slice(0..1)?.host_read()?[0];
        let precision = std::any::type_name::<T>().rsplit(':').next().unwrap_or_default();
        ensure!(token != NO_TOKEN, "the model's output is not finite: a weight is damaged, or {precision} overflowed");
        self.chosen = Some(token);
        Ok(token)
    }

    /// The first half of [`feed`](Self::feed): sends the tokens to the device, and records their pass if need be.
    pub fn prepare(&mut self, tokens: &[u32]) -> Result<Pass<'_>> {
        let (rows, position, context) = (tokens.len(), self.position, self.config().context);
        self.config().check_prompt(tokens)?;
        ensure!(position + rows <= context, "{rows} tokens after {position} do not fit the context of {context}");
        if self.chosen.take().is_none_or(|chosen| tokens != [chosen]) {
            self.queue.copy(&Buffer::from(tokens.to_vec()), self.network.tokens.slice(0..rows)?)?;
            self.queue.fill(&self.network.start, position as u32)?;
        }
        let graph = if rows == 1 {
            &self.step
        } else {
            let span = Span { rows, begins_text: position == 0 };
            let graph = match self.prefill.take() {
                Some((recorded, graph)) if recorded == span => graph,
                _ => self.queue.record(|queue| self.network.forward(queue, span))?,
            };
            &self.prefill.insert((span, graph)).1
        };
        Ok(Pass { queue: &self.queue, graph, rows, position: &mut self.position })
    }

    /// The number of tokens that it has read.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Forgets all but the first `length` tokens.
    pub fn truncate(&mut self, length: usize) {
        (self.position, self.chosen) = (self.position.min(length), None);
    }

    /// The last pass's score for each token of the vocabulary: the logarithm of its probability, plus a constant.
    pub fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.network.logits.to_vec()?)
    }
}

/// A forward pass that is ready to run.
#[must_use]
pub struct Pass<'a> {
    queue: &'a Queue,
    graph: &'a Graph,
    rows: usize,
    position: &'a mut usize,
}

impl Pass<'_> {
    /// Starts the pass, as one command.
    pub fn submit(self) -> Result<Event> {
        let event = self.queue.replay(self.graph)?;
        *self.position += self.rows;
        Ok(event)
    }
}
