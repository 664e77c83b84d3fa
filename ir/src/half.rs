//! The floats of 16 bits. The IR holds one as its bits in an `I16`, and computes with it in `F32`.

/// A format of 16 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    /// IEEE 754's binary16.
    F16,
    /// The high half of an `f32`.
    Bf16,
}

impl Half {
    pub const ALL: [Self; 2] = [Self::F16, Self::Bf16];

    /// Turns the exponent bias of an `f16` into that of an `f32`, once its bits have been shifted into place.
    pub const F16_REBIAS: u32 = (127 - 15) << 23;
    /// The value of the last bit of a subnormal `f16`.
    pub const F16_TINY: f32 = 1.0 / (1 << 24) as f32;

    /// The bits of the equal `f32`. A NaN keeps its sign and its payload, and becomes quiet.
    pub fn widen(self, bits: u16) -> u32 {
        let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
        sign | match (self, magnitude) {
            (Self::Bf16, ..=0x7f80) => magnitude << 16,
            (Self::Bf16, _) => 0x40_0000 | magnitude << 16,
            (Self::F16, ..0x400) => (magnitude as f32 * Self::F16_TINY).to_bits(),
            (Self::F16, 0x400..0x7c00) => (magnitude << 13) + Self::F16_REBIAS,
            (Self::F16, 0x7c00) => 0x7f80_0000,
            (Self::F16, _) => 0x7fc0_0000 | magnitude << 13,
        }
    }

    /// Rounds the `f32` with these bits, with ties to even. A NaN keeps its sign and the top of its payload, and
    /// becomes quiet.
    pub fn narrow(self, bits: u32) -> u16 {
        // Adding just under half a ULP, plus 1 if the last kept bit is odd, rounds ties to even.
        let round = |bits: u32, dropped: u32| (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
        let (sign, bits) = (bits >> 16 & 0x8000, bits & 0x7fff_ffff);
        let value = f32::from_bits(bits);
        let magnitude = match self {
            Self::Bf16 if value.is_nan() => 0x40 | bits >> 16,
            Self::Bf16 => round(bits, 16),
            Self::F16 if value.is_nan() => 0x7e00 | bits >> 13 & 0x3ff,
            Self::F16 if value < 1024.0 * Self::F16_TINY => (value / Self::F16_TINY).round_ties_even() as u32,
            Self::F16 => round(bits - Self::F16_REBIAS, 13).min(0x7c00),
        };
        (sign | magnitude) as u16
    }
}
