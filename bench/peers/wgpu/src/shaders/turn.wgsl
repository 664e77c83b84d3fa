enable wgpu_f64;

@group(0) @binding(0) var<storage> next: array<f64>;
@group(0) @binding(1) var<storage> rr: array<f64>;
@group(0) @binding(2) var<storage> r: array<f64>;
@group(0) @binding(3) var<storage, read_write> p: array<f64>;

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= arrayLength(&p) { return; }
    p[i] = r[i] + next[0] / rr[0] * p[i];
}
