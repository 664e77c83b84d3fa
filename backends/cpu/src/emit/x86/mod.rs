//! Code to x86-64 machine code: `select` picks instructions over virtual registers, `allocate` gives them real ones
//! through `regalloc2`, and `encode` writes the bytes through `iced-x86`.

mod allocate;
mod encode;
mod function;
mod image;
mod opcode;
mod select;
mod stack;

use self::image::Executable;
use super::Machine;
use crate::code::{Features, Isa};

/// Returns `None` if the host lacks the instruction set.
pub(super) fn machine(isa: Isa) -> Option<Machine> {
    macro_rules! has {
        ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    let has_avx2 = has!("avx2", "fma", "f16c", "lzcnt", "popcnt");
    let is_present = match isa {
        Isa::Sse2 => true,
        Isa::Avx2 => has_avx2,
        Isa::Avx512 => has_avx2 && has!("avx512f", "avx512vl", "avx512dq", "avx512bw", "avx512cd"),
        Isa::Portable => false,
    };
    let is_wide = isa.is_wide();
    is_present.then(|| Machine {
        features: Features {
            isa,
            has_fma: is_wide,
            has_vectors: is_wide,
            gathers: is_wide && gathers_quickly(),
            cache_bytes: is_wide.then(last_cache_bytes),
        },
        new_image: Box::new(|| Box::new(Executable::default())),
    })
}

/// Gathers lose to single loads on AMD's processors before Zen 4, which was their first with AVX-512. They lose too on
/// Intel's with the microcode against Downfall, which a virtual machine hides. Intel's with AVX-VNNI came after that.
fn gathers_quickly() -> bool {
    let is_intel = std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Genu";
    std::arch::is_x86_feature_detected!("avxvnni") || !is_intel && std::arch::is_x86_feature_detected!("avx512f")
}

/// The size of the largest cache, or `usize::MAX` if the processor does not tell. AMD lists its caches in another leaf.
fn last_cache_bytes() -> usize {
    use std::arch::x86_64::{__cpuid, __cpuid_count, CpuidResult};
    let leaves = [4, 0x8000_001d].into_iter().filter(|&leaf: &u32| leaf <= __cpuid(leaf & 1 << 31).eax);
    let caches =
        leaves.flat_map(|leaf| (0..8).map(move |k| __cpuid_count(leaf, k)).take_while(|it| it.eax & 0x1f != 0));
    // The ways, the partitions, the size of a line and the sets are each given less one.
    let bytes = |CpuidResult { ebx, ecx, .. }: CpuidResult| -> usize {
        [ebx >> 22, ebx >> 12 & 0x3ff, ebx & 0xfff, ecx].map(|it| it as usize + 1).iter().product()
    };
    caches.map(bytes).max().unwrap_or(usize::MAX)
}
