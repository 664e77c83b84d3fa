//! The options that a build passes to the driver's compiler.

use falx_hal::{Build, Code};
use spirv::{Capability, Op};

const HEADER_WORDS: usize = 5;

/// What a device's compiler accepts.
#[derive(Clone, Copy)]
pub(crate) struct Compiler {
    /// Whether it takes the option for correctly rounded division and square root.
    pub rounds_on_request: bool,
    pub is_version_3: bool,
}

impl Compiler {
    /// No option lets the driver assume that floats are finite, which would change what casts and comparisons mean.
    pub fn options(self, request: &Build<'_>) -> String {
        let mut options = Vec::new();
        if request.fast_math {
            options.extend(["-cl-mad-enable", "-cl-unsafe-math-optimizations"]);
        } else if self.rounds_on_request {
            options.push("-cl-fp32-correctly-rounded-divide-sqrt");
        }
        // Without this Intel's CPU runtime links OpenCL 1.2's atomics, which take no generic pointers.
        if matches!(request.code, Code::Spirv(words) if declares(words, Capability::GenericPointer)) {
            options.push(if self.is_version_3 { "-cl-std=CL3.0" } else { "-cl-std=CL2.0" });
        }
        options.join(" ")
    }
}

/// Capabilities come first in a module, and take two words each.
fn declares(words: &[u32], capability: Capability) -> bool {
    let pairs = words.get(HEADER_WORDS..).unwrap_or_default().chunks_exact(2);
    pairs.take_while(|pair| pair[0] == 2 << 16 | Op::Capability as u32).any(|pair| pair[1] == capability as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exact_build_asks_for_correct_rounding_and_only_where_the_driver_has_it() {
        let options = |rounds_on_request, fast_math| {
            let mut request = Build::new(Code::Spirv(&[]), "k");
            request.fast_math = fast_math;
            Compiler { rounds_on_request, is_version_3: true }.options(&request)
        };
        assert_eq!(options(true, false), "-cl-fp32-correctly-rounded-divide-sqrt");
        assert_eq!(options(false, false), "");
        assert_eq!(options(true, true), "-cl-mad-enable -cl-unsafe-math-optimizations");
    }
}
