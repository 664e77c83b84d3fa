//! What the processor offers, as far as that decides which code is built.

/// An instruction set that the device can compile for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isa {
    /// x86-64 with 512-bit vectors and mask registers: the F, VL, DQ, BW and CD parts of AVX-512.
    Avx512,
    /// x86-64 with 256-bit vectors, fused multiply-adds and F16C.
    Avx2,
    /// What every x86-64 processor has. Its code is scalar.
    Sse2,
    /// Whatever Cranelift makes for the host, with 128-bit vectors.
    #[default]
    Portable,
}

impl Isa {
    /// The best comes first.
    pub const ALL: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Sse2, Self::Portable];

    /// Its name in `FALX_CPU_ISA`.
    pub fn name(self) -> &'static str {
        ["avx512", "avx2", "sse2", "portable"][self as usize]
    }

    /// The size of a vector register. A wider vector takes several.
    pub(crate) fn register_bytes(self) -> usize {
        [64, 32, 16, 16][self as usize]
    }

    pub(crate) fn registers(self) -> usize {
        if self == Self::Avx512 || cfg!(target_arch = "aarch64") { 32 } else { 16 }
    }

    /// Whether it has wide vectors, with shuffles of any lanes, shifts by lane, and conversions of `f16`.
    pub(crate) fn is_wide(self) -> bool {
        matches!(self, Self::Avx512 | Self::Avx2)
    }

    /// Whether one instruction loads or stores some of the neighbouring lanes of this size.
    pub(crate) fn masks(self, bytes: u8) -> bool {
        self == Self::Avx512 || self == Self::Avx2 && bytes >= 4
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features {
    pub isa: Isa,
    pub has_fma: bool,
    pub has_vectors: bool,
    /// Whether its gather instructions are faster than single loads.
    pub gathers: bool,
    /// The size of its last cache, if it has stores that bypass the caches.
    pub cache_bytes: Option<usize>,
}
