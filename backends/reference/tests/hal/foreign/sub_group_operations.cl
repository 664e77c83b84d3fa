#include "prelude.h"

__attribute__((intel_reqd_sub_group_size(8))) KERNEL {
    uint x = IN(0);
    OUT(0) = get_sub_group_local_id() + 100 * get_sub_group_id() + 10000 * get_num_sub_groups();
    OUT(1) = sub_group_reduce_add(x);
    OUT(2) = sub_group_scan_exclusive_max((int)x);
    OUT(3) = sub_group_broadcast(x, 5);
    OUT(4) = !sub_group_any(x % 8 == 0);
    scratch[L] = x;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    OUT(5) = scratch[L ^ 3];
    OUT(6) = sub_group_shuffle(x, x % 8);
    OUT(7) = sub_group_shuffle_xor(x, 6u);
}
