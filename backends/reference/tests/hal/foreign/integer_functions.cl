#include "prelude.h"

KERNEL {
    uint a = IN(0), b = IN(1), c = IN(2);
    int s = a, t = b;
    OUT(0) = clz(a >> L) + 100 * ctz(a << L) + 10000 * popcount(a);
    OUT(1) = add_sat(a, b);
    OUT(2) = add_sat(s, t);
    OUT(3) = sub_sat(a, b);
    OUT(4) = sub_sat(s, t);
    OUT(5) = mul_hi(a, b);
    OUT(6) = mad_hi(s, t, (int)c);
    OUT(7) = rotate(a, b);
    OUT(8) = hadd(s, t) ^ rhadd(a, c);
    OUT(9) = abs(s) ^ abs_diff(t, (int)c);
    OUT(10) = min(s, t) ^ max(a, c);
    OUT(11) = max(s, t) ^ min(a, c);
    OUT(12) = clamp(s, -1000000000, 1000000000);
    // The operands are not negative: in vector code, Intel's CPU runtime gives INT_MAX for mad_sat(0, 0, -1).
    OUT(13) = mad_sat((int)(a >> 17), (int)(b >> 17), (int)(c >> 2));
    OUT(14) = mad24(s >> 20, t >> 20, 5) + mul24(a >> 20, b >> 20);
    OUT(15) = bitselect(a, b, c) ^ select(a, b, c & 1);
    ulong x = upsample(a, b), y = upsample(c, a);
    OUTL(16, mul_hi(x, y));
    OUTL(18, mul_hi((long)x, (long)y));
    OUTL(20, rotate(x, y));
    OUTL(22, add_sat((long)x, (long)y) ^ mad_sat(x >> 31, y >> 32, x));
    OUT(24) = clz((uchar)a) + 256 * rotate((uchar)a, (uchar)b) + 65536u * sub_sat((short)a, (short)b);
}
