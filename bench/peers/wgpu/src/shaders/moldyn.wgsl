@group(0) @binding(0) var<storage> atoms: array<vec4f>;
@group(0) @binding(1) var<storage> neighbours: array<u32>;
@group(0) @binding(2) var<storage, read_write> forces: array<vec4f>;
var<immediate> n: u32;

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= n { return; }
    let me = atoms[i].xyz;
    var force = vec4f();
    for (var k = 0u; k < 64; k++) {
        let other = atoms[neighbours[k * n + i]];
        let d = me - other.xyz;
        let r2 = dot(d, d);
        if r2 < 1.0 {
            let inverse = 1.0 / (r2 + 0.5);
            let sixth = inverse * inverse * inverse;
            let push = (1.0 - r2) * inverse * sixth * (1.5 * sixth - 0.2) * other.w;
            force += vec4(d * push, push);
        }
    }
    forces[i] = force;
}
