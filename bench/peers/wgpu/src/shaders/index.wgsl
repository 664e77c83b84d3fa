
struct Item {
    @builtin(global_invocation_id) id: vec3u,
}

// The index of a work-item in a dispatch that `rows_of_groups` has shaped. A full row has 2^15 groups of 256.
fn index(it: Item) -> u32 {
    return (it.id.y << 23) + it.id.x;
}
