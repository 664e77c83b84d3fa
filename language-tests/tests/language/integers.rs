//! Every operator, cast and method of every integer type, over its edge values.

use falx::math::mul_hi;
use falx_language_tests::oracle::pairs;

macro_rules! integers {
    ($($ty:ident)*, |$a:ident, $b:ident| { $($extra:tt)* }) => {
        integers!(@each $($ty)*, |$a, $b| { $($extra)* });
    };
    (@each $($ty:ident)*, |$a:ident, $b:ident| $extra:tt) => {
        $(integers!(@one $ty, |$a, $b| $extra);)*
    };
    (@one $ty:ident, |$a:ident, $b:ident| { $($extra:tt)* }) => {
        cases!($ty: $ty, {
            let (half, bits) = ((1 as $ty) << ($ty::BITS / 2), $ty::BITS as $ty);
            let near = [$ty::MIN, $ty::MIN + 1, $ty::MAX, $ty::MAX - 1, $ty::MAX / 2 + 1, half - 1, half, !0, !1, !9];
            pairs(&[&near[..], &[0, 1, 2, 3, 10, 100, bits - 1, bits, 0x5ac3_96f0_1234_8765_u64 as $ty]].concat())
        }, |$a, $b| {
            $a + $b; $a - $b; $a * $b; $a / $b; $a % $b; $a & $b; $a | $b; $a ^ $b; !$a; &$a + &$b;
            $a << $b; $a >> $b; $a << ($b as u8); $a >> ($b as i64);
            [$a == $b, $a != $b, $a < $b, $a <= $b, $a > $b, $a >= $b]; $a.cmp(&$b); $a.partial_cmp(&$b);
            { let mut x = $a; x += $b; x *= $b; x -= $a; x ^= $b; x <<= 3; x |= $a; x >>= 1; x &= !$b; x };
            { let (mut x, mut y) = ($a, $a); x /= $b; y %= $b; (x, y) };
            $a as i8; $a as i16; $a as i32; $a as i64; $a as isize; $a as u8; $a as u16; $a as u32; $a as u64;
            $a as usize; $a as f32; $a as f64; ($a > $b) as $ty; $ty::from($a > $b);
            $a.wrapping_add($b); $a.wrapping_sub($b); $a.wrapping_mul($b); $a.wrapping_div($b); $a.wrapping_rem($b);
            $a.wrapping_neg(); $a.wrapping_shl($b as u32); $a.wrapping_shr($b as u32); $a.wrapping_pow($b as u32);
            $a.overflowing_add($b); $a.overflowing_sub($b); $a.overflowing_mul($b); $a.overflowing_pow($b as u32);
            $a.checked_add($b); $a.checked_sub($b); $a.checked_mul($b); $a.checked_div($b); $a.checked_rem($b);
            $a.checked_neg(); $a.checked_shl($b as u32); $a.checked_shr($b as u32); $a.checked_pow($b as u32);
            $a.saturating_add($b); $a.saturating_sub($b); $a.saturating_mul($b); $a.saturating_div($b);
            $a.saturating_pow($b as u32); $a.pow($b as u32); $a.min($b); $a.max($b); $a.clamp($b, 100);
            $a.div_euclid($b); $a.rem_euclid($b); $a.abs_diff($b); $a.midpoint($b); mul_hi($a, $b);
            $a.ilog2(); $a.checked_ilog2(); $a.ilog10(); $a.isqrt();
            [$a.count_ones(), $a.count_zeros(), $a.leading_zeros(), $a.leading_ones(), $a.trailing_zeros(), $a.trailing_ones()];
            $a.wrapping_sub(1).count_ones() as f32;
            $a.rotate_left($b as u32); $a.rotate_right($b as u32); $a.swap_bytes(); $a.reverse_bits();
            std::cmp::min($a, $b); std::cmp::max($a, $b); $ty::max($a, $b);
            $($extra)*
        });
    };
}

integers!(i8 i16 i32 i64 isize, |a, b| {
    -a; a.abs(); a.wrapping_abs(); a.checked_abs(); a.saturating_abs(); a.saturating_neg(); a.unsigned_abs();
    a.signum(); (a.is_positive(), a.is_negative()); a.cast_unsigned();
});

integers!(u8 u16 u32 u64 usize, |a, b| {
    a.div_ceil(b); a.next_multiple_of(b); a.is_multiple_of(b); a.is_power_of_two(); a.next_power_of_two();
    a.checked_next_power_of_two(); a.wrapping_add_signed(b.cast_signed()); a.checked_add_signed(b.cast_signed());
    a.saturating_add_signed(b.cast_signed());
});

cases!(booleans: u8, pairs(&[0, 1]), |a, b| {
    { let (p, q) = (a == 1, b == 1); [p & q, p | q, p ^ q, !p, p && q, p || q, p == q, p != q, p < q, p <= q, p > q, p >= q] };
    { let (mut p, q) = (a == 1, b == 1); p ^= q; p |= a > b; p &= a != 1 || q; p };
    (a == 1).then_some(b); (a == 1).then(|| 7 / b);
});

cases!(literals_get_the_types_that_rustc_gives_them: i32, pairs(&[1, -5]), |a, b| {
    3_000_000_000 as u64; (3_000_000_000) as u64; -(3_000_000_000) as i64; !0 as u64; !(0) as u8; { 4_000_000_000 } as u64;
    0.1 as f32; 16_777_217.000_000_001 as f32; -128i8; -9_223_372_036_854_775_808i64; b'a'; 'a' as u32; 0xff_u8 as i8;
    { let x: u64 = 1 << 40; x }; { let x = 200; let y: u8 = x / 2; y + a as u8 + x }; { let x = 1; x << 31 }; 1e-45f32; -0.0f64;
    { let mut sum = 0.0; sum += a as f32 / 3.0; sum }; { let wide: i64 = a.into(); wide << 33 }; f64::from(b);
    { let x = 1; debug_assert!(x > u64::MIN); (x << 40) as f64 }; const { 3_000_000_000 } as u64; { let x = 255; if a > 0 { x } else { 0u8 }; !x as i64 };
    if a > 0 { 1 } else { 2 } as f32 / 3.0; b"abc"[a.unsigned_abs() as usize];
});
