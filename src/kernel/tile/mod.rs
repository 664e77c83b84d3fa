//! Matrix tiles: small matrices that work-items hold together, and multiply on tensor cores where there are any.
//!
//! A [`Tile`] lies in the registers of a sub-group or a work-group. A [`Pipeline`] copies [`LocalTile`]s into local
//! memory ahead of their use. The same kernel runs on every device. `docs/tiles.md` has the rules.
//!
//! ```
//! use falx::prelude::*;
//! use falx::tile::Tile;
//!
//! /// Each work-group of 32 makes 16 x 16 elements of `c`.
//! #[kernel]
//! fn multiply(it: NdItem<2>, a: &Grid<i8, 2>, b: &Grid<i8, 2>, c: &mut Grid<i32, 2>) {
//!     let (lanes, [row, column]) = (it.sub_group(), it.group_id().map(|id| 16 * id));
//!     let mut sum = Tile::<i32, 16, 16>::splat(lanes, 0);
//!     for k in (0..a.shape()[1]).step_by(32) {
//!         sum.add_product(&Tile::<i8, 16, 32>::load(lanes, a, [row, k]), &Tile::load(lanes, b, [k, column]));
//!     }
//!     sum.store(c, [row, column]);
//! }
//!
//! let (a, b, c) = (Buffer::from(vec![1, 2, 3, 4]), Buffer::from(vec![5, -6]), Buffer::new([2, 1]));
//! Queue::new()?.parallel_for(NdRange::new([1, 32], [1, 32]), multiply(a.reshape([2, 2])?, b.reshape([2, 1])?, &c))?;
//! assert_eq!(c.to_vec()?, [-7, -9]);
//! # falx::Result::<()>::Ok(())
//! ```

pub(super) mod local;
pub(super) mod product;
pub(super) mod registers;

pub use self::local::{LocalTile, Pipeline, Stage};
pub use self::product::Factor;
pub use self::registers::{InGroup, Layout, Left, Right, Tile};
