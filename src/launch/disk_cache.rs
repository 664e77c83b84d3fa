//! A folder of drivers' binaries and the tuner's winners, private to one user and shared by their processes.
//!
//! An entry is a file named after its key, which holds a checksum of the key and the binary, and then the binary. It
//! appears whole, by a rename. Any failure here counts as a cache miss, and not as an error.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use falx_runtime::settings::{Cache, settings};
use sha2::{Digest, Sha256};

const VARIABLE: &str = "FALX_CACHE";
const MAX_BYTES: u64 = 256 << 20;
const ENTRY: &str = "falx-kernel";
const UNFINISHED: &str = "falx-unfinished";

pub(crate) type Key = [u8; 32];

pub(crate) struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// The cache of this process, unless it has been turned off.
pub(crate) fn shared() -> Option<&'static DiskCache> {
    static CACHE: LazyLock<Option<DiskCache>> = LazyLock::new(|| {
        let folder = match (&settings().cache, settings().variable(VARIABLE)) {
            (Cache::Off, _) => return None,
            (Cache::In(folder), _) => folder.clone(),
            (Cache::Unset, Some(setting)) if setting == "off" => return None,
            (Cache::Unset, Some(folder)) => std::path::absolute(folder).ok()?,
            (Cache::Unset, None) => dirs::cache_dir()?.join("falx"),
        };
        Some(DiskCache { folder, max_bytes: MAX_BYTES })
    });
    CACHE.as_ref()
}

fn checksum(key: &Key, binary: &[u8]) -> Key {
    Sha256::new().chain_update(key).chain_update(binary).finalize().into()
}

/// Whether only this user can have written a file or a folder. It matters because a driver runs any binary it is given.
fn is_private(metadata: &fs::Metadata) -> bool {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            // SAFETY: `geteuid` has no preconditions.
            metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
        }
        _ => !metadata.is_symlink(),
    }
}

impl DiskCache {
    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(key.map(|byte| format!("{byte:02x}")).concat()).with_extension(ENTRY)
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.path(key);
        // Opening a pipe would block.
        let is_sound = |it: fs::Metadata| it.is_file() && it.len() <= self.max_bytes && is_private(&it);
        if !fs::metadata(&self.folder).is_ok_and(|it| is_private(&it))
            || !fs::symlink_metadata(&path).is_ok_and(is_sound)
        {
            return None;
        }
        let bytes = fs::read(&path).ok()?;
        let (_, binary) = bytes.split_first_chunk().filter(|(sum, binary)| **sum == checksum(key, binary))?;
        // The time of the last use decides which entries are removed first.
        let _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(binary.to_vec())
    }

    pub fn put(&self, key: &Key, binary: &[u8]) {
        if let Err(error) = self.write(key, binary).and_then(|()| self.trim()) {
            log::info!("an entry was not kept in {}: {error}", self.folder.display());
        }
    }

    fn write(&self, key: &Key, binary: &[u8]) -> io::Result<()> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let (mut folder, mut file) = (DirBuilder::new(), File::options());
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
            folder.mode(0o700);
            file.mode(0o600);
        }
        folder.recursive(true).create(&self.folder)?;
        if !is_private(&fs::metadata(&self.folder)?) {
            return Err(io::Error::other("other users can write to that folder"));
        }
        let (path, serial) = (self.path(key), SERIAL.fetch_add(1, Ordering::Relaxed));
        let unfinished = path.with_extension(format!("{}-{serial}.{UNFINISHED}", std::process::id()));
        let written =
            file.write(true).create_new(true).open(&unfinished)?.write_all(&[&checksum(key, binary), binary].concat());
        written.and_then(|()| fs::rename(&unfinished, path)).inspect_err(|_| drop(fs::remove_file(&unfinished)))
    }

    /// Removes the oldest files that are the cache's own, until the rest fit.
    fn trim(&self) -> io::Result<()> {
        let is_own = |path: &Path| path.extension().is_some_and(|it| it == ENTRY || it == UNFINISHED);
        let describe =
            |path: PathBuf| fs::symlink_metadata(&path).and_then(|it| Ok((it.modified()?, it.len(), path))).ok();
        let paths = fs::read_dir(&self.folder)?.filter_map(|entry| Some(entry.ok()?.path()));
        let mut files: Vec<(SystemTime, u64, PathBuf)> =
            paths.filter(|path| is_own(path)).filter_map(describe).collect();
        files.sort_unstable();
        let mut total = 0u64;
        for (_, bytes, path) in files.into_iter().rev() {
            total = total.saturating_add(bytes);
            if total > self.max_bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache(max_bytes: u64) -> (tempfile::TempDir, DiskCache) {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("a/cache");
        (home, DiskCache { folder, max_bytes })
    }

    #[test]
    fn an_entry_that_is_cut_changed_or_under_another_key_is_a_miss() {
        let (_home, cache) = cache(1 << 20);
        cache.put(&[1; 32], b"binary");
        assert_eq!(cache.get(&[1; 32]).unwrap(), b"binary");
        let (path, sound) = (cache.path(&[1; 32]), fs::read(cache.path(&[1; 32])).unwrap());
        fs::copy(&path, cache.path(&[2; 32])).unwrap();
        assert_eq!(cache.get(&[2; 32]), None);
        for at in 0..sound.len() {
            let mut changed = sound.clone();
            changed[at] ^= 1;
            for damaged in [&changed, &sound[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get(&[1; 32]), None);
            }
        }
    }

    #[test]
    fn the_entry_used_longest_ago_makes_room_and_other_files_stay() {
        let (_home, cache) = cache(3 * (32 + 100));
        for k in 0..3 {
            cache.put(&[k; 32], &[k; 100]);
            let then = SystemTime::now() - Duration::from_secs(100 - u64::from(k));
            File::options().write(true).open(cache.path(&[k; 32])).unwrap().set_modified(then).unwrap();
        }
        fs::write(cache.folder.join("notes.txt"), [0; 1000]).unwrap();
        cache.get(&[0; 32]).unwrap();
        cache.put(&[3; 32], &[3; 100]);
        assert_eq!([0, 1, 2, 3].map(|k| cache.get(&[k; 32]).is_some()), [true, false, true, true]);
        assert!(cache.folder.join("notes.txt").exists());
    }

    #[cfg(unix)]
    #[test]
    fn the_folder_is_private_and_one_that_others_can_write_is_not_used() {
        use std::os::unix::fs::PermissionsExt;
        let (_home, cache) = cache(1 << 20);
        cache.put(&[1; 32], b"binary");
        assert_eq!(fs::metadata(&cache.folder).unwrap().permissions().mode() & 0o777, 0o700);
        fs::set_permissions(&cache.folder, fs::Permissions::from_mode(0o777)).unwrap();
        cache.put(&[2; 32], b"other");
        assert_eq!((cache.get(&[1; 32]), cache.path(&[2; 32]).exists()), (None, false));
    }

    #[test]
    fn writers_that_race_leave_a_whole_entry_at_every_moment() {
        let (_home, cache) = cache(1 << 24);
        cache.put(&[1; 32], &[0; 50_000]);
        std::thread::scope(|scope| {
            for byte in 1..4 {
                let cache = &cache;
                scope.spawn(move || {
                    for _ in 0..20 {
                        cache.put(&[1; 32], &[byte; 50_000]);
                        assert_eq!(cache.get(&[1; 32]).map(|it| it.len()), Some(50_000));
                    }
                });
            }
        });
    }
}
