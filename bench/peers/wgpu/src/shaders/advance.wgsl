enable wgpu_f64;

@group(0) @binding(0) var<storage> rr: array<f64>;
@group(0) @binding(1) var<storage> pw: array<f64>;
@group(0) @binding(2) var<storage> p: array<f64>;
@group(0) @binding(3) var<storage> w: array<f64>;
@group(0) @binding(4) var<storage, read_write> x: array<f64>;
@group(0) @binding(5) var<storage, read_write> r: array<f64>;

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= arrayLength(&x) { return; }
    let alpha = rr[0] / pw[0];
    x[i] += alpha * p[i];
    r[i] -= alpha * w[i];
}
