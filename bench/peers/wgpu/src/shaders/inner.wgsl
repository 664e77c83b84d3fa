enable wgpu_f64;

@group(0) @binding(0) var<storage> a: array<f64>;
@group(0) @binding(1) var<storage, read_write> sums: array<f64>;
@group(0) @binding(2) var<storage> b: array<f64>;
var<immediate> first_sum: u32;
var<workgroup> scratch: array<f64, 512>;

// Only the result of work-item 0 is the whole sum.
fn group_sum(me: u32, value: f64) -> f64 {
    scratch[me] = value;
    for (var half = 256u; half > 0; half >>= 1) {
        workgroupBarrier();
        if me < half { scratch[me] += scratch[me + half]; }
    }
    return scratch[me];
}

@compute @workgroup_size(512)
fn products(
    @builtin(local_invocation_index) me: u32,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let n = arrayLength(&a);
    var sum = 0.0lf;
    for (var i = group.x * 512 + me; i < n; i += groups.x * 512) { sum += a[i] * b[i]; }
    sum = group_sum(me, sum);
    if me == 0 { sums[first_sum + group.x] = sum; }
}

@compute @workgroup_size(512)
fn total(@builtin(local_invocation_index) me: u32) {
    var sum = 0.0lf;
    for (var i = me; i < arrayLength(&a); i += 512) { sum += a[i]; }
    sum = group_sum(me, sum);
    if me == 0 { sums[0] = sum; }
}
