//! Chooses how to compute a product. The choice depends only on the sizes and the device, so results repeat.

use std::cell::RefCell;

use crate::direct::{self, Spread};
use crate::packed::Blocking;
use crate::problem::Sizes;
use crate::split::Split;
use crate::target::{Target, Vectors};
use crate::tensor::Block;
use crate::thin::{self, Teams};
use crate::tiled::Tiling;

/// A kernel, and the shape of its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plan {
    /// There is nothing to multiply, so every sum is zero.
    Zeros,
    Tensor(Block, Split),
    Tiled(Tiling, Split),
    Thin(Teams, Split),
    Packed(Blocking),
    Direct(Spread),
}

/// How many plans each thread remembers.
const RECENT_PLANS: usize = 16;

thread_local! {
    /// The newest plan is first.
    static RECENT: RefCell<[Option<(Target, Sizes, Plan)>; RECENT_PLANS]> = const { RefCell::new([None; RECENT_PLANS]) };
}

impl Plan {
    /// Like [`new`](Self::new), but remembers the answer. Comparing the models can take longer than a small product.
    pub fn cached(target: Target, sizes: Sizes) -> Self {
        RECENT.with_borrow_mut(|recent| {
            if let Some(&(.., plan)) = recent.iter().flatten().find(|it| it.1 == sizes && it.0 == target) {
                return plan;
            }
            let plan = Self::new(target, sizes);
            recent.rotate_right(1);
            recent[0] = Some((target, sizes, plan));
            plan
        })
    }

    pub fn new(target: Target, sizes: Sizes) -> Self {
        let Sizes { batch, m, n, k, .. } = sizes;
        if [batch, m, n, k].contains(&0) {
            return Self::Zeros;
        }
        let in_local_memory = || match m.min(n) {
            ..=thin::MOST_ROWS => Teams::choose(target, sizes).map(|(teams, split)| Self::Thin(teams, split)),
            _ if let Some((block, split)) = Block::choose(target, sizes) => Some(Self::Tensor(block, split)),
            _ => Tiling::choose(target, sizes).map(|(tiling, split)| Self::Tiled(tiling, split)),
        };
        // A device with too little room for a GPU's kernels takes a CPU's, in groups of one work-item.
        let on_cpu = || {
            let vectors = target.vectors.unwrap_or(Vectors::WithinItems { registers: 16 });
            match m.min(n) {
                ..=direct::MOST_ROWS => Self::Direct(Spread::new(vectors, k)),
                _ => Self::Packed(Blocking::new(vectors, sizes)),
            }
        };
        target.vectors.is_none().then(in_local_memory).flatten().unwrap_or_else(on_cpu)
    }
}
