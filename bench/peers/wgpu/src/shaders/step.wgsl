@group(0) @binding(0) var<storage, read_write> a: array<u32>;
var<immediate> k: u32;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {
    a[i] = a[i] * 3 + k + i;
}
