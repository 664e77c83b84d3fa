//! The form in which a program is cached: its module, and the driver's data for its pipeline.
//!
//! Drivers have crashed on data that was damaged or came from another driver, so none reaches them unchecked.

use std::hash::{DefaultHasher, Hash, Hasher};

use ash::vk;
use falx_hal::{Error, Result};

/// A checksum of the contents and of the driver that they are for.
fn checksum(driver: &vk::PhysicalDeviceProperties, contents: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    let identity = (driver.vendor_id, driver.device_id, driver.driver_version, driver.pipeline_cache_uuid);
    (identity, size_of::<usize>(), contents).hash(&mut hasher);
    hasher.finish().to_le_bytes()
}

/// The checksum, the number of words in the module, the words, and then the driver's data.
pub(crate) fn encode(driver: &vk::PhysicalDeviceProperties, words: &[u32], data: &[u8]) -> Vec<u8> {
    let mut contents: Vec<u8> = [words.len() as u32].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect();
    contents.extend_from_slice(data);
    [&checksum(driver, &contents), &contents[..]].concat()
}

pub(crate) fn decode<'a>(driver: &vk::PhysicalDeviceProperties, binary: &'a [u8]) -> Result<(Vec<u32>, &'a [u8])> {
    let parts = || {
        let (_, contents) = binary.split_first_chunk().filter(|(sum, contents)| **sum == checksum(driver, contents))?;
        let (count, rest) = contents.split_first_chunk()?;
        let (module, data) = rest.split_at_checked(4 * u32::from_le_bytes(*count) as usize)?;
        Some((module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect(), data))
    };
    parts().ok_or_else(|| Error::Build("the binary is damaged, or is from another driver".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_that_is_cut_changed_or_from_another_driver_is_refused() {
        let driver = vk::PhysicalDeviceProperties::default();
        let binary = encode(&driver, &[7, 8], b"data");
        assert_eq!(decode(&driver, &binary), Ok((vec![7, 8], &b"data"[..])));
        assert!(decode(&driver.driver_version(1), &binary).is_err());
        assert!(decode(&driver.pipeline_cache_uuid([1; 16]), &binary).is_err());
        for at in 0..binary.len() {
            let mut changed = binary.clone();
            changed[at] ^= 1;
            assert!(decode(&driver, &changed).is_err() && decode(&driver, &binary[..at]).is_err());
        }
    }
}
