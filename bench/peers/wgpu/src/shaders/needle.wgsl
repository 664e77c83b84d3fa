@group(0) @binding(0) var<storage> a: array<u32>;
@group(0) @binding(1) var<storage> b: array<u32>;
@group(0) @binding(2) var<storage> table: array<i32>;
@group(0) @binding(3) var<storage, read_write> score: array<i32>;

// The width of `score`, and which blocks of which diagonal to fill.
struct Blocks { width: u32, diagonal: u32, first: u32, count: u32 }
var<immediate> blocks: Blocks;

@compute @workgroup_size(256)
fn main(it: Item) {
    let i = index(it);
    if i >= blocks.count { return; }
    let top = (blocks.first + i) * 8;
    let left = (blocks.diagonal - blocks.first - i) * 8;
    let w = blocks.width;
    for (var y = top; y < top + 8; y++) {
        for (var x = left; x < left + 8; x++) {
            let gap = max(score[y * w + x + 1], score[(y + 1) * w + x]) - 3;
            score[(y + 1) * w + x + 1] = max(score[y * w + x] + table[a[y] * 20 + b[x]], gap);
        }
    }
}
