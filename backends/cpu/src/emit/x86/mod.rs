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
        features: Features { isa, has_fma: is_wide, has_vectors: is_wide, gathers: is_wide && gathers_quickly() },
        new_image: Box::new(|| Box::new(Executable::default())),
    })
}

/// Gathers lose to single loads on AMD's processors before Zen 4, which was their first with AVX-512. They lose too on
/// Intel's with the microcode against Downfall, which a virtual machine hides. Intel's with AVX-VNNI came after that.
fn gathers_quickly() -> bool {
    let is_intel = std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Genu";
    std::arch::is_x86_feature_detected!("avxvnni") || !is_intel && std::arch::is_x86_feature_detected!("avx512f")
}
