//! Seeded arguments, drawn where float code tends to fail.

use std::f64::consts::FRAC_PI_2;

use falx_ir::Type;

pub fn fraction_bits(ty: Type) -> u32 {
    if ty == Type::F32 { 23 } else { 52 }
}

/// How many random cases a test runs: `usual`, times the number in `FALX_MATH_SCALE`.
pub fn count(usual: usize) -> usize {
    usual * std::env::var("FALX_MATH_SCALE").map_or(1, |text| text.parse().expect("FALX_MATH_SCALE is a whole number"))
}

/// The bits of the floats at which behaviour changes, with both signs.
pub fn edges(ty: Type) -> Vec<u64> {
    let (least, infinity, one) = (1 << fraction_bits(ty), ty.float_bits(f64::INFINITY), ty.float_bits(1.0));
    // These are the floats nearest to a multiple of pi / 2.
    let hardest = if ty == Type::F32 { 16_367_173.0 * 2f64.powi(72) } else { 6_381_956_970_095_103.0 * 2f64.powi(797) };
    let numbers =
        [0.5, 1.5, 2.0, 2.5, 3.0, 8.0, 128.0, 256.0, 2f64.powi(31), 2f64.powi(63), 2f64.powi(64), hardest, f64::NAN];
    let bits = [0, 1, 3, least - 1, least, least + 1, one - least - 1, one - 1, one, one + 1, infinity - 1, infinity];
    bits.into_iter().chain(numbers.map(|it| ty.float_bits(it))).flat_map(|it| [it, it | ty.sign_bit()]).collect()
}

/// The bits of a float.
pub fn draw(rng: &mut fastrand::Rng, ty: Type) -> u64 {
    let (bits, bias) = (fraction_bits(ty), if ty == Type::F32 { 127.0 } else { 1023.0 });
    let near =
        |rng: &mut fastrand::Rng, it: f64| it * (1.0 + (rng.f64() - 0.5) * (-f64::from(bits + 2) * rng.f64()).exp2());
    let magnitude = match rng.u8(..14) {
        0 | 1 => return rng.u64(..) & ty.mask(),
        // Few digits make ties and exact results.
        2 => return rng.u64(..) & ty.mask() & !0 << rng.u32(..bits),
        3 => ty.float(rng.u64(..1 << (bits + 5)) >> rng.u32(..bits)),
        4 => ty.float(ty.float_bits(f64::INFINITY) - 1 - rng.u64(..4 << bits)),
        5 => bias * 1.2 * rng.f64(),
        6 => FRAC_PI_2 * (32.0 * rng.f64()).exp2().floor(),
        7 => near(rng, 1.0),
        8 => {
            let halves = (9.0 * rng.f64()).exp2().floor() / 2.0;
            if rng.bool() { halves } else { near(rng, halves) }
        }
        9 => (60.0 * rng.f64() - 30.0).exp2(),
        10 => 30.0 * rng.f64(),
        11 => 4.0 * rng.f64(),
        _ => rng.f64(),
    };
    ty.float_bits(if rng.bool() { magnitude } else { -magnitude })
}

/// Every combination of edges for up to two operands, and then `count` random cases.
pub fn cases(ty: Type, arity: usize, count: usize) -> Vec<[u64; 3]> {
    let (mut rng, edges) = (fastrand::Rng::with_seed(7), edges(ty));
    let mut cases = Vec::new();
    for &a in &edges {
        for &b in if arity > 1 { &edges[..] } else { &[0] } {
            cases.extend((0..if arity > 2 { 4 } else { 1 }).map(|_| [a, b, edges[rng.usize(..edges.len())]]));
        }
    }
    cases.extend((0..count).map(|_| [(); 3].map(|()| draw(&mut rng, ty))));
    cases
}
