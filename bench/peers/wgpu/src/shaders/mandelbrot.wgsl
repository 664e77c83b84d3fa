@group(0) @binding(0) var<storage, read_write> o: array<u32>;

struct Picture { n: u32, pixel: f32 }
var<immediate> picture: Picture;

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= arrayLength(&o) { return; }
    let c = vec2f(vec2(i % picture.n, i / picture.n)) * picture.pixel - vec2(2.0, 1.25);
    var z = vec2f();
    var k = 0u;
    for (; k < 256 && z.x * z.x + z.y * z.y <= 4.0; k++) {
        z = vec2(z.x * z.x - z.y * z.y + c.x, fma(2.0 * z.x, z.y, c.y));
    }
    o[i] = k;
}
