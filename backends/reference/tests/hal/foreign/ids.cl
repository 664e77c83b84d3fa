#include "prelude.h"

KERNEL {
    for (uint d = 0; d < 3; d++) {
        OUT(d) = get_global_id(d);
        OUT(3 + d) = get_local_id(d) + 100 * get_group_id(d);
        OUT(6 + d) = get_global_size(d) + 100 * get_local_size(d) + 10000 * get_num_groups(d);
        OUT(9 + d) = get_global_offset(d) + get_enqueued_local_size(d);
    }
    OUT(12) = get_global_linear_id();
    OUT(13) = get_local_linear_id();
    OUT(14) = get_work_dim();
}
