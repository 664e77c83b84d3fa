//! Whether a launch is sure to be brief.

use std::collections::HashSet;

use falx_hal::Launch;
use spirv::{Op, StorageClass};

/// The instructions, over all of its work-items, that a brief launch may run. That many take about as long as it does
/// to wake a thread and hear back from it.
const BRIEF: u64 = 1 << 16;

const HEADER_WORDS: usize = 5;

/// The most instructions that one work-item of a kernel can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cost(u32);

impl Cost {
    const UNBOUNDED: Self = Self(u32::MAX);

    /// A kernel with private or local memory or a barrier counts as unbounded: drivers keep those on a thread's stack.
    pub fn of(module: &[u32]) -> Self {
        Self::count(module).map_or(Self::UNBOUNDED, Self)
    }

    fn count(module: &[u32]) -> Option<u32> {
        const ON_THE_STACK: [u32; 2] = [StorageClass::Function as u32, StorageClass::Workgroup as u32];
        let (mut rest, mut labels, mut count) = (module.get(HEADER_WORDS..)?, HashSet::<u32>::new(), 0u32);
        while let Some(&first) = rest.first() {
            let (instruction, after) = rest.split_at_checked((first >> 16) as usize)?;
            let operands = instruction.get(1..)?;
            rest = after;
            match Op::from_u32(first & 0xFFFF)? {
                Op::FunctionCall | Op::ControlBarrier | Op::CopyMemorySized => return None,
                Op::TypePointer if ON_THE_STACK.contains(operands.get(1)?) => return None,
                // Every loop has a branch to a block that stands earlier.
                Op::Branch | Op::BranchConditional | Op::Switch if operands.iter().any(|id| labels.contains(id)) => {
                    return None;
                }
                Op::Label => drop(labels.insert(*operands.first()?)),
                Op::Line | Op::NoLine => {}
                _ => count = count.checked_add((!labels.is_empty()).into())?,
            }
        }
        Some(count)
    }

    pub fn is_brief(self, launch: &Launch) -> bool {
        let extents = launch.group_count.iter().chain(&launch.group_size);
        extents.fold(u64::from(self.0.max(1)), |total, &extent| total.saturating_mul(extent as u64)) <= BRIEF
    }

    /// A driver's binary with the cost, which cannot be told from it, in front.
    pub fn attach(self, binary: &[u8]) -> Vec<u8> {
        [&self.0.to_le_bytes(), binary].concat()
    }

    pub fn detach(bytes: &[u8]) -> (Self, &[u8]) {
        bytes
            .split_first_chunk()
            .map_or((Self::UNBOUNDED, bytes), |(cost, rest)| (Self(u32::from_le_bytes(*cost)), rest))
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

    fn with(op: Op, operands: &[u32]) -> Cost {
        cost(&[(Op::TypeVoid, &[1]), (Op::Label, &[10]), (Op::Line, &[2, 3, 4]), (op, operands), (Op::Label, &[11])])
    }

    #[test]
    fn only_what_runs_once_and_off_the_stack_is_bounded() {
        assert_eq!(with(Op::Branch, &[11]), Cost(1));
        assert_eq!(with(Op::TypePointer, &[5, StorageClass::CrossWorkgroup as u32, 1]), Cost(1));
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
            assert_eq!(with(op, operands), Cost::UNBOUNDED, "{op:?}");
        }
    }

    #[test]
    fn a_malformed_module_is_unbounded() {
        for words in [&[][..], &[0; 6], &[0, 0, 0, 0, 0, 9 << 16], &[0, 0, 0, 0, 0, 1 << 16 | Op::Label as u32]] {
            assert_eq!(Cost::of(words), Cost::UNBOUNDED);
        }
    }

    #[test]
    fn a_launch_is_brief_by_all_of_its_work_items() {
        let is_brief = |cost: Cost, groups| cost.is_brief(&Launch::new(Program::from_raw(1), groups, [8, 4, 2]));
        assert!(is_brief(Cost(16), [4, 4, 4]));
        assert!(!is_brief(Cost(17), [4, 4, 4]) && !is_brief(Cost(0), [usize::MAX; 3]));
        assert!(!is_brief(Cost::UNBOUNDED, [1; 3]));
    }

    #[test]
    fn the_cost_travels_with_a_binary() {
        assert_eq!(Cost::detach(&Cost(300).attach(b"code")), (Cost(300), &b"code"[..]));
    }
}
