@group(0) @binding(0) var<storage> spots: array<f32>;
@group(0) @binding(1) var<storage> strikes: array<f32>;
@group(0) @binding(2) var<storage> years: array<f32>;
@group(0) @binding(3) var<storage, read_write> prices: array<f32>;

// WGSL has no `erfc`. This is formula 7.1.26 of Abramowitz and Stegun, whose absolute error is 1.5e-7.
fn erfc(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.3275911 * abs(x));
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    let tail = series * exp(-x * x);
    return select(tail, 2.0 - tail, x < 0.0);
}

fn normal_cdf(x: f32) -> f32 {
    return 0.5 * erfc(x * -0.70710678);
}

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= arrayLength(&prices) { return; }
    let spot = 20.0 + 80.0 * spots[i];
    let strike = 20.0 + 80.0 * strikes[i];
    let t = 0.25 + 4.0 * years[i];
    let spread = 0.3 * sqrt(t);
    let d = (log(spot / strike) + 0.065 * t) / spread;
    prices[i] = spot * normal_cdf(d) - strike * exp(-0.02 * t) * normal_cdf(d - spread);
}
