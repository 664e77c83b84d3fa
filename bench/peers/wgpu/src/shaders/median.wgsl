@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
var<immediate> n: i32;

@compute @workgroup_size(32, 8)
fn main(it: Item) {
    let at = vec2i(it.id.xy);
    if at.x >= n || at.y >= n { return; }
    var v: array<f32, 9>;
    for (var dy = 0; dy < 3; dy++) {
        for (var dx = 0; dx < 3; dx++) {
            v[dy * 3 + dx] = input[clamp(at.y + dy - 1, 0, n - 1) * n + clamp(at.x + dx - 1, 0, n - 1)];
        }
    }
    for (var a = 0; a < 5; a++) {
        for (var b = a + 1; b < 9; b++) {
            let low = min(v[a], v[b]);
            v[b] = max(v[a], v[b]);
            v[a] = low;
        }
    }
    output[at.y * n + at.x] = v[4];
}
