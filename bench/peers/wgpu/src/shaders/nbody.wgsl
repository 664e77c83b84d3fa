@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage> y: array<f32>;
@group(0) @binding(2) var<storage> z: array<f32>;
@group(0) @binding(3) var<storage, read_write> force: array<f32>;
var<immediate> n: u32;

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= n { return; }
    let me = vec3(x[i], y[i], z[i]);
    var pull = vec3f();
    for (var j = 0u; j < n; j++) {
        let d = vec3(x[j], y[j], z[j]) - me;
        let inverse = 1.0 / sqrt(dot(d, d) + 0.01);
        pull += d * (inverse * inverse * inverse);
    }
    force[i] = length(pull);
}
