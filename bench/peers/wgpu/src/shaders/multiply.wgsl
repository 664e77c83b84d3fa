enable wgpu_f64;

@group(0) @binding(0) var<storage> start: array<u32>;
@group(0) @binding(1) var<storage> column: array<u32>;
@group(0) @binding(2) var<storage> value: array<f64>;
@group(0) @binding(3) var<storage> p: array<f64>;
@group(0) @binding(4) var<storage, read_write> w: array<f64>;

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= arrayLength(&w) { return; }
    let end = start[i + 1];
    var sum = 0.0lf;
    for (var j = start[i]; j < end; j++) { sum += value[j] * p[column[j]]; }
    w[i] = sum;
}
