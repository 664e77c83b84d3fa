//! The faults of a driver's compiler that Falx can avoid.

bitflags::bitflags! {
    /// The faults and weaknesses of a driver's compiler. For each flag that a backend sets in
    /// [`DeviceInfo::workarounds`](crate::DeviceInfo::workarounds), Falx emits SPIR-V that avoids the pattern.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Workarounds: u32 {
        /// It crashes on a loop in which one phi feeds another, as in `(x, y) = (y, x + y)`.
        const CHAINED_PHIS = 1 << 0;
        /// It crashes when the bits of an `f32` are widened and stored beside a zero.
        const WIDENED_FLOAT_BITS = 1 << 1;
        /// It takes a negated float to be the same in a whole work-group, which gives wrong results after a barrier.
        const UNIFORM_NEGATION = 1 << 2;
        /// It crashes where uniform branches join after some work-items have left.
        const UNIFORM_JOINS = 1 << 3;
        /// It vectorises loops across their iterations, and reorders or loses their updates.
        const LOOP_VECTORIZER = 1 << 4;
        /// It masks the operands of a fused multiply-add by the tests above it, which makes some loops slow.
        const MASKED_FMA = 1 << 5;
        /// It relaxes float arithmetic only where an instruction has the `FPFastMathMode` decoration of
        /// `SPV_INTEL_fp_fast_math_mode`.
        const FAST_MATH_DECORATIONS = 1 << 6;
        /// It has several versions of functions such as the sine, which round differently, and chooses one by the
        /// surrounding code. A kernel that calls one is never fused.
        const ROUNDING_BY_CONTEXT = 1 << 7;
        /// It runs a sub-group in the lanes of a vector, and any branch that might divide the lanes makes the accesses
        /// behind it several times slower. It has sub-groups of 32 on request, by the `SubgroupSize` execution mode.
        const MASKED_ACCESSES = 1 << 12;
        /// It stores to the wrong element of a private array if the index is one of two constants.
        const SELECTED_INDICES = 1 << 13;
        /// It may take a subnormal `f32` operand or result for zero, as Vulkan allows.
        const FLUSHED_F32 = 1 << 14;
        /// The same for `f64`.
        const FLUSHED_F64 = 1 << 15;
        /// It may round the product of an `f32` multiply-add, as Vulkan allows.
        const UNFUSED_F32 = 1 << 16;
        /// The same for `f64`.
        const UNFUSED_F64 = 1 << 17;
        /// Its `f32` multiply-add may take a subnormal operand or result for zero, even if no other instruction does.
        const FLUSHED_FMA_F32 = 1 << 18;
        /// Its `OpFDiv` is correctly rounded for every operand. It is then the quotient, and too slow for an estimate.
        const ROUNDED_DIVISION = 1 << 19;
        /// It gets some arithmetic on 8- and 16-bit integers wrong.
        const NARROW_ARITHMETIC = 1 << 20;
        /// It loses the upper half of a 64-bit sum or difference that saturates.
        const SATURATING_SUMS = 1 << 21;
        /// It takes a mask of a float's sign bit for float arithmetic, which changes the bits of a NaN.
        const SIGN_MASKS = 1 << 22;
        /// It may use one remainder of a division in place of another.
        const MIXED_REMAINDERS = 1 << 23;
        /// It takes any integer that is not zero for odd, in some uses of the lowest bit.
        const LOWEST_BITS = 1 << 24;
        /// It crashes on some loops that carry a boolean from one turn to the next.
        const CARRIED_BOOLEANS = 1 << 25;
        /// If all the lanes of a sub-group share an address, it may load from there when none of them is active.
        const INACTIVE_LOADS = 1 << 26;
        /// It takes the larger subnormal numbers for normal ones, where it merges tests of a float's class.
        const FLOAT_CLASSES = 1 << 29;
    }
}

impl Workarounds {
    /// The wrong rewrites of NVIDIA's compiler for Vulkan.
    pub const PEEPHOLES: Self = Self::NARROW_ARITHMETIC
        .union(Self::SATURATING_SUMS)
        .union(Self::SIGN_MASKS)
        .union(Self::MIXED_REMAINDERS)
        .union(Self::LOWEST_BITS)
        .union(Self::CARRIED_BOOLEANS)
        .union(Self::FLOAT_CLASSES);
}
