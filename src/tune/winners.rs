//! Remembers which candidate won, in this process and in the kernel cache.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::Device;
use crate::launch::disk_cache::{self, Key};

static WINNERS: Mutex<BTreeMap<Key, usize>> = Mutex::new(BTreeMap::new());

/// One list of candidates, for one piece of work, on one model of device with one driver.
pub(super) struct Contest {
    key: Key,
    candidates: usize,
}

impl Contest {
    pub fn new(device: &Device, work: &str, candidates: &[String]) -> Self {
        let info = device.info();
        let driver = (env!("CARGO_PKG_VERSION"), &info.backend, &info.platform, &info.driver_version);
        // Devices of one name can differ in how much of them the process may use, and in what they refuse.
        let (limits, capabilities) = (&info.limits, info.capabilities.bits());
        let model = (&info.name, info.compute_units, capabilities, limits.local_memory_bytes, limits.max_group_size);
        let key = Sha256::digest(format!("winner of {:?}", (driver, model, work, candidates))).into();
        Self { key, candidates: candidates.len() }
    }

    pub fn winner(&self) -> Option<usize> {
        if let Some(&index) = WINNERS.lock().get(&self.key) {
            return Some(index);
        }
        let stored = u64::from_le_bytes(disk_cache::shared()?.get(&self.key)?.try_into().ok()?);
        let index = usize::try_from(stored).ok().filter(|&index| index < self.candidates)?;
        Some(*WINNERS.lock().entry(self.key).or_insert(index))
    }

    /// Remembers a winner, unless another thread has found one meanwhile. Returns the one that is remembered.
    pub fn propose(&self, index: usize) -> usize {
        let index = *WINNERS.lock().entry(self.key).or_insert(index);
        self.store(index);
        index
    }

    pub fn replace(&self, index: usize) {
        WINNERS.lock().insert(self.key, index);
        self.store(index);
    }

    fn store(&self, index: usize) {
        if let Some(cache) = disk_cache::shared() {
            cache.put(&self.key, &(index as u64).to_le_bytes());
        }
    }
}
