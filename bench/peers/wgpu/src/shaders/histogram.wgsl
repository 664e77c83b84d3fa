@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>>;
// A work-group's memory starts as zeros.
var<workgroup> part: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) me: u32, @builtin(workgroup_id) group: vec3u) {
    let base = group.x * 256 * 64;
    for (var k = 0u; k < 64; k++) { atomicAdd(&part[values[base + k * 256 + me] >> 24], 1u); }
    workgroupBarrier();
    atomicAdd(&bins[me], atomicLoad(&part[me]));
}
