
// Arithmetic on one float of 16 bits. NVIDIA's assembler pairs neighbouring operations into one instruction with two
// lanes. It never contracts an operation that names its rounding.
#define ON_HALVES(name, code) INLINE u16 name(u16 a, u16 b) { u16 r; asm(code : "=h"(r) : "h"(a), "h"(b)); return r; }

// These give one NaN for all.
INLINE f32 widen_f16(u16 a) { f32 r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(a)); return r; }
INLINE u16 narrow_f16(f32 a) { u16 r; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(r) : "f"(a)); return r; }
INLINE u16 narrow_bf16(f32 a) { u16 r; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(r) : "f"(a)); return r; }
// This leaves a signalling NaN as it is.
INLINE f32 widen_bf16(u16 a) { return __uint_as_float((u32)a << 16); }

INLINE f32 widen_f16_with_payload(u16 a) {
    f32 r = widen_f16(a);
    return r == r ? r : __uint_as_float((u32)(i32)(i16)a << 13 | 0x7fc00000);
}
INLINE u16 narrow_f16_with_payload(f32 a) {
    u32 bits = __float_as_uint(a);
    u16 r = narrow_f16(a);
    return a == a ? r : (u16)(bits >> 16 & 0x8000 | bits >> 13 & 0x3ff | 0x7e00);
}
INLINE f32 widen_bf16_with_payload(u16 a) {
    f32 r = widen_bf16(a);
    return r == r ? r : widen_bf16(a | 0x40);
}
INLINE u16 narrow_bf16_with_payload(f32 a) {
    u16 r = narrow_bf16(a);
    return a == a ? r : (u16)(__float_as_uint(a) >> 16 | 0x40);
}

#if __CUDA_ARCH__ == 610
// These GPUs have far fewer units for f16 than for f32.
INLINE u16 add_f16(u16 a, u16 b) { return narrow_f16(widen_f16(a) + widen_f16(b)); }
INLINE u16 sub_f16(u16 a, u16 b) { return narrow_f16(widen_f16(a) - widen_f16(b)); }
INLINE u16 mul_f16(u16 a, u16 b) { return narrow_f16(widen_f16(a) * widen_f16(b)); }
#else
ON_HALVES(add_f16, "add.rn.f16 %0, %1, %2;")
ON_HALVES(sub_f16, "sub.rn.f16 %0, %1, %2;")
ON_HALVES(mul_f16, "mul.rn.f16 %0, %1, %2;")
#endif

// Before compute capability 9.0 the only arithmetic on bf16 is the multiply-add. The constants are 1, -1 and -0.
ON_HALVES(add_bf16, "{ .reg .b16 k; mov.b16 k, 0x3f80; fma.rn.bf16 %0, %2, k, %1; }")
ON_HALVES(sub_bf16, "{ .reg .b16 k; mov.b16 k, 0xbf80; fma.rn.bf16 %0, %2, k, %1; }")
ON_HALVES(mul_bf16, "{ .reg .b16 k; mov.b16 k, 0x8000; fma.rn.bf16 %0, %1, %2, k; }")

#define DOT(name, types) INLINE u32 name(u32 a, u32 b, u32 sum) { \
    u32 r; asm("dp4a." types " %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(sum)); return r; }
DOT(signed_dot, "s32.s32")
DOT(unsigned_dot, "u32.u32")
DOT(mixed_dot, "s32.u32")
