//! The function of a counter and a key from which every number comes.

use falx::device;

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// What each round adds to the key.
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// Philox4x32-10, as defined by Salmon, Moraes, Dror and Shaw and their library Random123: four random words for each
/// value of `counter`, which differ for each `key`.
///
/// ```
/// assert_eq!(falx_random::philox4x32_10([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
/// ```
#[device]
pub fn philox4x32_10(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let (mut words, mut key) = (counter, key);
    #[unroll]
    for _ in 0..10 {
        let (low, high) = (MULTIPLIERS[0] * words[0] as u64, MULTIPLIERS[1] * words[2] as u64);
        words =
            [(high >> 32) as u32 ^ words[1] ^ key[0], high as u32, (low >> 32) as u32 ^ words[3] ^ key[1], low as u32];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    words
}
