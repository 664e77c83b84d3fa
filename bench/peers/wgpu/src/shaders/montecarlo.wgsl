@group(0) @binding(0) var<storage> seeds: array<u32>;
@group(0) @binding(1) var<storage, read_write> payoffs: array<f32>;

fn draw(state: ptr<function, u64>) -> f32 {
    *state = *state * 6364136223846793005lu + 1442695040888963407lu;
    return f32(u32(*state >> 40) + 1) / 16777216.0;
}

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= arrayLength(&payoffs) { return; }
    var state = u64(seeds[i]);
    var spot = 100.0;
    var total = 0.0;
    for (var step = 0; step < 64; step++) {
        // Near 1, WGSL's `log` is promised only an absolute error, so it may have the wrong sign.
        let radius = sqrt(abs(2.0 * log(draw(&state))));
        spot *= exp(0.025 * radius * cos(6.2831853 * draw(&state)));
        total += spot;
    }
    payoffs[i] = max(total / 64.0 - 80.0, 0.0);
}
