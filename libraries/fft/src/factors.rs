//! Splits a length among passes, and a pass among stages.

use crate::layout::MAX_STAGES;
use crate::roots::MAX_RADIX;

/// Whether a length is a product of radices, so that it has no prime factor above 13.
pub(crate) fn is_smooth(mut length: usize) -> bool {
    for radix in 2..=MAX_RADIX {
        while length.is_multiple_of(radix) {
            length /= radix;
        }
    }
    length == 1
}

/// The fewest radices whose product is `length`, largest first, if one pass can have that many. The first is a multiple
/// of `lanes`, if that takes no more of them.
pub(crate) fn radices(length: usize, lanes: usize) -> Option<Vec<usize>> {
    let filling = |count| split(length, count, MAX_RADIX, &|_| true, lanes);
    (1..=MAX_STAGES).find_map(|count| filling(count).or_else(|| split(length, count, MAX_RADIX, &|_| true, 1)))
}

/// The fewest lengths of passes whose product is the smooth `length`. `fits` must accept every radix.
pub(crate) fn passes(length: usize, longest: usize, fits: &dyn Fn(usize) -> bool) -> Vec<usize> {
    let lengths = (1..=usize::BITS as usize).find_map(|count| split(length, count, longest, fits, 1));
    lengths.expect("a smooth length is a product of radices")
}

/// Splits `length` into `count` factors in descending order, of which the first is the least possible multiple of `unit`.
fn split(length: usize, count: usize, most: usize, fits: &dyn Fn(usize) -> bool, unit: usize) -> Option<Vec<usize>> {
    if count == 0 {
        return (length == 1).then(Vec::new);
    }
    let can_be_first = |&factor: &usize| {
        length.is_multiple_of(factor) && factor.saturating_pow(count as u32) >= length && fits(factor)
    };
    let with_rest = |factor| Some([vec![factor], split(length / factor, count - 1, factor, fits, 1)?].concat());
    (unit..=most.min(length)).step_by(unit).filter(can_be_first).find_map(with_rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factors_are_few_and_even() {
        let found = [1, 13, 1000, 1024, 4096, 17, 3125].map(|length| radices(length, 1));
        let wanted: [&[usize]; 5] = [&[1], &[13], &[10, 10, 10], &[16, 8, 8], &[16, 16, 16]];
        assert_eq!(found[..5], wanted.map(|list| Some(list.to_vec())));
        assert_eq!(found[5..], [None, None]);
        assert_eq!([1, 16].map(|lanes| radices(512, lanes).unwrap()), [[8, 8, 8], [16, 8, 4]]);
        assert_eq!([1 << 20, 1 << 21].map(|n| passes(n, 1024, &|_| true)), [vec![1024; 2], vec![128; 3]]);
    }
}
