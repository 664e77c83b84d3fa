@group(0) @binding(0) var<storage> twiddles: array<vec2f>;
@group(0) @binding(1) var<storage> input: array<vec2f>;
@group(0) @binding(2) var<storage, read_write> output: array<vec2f>;
var<immediate> span: u32;

@compute @workgroup_size(32, 8)
fn main(it: Item) {
    let i = it.id.x;
    let row = it.id.y * 4096;
    let k = i & (span - 1);
    let w = twiddles[k * (2048 / span)];
    let a = input[row + i];
    let b = input[row + i + 2048];
    let t = vec2(w.x * b.x - w.y * b.y, w.x * b.y + w.y * b.x);
    output[row + 2 * i - k] = a + t;
    output[row + 2 * i - k + span] = a - t;
}
