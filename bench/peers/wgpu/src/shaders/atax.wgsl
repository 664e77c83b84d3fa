@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
var<immediate> n: u32;

@compute @workgroup_size(256)
fn by_rows(it: Item) {
    let i = index(it);
    if i >= n { return; }
    var sum = 0.0;
    for (var k = 0u; k < n; k++) { sum += a[i * n + k] * x[k]; }
    y[i] = sum;
}

@compute @workgroup_size(256)
fn by_columns(it: Item) {
    let i = index(it);
    if i >= n { return; }
    var sum = 0.0;
    for (var k = 0u; k < n; k++) { sum += a[k * n + i] * x[k]; }
    y[i] = sum;
}
