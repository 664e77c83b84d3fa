@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> b: array<f32>;
var<immediate> n: u32;

@compute @workgroup_size(256)
fn main(it: Item) {
    let column = it.id.x + 1;
    let i = (it.id.y + 1) * n + column;
    if column < n - 1 { b[i] = 0.25 * (a[i - n] + a[i - 1] + a[i + 1] + a[i + n]); }
}
