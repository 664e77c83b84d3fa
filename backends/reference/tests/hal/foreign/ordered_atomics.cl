#include "prelude.h"

KERNEL {
    global atomic_uint *arrived = (global atomic_uint *)&out[31];
    OUT(0) = IN(0);
    if (atomic_fetch_add_explicit(arrived, 1, memory_order_acq_rel, memory_scope_device) == n - 1) {
        uint sum = 0;
        for (uint i = 0; i < n; i++) sum += out[i * 32];
        out[30] = sum;
    }
    global atomic_uint *own = (global atomic_uint *)&OUT(1);
    atomic_store(own, L);
    OUT(2) = atomic_exchange(own, IN(1));
    atomic_fetch_and(own, IN(2));
    OUT(3) = atomic_load(own);
}
