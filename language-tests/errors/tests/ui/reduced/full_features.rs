use falx::prelude::*;

#[device]
static TABLE: [i32; 2] = [1, 2];

const DOZEN: i32 = 12;

#[kernel]
fn address(out: &mut [i32]) {
    let dozen = &DOZEN;
    out[0] = *dozen;
}

fn main() {
    let _ = lambda!(|it: Item| ());
}
