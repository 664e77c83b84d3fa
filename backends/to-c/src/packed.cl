
// OpenCL C converts an f16 only on its way to or from memory. These may give any NaN for a NaN.
static f32 widen_f16(any_u16 a) { return vload_half(0, (half*)&a); }
static u16 narrow_f16(f32 a) { any_u16 r; vstore_half_rte(a, 0, (half*)&r); return r; }

static f32 widen_f16_with_payload(u16 a) {
    f32 r = widen_f16(a);
    return r == r ? r : as_float((u32)(i32)(i16)a << 13 | 0x7fc00000);
}
static u16 narrow_f16_with_payload(f32 a) {
    u16 r = narrow_f16(a);
    return a == a ? r : (u16)((as_uint(a) >> 16 & 0x8000) | (as_uint(a) >> 13 & 0x3ff) | 0x7e00);
}

static u16 add_f16(u16 a, u16 b) { return narrow_f16(widen_f16(a) + widen_f16(b)); }
static u16 sub_f16(u16 a, u16 b) { return narrow_f16(widen_f16(a) - widen_f16(b)); }
static u16 mul_f16(u16 a, u16 b) { return narrow_f16(widen_f16(a) * widen_f16(b)); }
