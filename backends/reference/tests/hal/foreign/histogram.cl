#include "prelude.h"

KERNEL {
    if (L < 8) scratch[L] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&scratch[IN(0) % 8]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (L < 8) atomic_add(&out[L], scratch[L]);
    atomic_max(&out[8], IN(0) / 3);
    atomic_min((global int *)&out[9], (int)IN(0) / 3);
    atomic_xor(&out[10], IN(0));
    atomic_or(&out[11], 1u << IN(0) % 20);
    atomic_sub(&out[12], L);
    atomic_dec(&out[13]);
    atomic_max((global int *)&out[14], (int)IN(0) / 3);
    for (uint seen = 0, old; (old = atomic_cmpxchg(&out[15], seen, seen + L)) != seen;) seen = old;
}
