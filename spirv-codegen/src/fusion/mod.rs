//! Kernel fusion: the test for whether kernels may share a launch, and the optimisations that follow.
//!
//! A front end asks [`are_independent`] of each pair of accesses that could conflict. It then writes the kernels' bodies one
//! after another, with one base for each buffer, and [`fuse`] makes one body of them.

mod dead_stores;
mod dependence;
mod forward;
mod place;

pub use self::dependence::{Footprint, are_independent};
use crate::lower;
use crate::{Proved, Refusal, Target};
use falx_ir::passes::{Facts, tidy};
use falx_ir::{Purpose, Value, Verified};

/// Passes values from body to body in registers, and removes the stores that nothing will see.
///
/// `proved` are the checks of the bodies, none of which can fail. `temporaries` are the declared numbers of the memories
/// whose contents matter to nothing after the launch. A temporary that is no longer read stops being a parameter.
pub fn fuse(kernel: Verified, target: &Target, proved: &Proved, temporaries: &[u32]) -> Result<Verified, Refusal> {
    let mut kernel = lower::normalize(kernel.into_kernel(), target)?;
    lower::drop_checks(&mut kernel, |site| proved.contains(site));
    kernel = forward::forward_values(kernel);
    let is_temporary = |purpose: Purpose| matches!(purpose, Purpose::Declared(number) if temporaries.contains(&number));
    let temporaries: Vec<Value> =
        kernel.parameters.iter().filter(|it| is_temporary(it.purpose)).map(|it| it.value).collect();
    // Removing a store may remove the last use of a load, which may make more stores dead.
    loop {
        tidy(&mut kernel, Facts::Ignore);
        if !dead_stores::remove_dead_stores(&mut kernel, &temporaries) {
            return Ok(Verified::new(kernel)?);
        }
    }
}
