//! An all-reduce as messages up and down a binomial tree, so that a failure spreads along the same paths as data.

use std::sync::Arc;

use falx::{Combine, Element, Result};

use crate::mailbox::{Incoming, Mailbox, Outgoing};
use crate::packet::{Channel, Size};
use crate::packing::pack;

/// One rank's part of an all-reduce: a message each way on each of its edges of the tree.
pub(crate) struct AllReduce {
    /// The children come in the order of their ranks, and then the parent.
    outgoing: Vec<Outgoing>,
    incoming: Vec<Incoming>,
    children: usize,
}

impl AllReduce {
    pub fn new(mailbox: &Arc<Mailbox>) -> Self {
        let distances = (0..mailbox.rank.trailing_zeros().min(usize::BITS - 1)).map(|bit| 1 << bit);
        let mut neighbours: Vec<usize> =
            distances.map(|it| mailbox.rank + it).take_while(|&it| it < mailbox.size).collect();
        let children = neighbours.len();
        neighbours.extend(mailbox.rank.checked_sub(1).map(|previous| mailbox.rank & previous));
        let _numbering = mailbox.collective.lock();
        let both = |rank| (mailbox.outgoing(rank, Channel::Collective), mailbox.incoming(rank, Channel::Collective));
        let (outgoing, incoming) = neighbours.into_iter().map(both).unzip();
        Self { outgoing, incoming, children }
    }

    /// Takes this rank's elements, and returns them combined with every other rank's.
    pub fn run(self, size: Size, mut bytes: Vec<u8>, combine: fn(&mut [u8], &[u8])) -> Result<Vec<u8>> {
        let ((down, up), mut incoming) = (self.outgoing.split_at(self.children), self.incoming.into_iter());
        let exchange = || -> Result<Vec<u8>> {
            for child in incoming.by_ref().take(self.children) {
                combine(&mut bytes, &child.wait(size)?);
            }
            if let (Some(up), Some(parent)) = (up.first(), incoming.next()) {
                up.send(size, || Ok(bytes))?;
                bytes = parent.wait(size)?;
            }
            for child in down.iter().rev() {
                child.send(size, || pack(bytes.len(), [&bytes[..]]))?;
            }
            Ok(bytes)
        };
        exchange().inspect_err(|error| self.outgoing.iter().for_each(|neighbour| neighbour.fail(error)))
    }
}

/// Combines each element of `theirs` into the corresponding element of `mine`.
pub(crate) fn combine_bytes<T: Element, Op: Combine<T>>(mine: &mut [u8], theirs: &[u8]) {
    let width = size_of::<T>().max(1);
    for (mine, theirs) in mine.chunks_exact_mut(width).zip(theirs.chunks_exact(width)) {
        let (mine, theirs) = (mine.as_mut_ptr().cast::<T>(), theirs.as_ptr().cast::<T>());
        // SAFETY: each chunk has room for a `T`. `Bytes::of` has refused a type with padding or a `bool`, so any
        // bytes are a valid one.
        unsafe { mine.write_unaligned(Op::combine(mine.read_unaligned(), theirs.read_unaligned())) };
    }
}
