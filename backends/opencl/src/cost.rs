//! What a kernel can cost in time and in stack, as far as its SPIR-V shows.

use std::collections::HashSet;

use falx_hal::Launch;
use spirv::{Op, StorageClass};

/// The most instructions, summed over its work-items, that a brief launch may run. They take about as long as waking a
/// thread and hearing back from it.
const BRIEF: u64 = 1 << 16;

/// The most that a brief launch may spill to its caller's stack.
const SHALLOW_BYTES: usize = 32 << 10;

/// One `f64` for each of 16 work-items.
const VALUE_BYTES: usize = 128;

const HEADER_WORDS: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cost {
    instructions: u32,
    /// Whether the kernel has no loop, call or barrier, and no private or local memory, which would take stack.
    is_simple: bool,
}

impl Cost {
    pub fn of(module: &[u32]) -> Self {
        const ON_THE_STACK: [u32; 2] = [StorageClass::Function as u32, StorageClass::Workgroup as u32];
        let (mut rest, mut labels) = (module.get(HEADER_WORDS..).unwrap_or_default(), HashSet::<u32>::new());
        let (mut instructions, mut is_simple) = (0u32, true);
        while let Some(&first) = rest.first()
            && let Some(([_, operands @ ..], after)) = rest.split_at_checked((first >> 16) as usize)
        {
            rest = after;
            match Op::from_u32(first & 0xFFFF) {
                Some(Op::Line | Op::NoLine) => continue,
                Some(Op::Label) => labels.extend(operands),
                None | Some(Op::FunctionCall | Op::ControlBarrier | Op::CopyMemorySized) => is_simple = false,
                Some(Op::TypePointer) => is_simple &= operands.get(1).is_some_and(|it| !ON_THE_STACK.contains(it)),
                // Every loop has a branch to an earlier block.
                Some(Op::Branch | Op::BranchConditional | Op::Switch) => {
                    is_simple &= !operands.iter().any(|id| labels.contains(id));
                }
                Some(_) => {}
            }
            instructions = instructions.saturating_add((!labels.is_empty()).into());
        }
        Self { instructions, is_simple: is_simple && rest.is_empty() && instructions > 0 }
    }

    /// The stack that a vectorising compiler would take if every value were spilt.
    pub fn spill_bytes(self) -> usize {
        self.instructions as usize * VALUE_BYTES
    }

    /// Whether the caller may run the launch itself. With several work-groups it might wait, and be given other work.
    pub fn is_brief(self, launch: &Launch) -> bool {
        let items: usize = launch.group_size.iter().product();
        let is_small = launch.group_count == [1; 3] && u64::from(self.instructions) * items as u64 <= BRIEF;
        self.is_simple && is_small && self.spill_bytes() <= SHALLOW_BYTES
    }

    /// Prefixes a driver's binary with the cost, which cannot be recovered from machine code.
    pub fn attach(self, binary: &[u8]) -> Vec<u8> {
        [&[self.is_simple.into()], &self.instructions.to_le_bytes()[..], binary].concat()
    }

    pub fn detach(bytes: &[u8]) -> (Self, &[u8]) {
        let Some((&[is_simple, count @ ..], binary)) = bytes.split_first_chunk::<5>() else {
            return (Self::default(), bytes);
        };
        (Self { instructions: u32::from_le_bytes(count), is_simple: is_simple == 1 }, binary)
    }
}

#[cfg(test)]
mod tests {
    use falx_hal::Program;

    use super::*;

    fn cost(instructions: &[(Op, &[u32])]) -> Cost {
        let mut words = vec![0; HEADER_WORDS];
        for (op, operands) in instructions {
            words.push((operands.len() as u32 + 1) << 16 | *op as u32);
            words.extend(*operands);
        }
        Cost::of(&words)
    }

    fn simple(instructions: u32) -> Cost {
        Cost { instructions, is_simple: true }
    }

    fn with(op: Op, operands: &[u32]) -> Cost {
        cost(&[(Op::TypeVoid, &[1]), (Op::Label, &[10]), (Op::Line, &[2, 3, 4]), (op, operands), (Op::Label, &[11])])
    }

    #[test]
    fn only_what_runs_once_and_off_the_stack_is_simple() {
        assert_eq!(with(Op::Branch, &[11]), simple(3));
        assert_eq!(with(Op::TypePointer, &[5, StorageClass::CrossWorkgroup as u32, 1]), simple(3));
        for (op, operands) in [
            (Op::Branch, &[10][..]),
            (Op::BranchConditional, &[5, 11, 10]),
            (Op::Switch, &[5, 11, 0, 10]),
            (Op::FunctionCall, &[1, 5, 6]),
            (Op::ControlBarrier, &[5, 5, 5]),
            (Op::CopyMemorySized, &[5, 6, 7]),
            (Op::TypePointer, &[5, StorageClass::Function as u32, 1]),
            (Op::TypePointer, &[5, StorageClass::Workgroup as u32, 1]),
        ] {
            assert_eq!(with(op, operands), Cost { instructions: 3, is_simple: false }, "{op:?}");
        }
    }

    #[test]
    fn a_malformed_module_is_not_simple() {
        for words in [&[][..], &[0; 6], &[0, 0, 0, 0, 0, 9 << 16], &[0, 0, 0, 0, 0, 1 << 16 | Op::Label as u32]] {
            assert!(!Cost::of(words).is_simple);
        }
    }

    #[test]
    fn a_brief_launch_is_one_small_group_of_a_short_kernel() {
        let is_brief = |cost: Cost, count, size| cost.is_brief(&Launch::new(Program::from_raw(1), count, size));
        assert!(is_brief(simple(16), [1; 3], [16; 3]) && !is_brief(simple(17), [1; 3], [16; 3]));
        assert!(is_brief(simple(256), [1; 3], [1; 3]) && !is_brief(simple(257), [1; 3], [1; 3]));
        assert!(!is_brief(simple(1), [1, 2, 1], [1; 3]) && !is_brief(Cost::default(), [1; 3], [1; 3]));
    }

    #[test]
    fn the_cost_travels_with_a_binary() {
        assert_eq!(Cost::detach(&simple(300).attach(b"code")), (simple(300), &b"code"[..]));
    }
}
