#include "prelude.h"

void order(local uint *keys, uint own, uint other, bool ascending) {
    if (other > own && (keys[own] > keys[other]) == ascending) {
        uint kept = keys[own];
        keys[own] = keys[other];
        keys[other] = kept;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL {
    scratch[L] = IN(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint size = 2; size <= 64; size *= 2)
        for (uint stride = size / 2; stride; stride /= 2) order(scratch, L, L ^ stride, !(L & size));
    OUT(0) = scratch[L];
}
