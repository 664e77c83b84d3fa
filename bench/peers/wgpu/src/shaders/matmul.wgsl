@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<immediate> n: u32;
var<workgroup> ta: array<array<f32, 16>, 16>;
var<workgroup> tb: array<array<f32, 16>, 16>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) me: vec3u) {
    var sum = 0.0;
    for (var t = 0u; t < n; t += 16) {
        ta[me.y][me.x] = a[id.y * n + t + me.x];
        tb[me.y][me.x] = b[(t + me.y) * n + id.x];
        workgroupBarrier();
        for (var k = 0u; k < 16; k++) { sum += ta[me.y][k] * tb[k][me.x]; }
        workgroupBarrier();
    }
    c[id.y * n + id.x] = sum;
}
