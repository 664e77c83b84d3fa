//! The floats of 16 bits, worked out from their definitions.

/// A format, by the bits of its fraction. The sign and the exponent take the rest.
#[derive(Clone, Copy)]
pub(crate) struct Format(i32);

pub(crate) const F16: Format = Format(10);
pub(crate) const BF16: Format = Format(7);

impl Format {
    fn infinity(self) -> u64 {
        0x7fff >> self.0 << self.0
    }

    /// The exponent of the least normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (14 - self.0))
    }

    /// The number that the bits stand for. A NaN keeps its payload, and becomes quiet.
    pub fn widen(self, bits: u64) -> f64 {
        let (sign, magnitude) = (bits >> 15 << 63, bits & 0x7fff);
        let (exponent, fraction) = ((magnitude >> self.0) as i32, magnitude & ((1 << self.0) - 1));
        let value = match magnitude.cmp(&self.infinity()) {
            std::cmp::Ordering::Greater => f64::from_bits(0x7ff8 << 48 | fraction << (52 - self.0)),
            std::cmp::Ordering::Equal => f64::INFINITY,
            std::cmp::Ordering::Less => {
                let digits = fraction | u64::from(exponent > 0) << self.0;
                libm::scalbn(digits as f64, self.least_exponent() + (exponent - 1).max(0) - self.0)
            }
        };
        f64::from_bits(sign | value.to_bits())
    }

    /// The bits of the nearest number, with ties to even. A NaN keeps the top of its payload, and becomes quiet.
    pub fn narrow(self, value: f64) -> u64 {
        let magnitude = if value.is_nan() {
            self.infinity() | 1 << (self.0 - 1) | value.to_bits() << 12 >> (64 - self.0)
        } else if value.is_infinite() {
            self.infinity()
        } else {
            // The digits include the leading one, which adds 1 to the exponent's field, as a carry out of them does.
            let exponent = libm::ilogb(value).max(self.least_exponent());
            let digits = libm::scalbn(value.abs(), self.0 - exponent).round_ties_even() as u64;
            (digits + (((exponent - self.least_exponent()) as u64) << self.0)).min(self.infinity())
        };
        value.to_bits() >> 63 << 15 | magnitude
    }
}
