#include "prelude.h"

KERNEL {
    uint4 a = vload4(I % 64, in), b = (uint4)(IN(0), IN(1), 3, L);
    int4 mask = a > b;
    uint8 wide = (uint8)(a + b, a.wzyx * b.xxyy);
    wide.odd >>= b;
    vstore8(wide, 0, &OUT(0));
    vstore4(select(a, b, mask) + (mask ? 1u : 2u), 2, &OUT(0));
    OUT(12) = any(mask) + 2 * all(mask);
    a[L % 4] = 9;
    OUT(13) = a[G] + a.x;
    float2 f = convert_float2(b.zw) * 1.5f;
    vstore2(as_uint2(-f.yx), 7, &OUT(0));
}
