#include "prelude.h"

KERNEL {
    float4 a = (float4)(UNIT(0), UNIT(1), UNIT(2), UNIT(3)) + 0.1f, b = a.wzxy * 2 - 1;
    OUTF(0, dot(a, b));
    OUTF(1, length(a.xyz));
    OUTF(2, distance(a, b));
    vstore4(as_uint4(normalize(a)), 1, &OUT(0));
    vstore4(as_uint4(cross(a, b)), 2, &OUT(0));
    vstore3(as_uint3(cross(a.xyz, b.zyx)), 4, &OUT(0));
}
