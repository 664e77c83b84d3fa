#include "prelude.h"

KERNEL {
    uint x = IN(0);
    OUT(0) = work_group_reduce_add(x);
    OUT(1) = work_group_scan_inclusive_add(x);
    OUT(2) = work_group_scan_exclusive_add(x);
    OUT(3) = work_group_scan_exclusive_min((int)x);
    OUT(4) = work_group_scan_inclusive_max(x);
    OUTF(5, work_group_reduce_max(UNIT(1)));
    OUTF(6, work_group_reduce_add((float)(x % 100)));
    OUT(7) = work_group_broadcast(x, 3, 2);
    OUT(8) = !work_group_any(x < 100) + 2 * !work_group_all(x != 1);
    OUTL(10, work_group_reduce_min((ulong)x * x + 5));
}
