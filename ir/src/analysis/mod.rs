//! What passes and proofs can learn about a kernel without changing it.

mod definitions;
mod induction;
mod interval;
mod polynomial;
mod ranges;

pub use self::definitions::{Definition, Definitions, LaunchValue};
pub use self::induction::{CountedLoop, Counter, counters, exit_test, is_counted};
pub use self::interval::{Interval, Relation, Sign, extremes};
pub use self::polynomial::{Factors, Polynomial};
pub use self::ranges::{LaunchRanges, Ranges};
