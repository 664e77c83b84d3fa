@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
var<immediate> n: i32;

const CX = array(0, 1, 0, -1, 0, 1, -1, -1, 1);
const CY = array(0, 0, 1, 0, -1, 1, 1, -1, -1);
const WEIGHTS = array(16.0, 4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 1.0, 1.0);

@compute @workgroup_size(32, 8)
fn main(it: Item) {
    let at = vec2i(it.id.xy);
    if at.x >= n || at.y >= n { return; }
    var f: array<f32, 9>;
    var density = 0.0;
    var u = vec2f();
    for (var k = 0; k < 9; k++) {
        f[k] = input[(k * n + clamp(at.y - CY[k], 0, n - 1)) * n + clamp(at.x - CX[k], 0, n - 1)];
        density += f[k];
        u += f[k] * vec2(f32(CX[k]), f32(CY[k]));
    }
    u /= density;
    for (var k = 0; k < 9; k++) {
        let along = 3.0 * dot(u, vec2(f32(CX[k]), f32(CY[k])));
        let rest = WEIGHTS[k] / 36.0 * density * (1.0 + along + 0.5 * along * along - 1.5 * dot(u, u));
        output[(k * n + at.y) * n + at.x] = f[k] + 0.8 * (rest - f[k]);
    }
}
