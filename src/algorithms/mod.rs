//! Reduce, scan, compact and sort, on any device.
//!
//! Each function takes buffers (`&buffer`) or views, of one dimension except in [`reduce_axis`]. It only submits
//! commands, so it waits for no result and works inside [`Queue::record`](crate::Queue::record). The
//! [`Event`](crate::Event) that it returns ends when all its results are written, and fails if an input is poisoned. A
//! call that is refused for its arguments changes none of them.
//!
//! ```
//! use falx::algorithms::{inclusive_scan, sort};
//! use falx::prelude::*;
//!
//! let queue = Queue::new()?;
//! let (sizes, ends) = (Buffer::from(vec![30, 10, 20]), Buffer::new(3));
//! sort(&queue, &sizes)?;
//! inclusive_scan(&queue, &sizes, &ends, Sum)?;
//! assert_eq!(ends.into_vec()?, [10, 30, 60]);
//! # Ok::<(), falx::Error>(())
//! ```

// This module uses only the public API.
#![allow(clippy::needless_range_loop, reason = "a part is a range of indices, whether into one slice or several")]

mod arguments;
mod compact;
mod fold;
mod key;
mod partition;
mod radix;
mod reduce;
mod reduce_axis;
mod scan;
mod sort;
mod tile;
mod warps;
mod widen;

pub use compact::compact;
pub use key::SortKey;
pub use reduce::reduce;
pub use reduce_axis::reduce_axis;
pub use scan::{exclusive_scan, inclusive_scan};
pub use sort::{sort, sort_by_key};
