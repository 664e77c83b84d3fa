//! Names of kernels that are made at run time.

use std::collections::BTreeSet;

use parking_lot::Mutex;

/// Interns a name, because commands need names that are `'static`.
pub(super) fn keep(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    let kept = names.get(name).copied().unwrap_or_else(|| Box::leak(name.into()));
    names.insert(kept);
    kept
}
