//! Places local variables in CUDA's shared memory.

use falx_ir::{Kernel, Memory};

/// A kernel may declare this much as static arrays. More must be dynamic, which is to say asked for at each launch.
const MAX_STATIC_BYTES: u64 = 48 << 10;
/// The alignment of the start of dynamic memory, when it holds variables.
const MAX_ALIGNMENT: u64 = 1024;

/// The variables that lie at the start of dynamic shared memory.
#[derive(Default)]
pub(crate) struct SharedMemory {
    /// The number of each one's memory, and its offset.
    starts: Vec<(usize, u64)>,
    /// Their size together, as a multiple of 16.
    pub dynamic_bytes: u32,
}

impl SharedMemory {
    /// Static arrays are better where they fit, since the compiler knows that they do not overlap. They are
    /// aligned only to 16 bytes.
    pub fn of(kernel: &Kernel, needs_alignment: bool) -> Self {
        let size = |(number, memory): (usize, &Memory)| match memory {
            Memory::Local(ty) => Some((number, ty.bytes().next_multiple_of(8))),
            _ => None,
        };
        let mut variables: Vec<(usize, u64)> = kernel.memories.iter().enumerate().filter_map(size).collect();
        if !needs_alignment && variables.iter().map(|it| it.1.next_multiple_of(16)).sum::<u64>() <= MAX_STATIC_BYTES {
            return Self::default();
        }
        // In this order each variable is aligned to the power of two that divides its size, with no padding.
        variables.sort_by_key(|it| std::cmp::Reverse(it.1.trailing_zeros()));
        let (mut starts, mut end) = (Vec::new(), 0u64);
        for (number, bytes) in variables {
            starts.push((number, end));
            end = end.saturating_add(bytes);
        }
        Self { starts, dynamic_bytes: end.min(1 << 31).next_multiple_of(16) as u32 }
    }

    pub fn start_of(&self, memory: usize) -> Option<u64> {
        self.starts.iter().find(|it| it.0 == memory).map(|it| it.1)
    }

    pub fn declaration(&self) -> String {
        let alignment = if self.starts.is_empty() { 16 } else { MAX_ALIGNMENT };
        format!("\nextern __shared__ __align__({alignment}) u8 local_memory[];\n")
    }
}
