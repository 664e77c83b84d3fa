//! Conversions between numbers, in every rounding mode.

use std::cmp::Ordering;

use falx_spirv_decode::{Conversion, Number, Rounding};

use super::half::{BF16, F16};
use super::{integer, mask, narrow, range, widen};

pub(crate) fn convert(conversion: Conversion, bits: u8, to_bits: u8, value: u64) -> Option<u64> {
    let Conversion { from, to, saturated, rounding } = conversion;
    let (least, greatest) = range(to_bits, to == Number::Signed);
    let whole = match (from, to) {
        (Number::Float | Number::BFloat16, Number::Float | Number::BFloat16) => {
            let half = |number, bits| (bits == 16).then_some(if number == Number::Float { F16 } else { BF16 });
            let read =
                |number, bits, value| half(number, bits).map_or_else(|| widen(value, bits), |it| it.widen(value));
            let exact = read(from, bits, value);
            let nearest = half(to, to_bits).map_or_else(|| narrow(exact, to_bits), |it| it.narrow(exact));
            return Some(round_directed(nearest, to_bits, read(to, to_bits, nearest).partial_cmp(&exact), rounding));
        }
        (_, Number::Float) => {
            let exact = integer(value, bits, from == Number::Signed);
            let nearest = if to_bits == 32 { (exact as f32).to_bits().into() } else { (exact as f64).to_bits() };
            if rounding == Rounding::RTE {
                return Some(nearest);
            }
            let side = (widen(nearest, to_bits) as i128).cmp(&exact);
            return Some(round_directed(nearest, to_bits, Some(side), rounding));
        }
        (Number::Float, _) => {
            let exact = widen(value, bits);
            let rounded = match rounding {
                Rounding::RTE => exact.round_ties_even(),
                Rounding::RTZ => exact,
                Rounding::RTP => exact.ceil(),
                Rounding::RTN => exact.floor(),
            } as i128;
            if !saturated && (exact.is_nan() || !(least..=greatest).contains(&rounded)) {
                return None;
            }
            rounded
        }
        _ => integer(value, bits, from == Number::Signed),
    };
    Some(if saturated { whole.clamp(least, greatest) } else { whole } as u64 & mask(to_bits))
}

/// Applies a directed rounding: moves the nearest float by one ulp if it is on the wrong `side` of the exact value.
fn round_directed(nearest: u64, bits: u8, side: Option<Ordering>, rounding: Rounding) -> u64 {
    let is_negative = nearest >> (bits - 1) == 1;
    let goes_up = match (rounding, side) {
        (Rounding::RTP, Some(Ordering::Less)) => true,
        (Rounding::RTN, Some(Ordering::Greater)) => false,
        (Rounding::RTZ, Some(Ordering::Less)) if is_negative => true,
        (Rounding::RTZ, Some(Ordering::Greater)) if !is_negative => false,
        _ => return nearest,
    };
    // Floats of one sign are ordered as their bits are, and `nearest` has the sign of the exact value.
    if goes_up == is_negative { nearest - 1 } else { nearest + 1 }
}
