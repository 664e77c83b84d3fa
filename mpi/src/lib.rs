//! Messages between MPI ranks, as commands that Falx schedules.
//!
//! [`run`] starts MPI and lends a [`Communicator`], whose commands are ordered by the views that they name, like
//! kernels. So a message overlaps every kernel that does not touch its elements. If data is poisoned on one rank, the
//! ranks that wait for it get an error.
//!
//! ```
//! use falx::prelude::*;
//!
//! falx_mpi::run(|world| {
//!     let queue = Queue::new()?;
//!     let (rank, size) = (world.rank(), world.size());
//!     let (mine, theirs) = (Buffer::from(vec![rank; 3]), Buffer::<usize>::new(3));
//!     world.send(&queue, &mine, (rank + 1) % size, 0)?;
//!     world.receive(&queue, &theirs, (rank + size - 1) % size, 0)?;
//!     assert_eq!(theirs.into_vec()?, [(rank + size - 1) % size; 3]);
//!     Ok(())
//! })?;
//! # Ok::<(), falx::Error>(())
//! ```

mod all_reduce;
mod communicator;
mod deadlock;
mod flow;
mod mailbox;
mod packet;
mod packing;
mod run;
mod transport;

pub use communicator::Communicator;
pub use run::run;

#[cfg(doctest)]
#[doc = include_str!("../../docs/mpi.md")]
struct Page;
