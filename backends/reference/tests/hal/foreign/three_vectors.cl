#include "prelude.h"

KERNEL {
    local uint3 tile[64];
    tile[L] = vload3(I % 80, in) + L;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint3 other = tile[63 - L];
    other.y = G;
    vstore3(other.zxy * 3, 1, &OUT(0));
}
