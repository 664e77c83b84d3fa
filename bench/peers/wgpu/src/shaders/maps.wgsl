@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> o: array<f32>;

@compute @workgroup_size(256)
fn transcend(it: Item) {
    let i = index(it);
    if i < arrayLength(&o) { o[i] = exp(-a[i] * b[i]) * log(1.0 + a[i]) + sin(3.0 * b[i]) * sqrt(a[i]); }
}

@compute @workgroup_size(256)
fn stage1(it: Item) {
    let i = index(it);
    if i < arrayLength(&o) { o[i] = a[i] + b[i]; }
}

@compute @workgroup_size(256)
fn stage2(it: Item) {
    let i = index(it);
    if i < arrayLength(&o) { o[i] = a[i] * b[i]; }
}

@compute @workgroup_size(256)
fn stage3(it: Item) {
    let i = index(it);
    if i < arrayLength(&o) { o[i] = a[i] - 0.5 * b[i]; }
}

@compute @workgroup_size(256)
fn stage4(it: Item) {
    let i = index(it);
    if i < arrayLength(&o) { o[i] = max(a[i], 0.25 * b[i]); }
}

@compute @workgroup_size(256)
fn stage5(it: Item) {
    let i = index(it);
    if i < arrayLength(&o) { o[i] = a[i] * a[i] + b[i]; }
}

@compute @workgroup_size(256)
fn stage6(it: Item) {
    let i = index(it);
    if i < arrayLength(&o) { o[i] = 0.5 * (a[i] + b[i]); }
}
