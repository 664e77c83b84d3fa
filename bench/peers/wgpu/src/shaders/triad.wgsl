enable wgpu_f64;

@group(0) @binding(0) var<storage> b: array<f64>;
@group(0) @binding(1) var<storage> c: array<f64>;
@group(0) @binding(2) var<storage, read_write> a: array<f64>;

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= arrayLength(&a) { return; }
    a[i] = b[i] + 0.4lf * c[i];
}
