// Each work-group reverses its part of `from` through local memory, scales it and adds a table entry.
kernel void mirror(global const int *from, global int2 *to, local int *tile, constant uchar *table, short factor) {
    size_t own = get_local_id(0), id = get_global_id(0);
    tile[own] = from[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[id] = (int2)(tile[get_local_size(0) - 1 - own] * factor, table[own]);
}

kernel __attribute__((reqd_work_group_size(2, 1, 1))) void split(global int *data) {
    if (data[get_global_id(0)] > 0) barrier(CLK_GLOBAL_MEM_FENCE);
}
