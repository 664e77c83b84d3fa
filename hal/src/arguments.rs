//! The bytes of a launch's arguments, on a device whose environment is Vulkan.

use crate::{Argument, Memory};

/// Where arguments of these sizes lie when they are packed, as ranges of bytes.
pub fn argument_layout(sizes: impl IntoIterator<Item = usize>) -> impl Iterator<Item = std::ops::Range<usize>> {
    sizes.into_iter().scan(0usize, |end, bytes| {
        let bytes = bytes.max(4);
        let start = end.next_multiple_of(bytes);
        *end = start + bytes;
        Some(start..*end)
    })
}

/// Replaces the contents of `packed` with the arguments, as [the ABI](crate::vulkan#arguments) lays them out.
/// `address` gives the device address of a memory.
pub fn pack_arguments(arguments: &[Argument], mut address: impl FnMut(Memory) -> u64, packed: &mut Vec<u8>) {
    let size = |argument: &Argument| if let Argument::Scalar { bytes, .. } = *argument { bytes.into() } else { 8 };
    let passed = arguments.iter().filter(|argument| !matches!(argument, Argument::Local(_)));
    packed.clear();
    for (argument, place) in passed.clone().zip(argument_layout(passed.map(size))) {
        let bits = match *argument {
            Argument::Memory(memory) => address(memory),
            Argument::Scalar { bits, bytes } => bits & u64::MAX >> (64 - 8 * bytes),
            Argument::Local(_) => unreachable!("local memory was filtered out"),
        };
        packed.resize(place.start, 0);
        packed.extend_from_slice(&bits.to_le_bytes()[..place.len()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_scalars_take_a_word_and_wide_arguments_are_aligned() {
        let scalar = |bits, bytes| Argument::Scalar { bits, bytes };
        let arguments =
            [scalar(0xff01, 1), Argument::Memory(Memory::from_raw(2)), Argument::Local(16), scalar(3, 2), scalar(4, 4)];
        let mut packed = vec![9];
        pack_arguments(&arguments, |memory| memory.raw() << 8, &mut packed);
        assert_eq!(packed, [1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0]);
    }
}
