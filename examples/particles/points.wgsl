// Each particle adds a little light to one pixel.

// The width and the height of the picture.
override side: f32;

@vertex
fn vertex(@location(0) position: vec2f) -> @builtin(position) vec4f {
    // At the centre of a pixel, a point does not depend on how the GPU rounds.
    let centre = floor((position * 0.5 + 0.5) * side) + 0.5;
    let clip = centre / side * 2.0 - 1.0;
    return vec4(clip.x, -clip.y, 0.0, 1.0);
}

@fragment
fn fragment() -> @location(0) vec4f {
    return vec4(24.0, 40.0, 72.0, 0.0) / 255.0;
}
