//! Store-to-load forwarding: replaces a load by the value that its work-item last stored or loaded there.

use super::place::{Place, Places, has, synchronises};
use crate::workarounds::divergent_zero;
use falx_ir::{Builder, Kernel, Kind, Op, Region, Value};

#[derive(Clone, Copy)]
struct Known {
    place: Place,
    value: Value,
    was_stored: bool,
}

struct Forward {
    b: Builder,
    places: Places,
    /// If forwarded values must be opaque to the driver, a divergent zero to XOR them with.
    zero: Option<Value>,
}

pub(super) fn forward_values(kernel: Kernel) -> Kernel {
    // A driver may round the sine of a constant or of a uniform value differently from that of a loaded value.
    let (is_inexact, places) = (kernel.is_inexact(), Places::of(&kernel));
    let (mut b, mut body) = Builder::rewrite(kernel);
    let zero = is_inexact.then(|| divergent_zero(&mut b));
    let prologue = b.take_instructions();
    let mut pass = Forward { b, places, zero };
    pass.region(&mut body, Vec::new());
    body.insts.splice(..0, prologue);
    let mut kernel = pass.b.finish();
    kernel.body = body;
    kernel
}

impl Forward {
    fn opaque(&mut self, Known { value, was_stored, .. }: Known) -> Value {
        let Some(zero) = self.zero.filter(|_| was_stored) else { return value };
        let bits = self.b.to_bits(value);
        let zero = self.b.resize(zero, false, self.b.ty(bits));
        let same = self.b.op(Op::Xor, &[bits, zero]);
        self.b.reinterpret(same, self.b.ty(value))
    }

    fn region(&mut self, region: &mut Region, mut known: Vec<Known>) {
        for mut inst in std::mem::take(&mut region.insts) {
            match self.places.get(&inst, &self.b.kernel) {
                Some(place) if inst.kind == Kind::Store => {
                    known.retain(|it| !it.place.may_overlap(&place));
                    known.push(Known { place, value: inst.args[2], was_stored: true });
                }
                Some(place) => {
                    if let Some(&found) = known.iter().find(|it| it.place == place) {
                        let value = self.opaque(found);
                        self.b.define(inst.results[0], value);
                        region.insts.extend(self.b.take_instructions());
                        continue;
                    }
                    // The simplifier merges the loads of memory that never changes.
                    if self.b.kernel.memory(place.base).is_some_and(|memory| !memory.is_immutable()) {
                        known.push(Known { place, value: inst.results[0], was_stored: false });
                    }
                }
                None if synchronises(&inst) => known.clear(),
                None if inst.regions.is_empty() => {}
                None => {
                    let before = known.clone();
                    known.retain(|it| {
                        !has(&inst, |inner| {
                            synchronises(inner) || inner.kind == Kind::Store && inner.args[0] == it.place.base
                        })
                    });
                    let inside = if inst.kind.is_loop() { &known } else { &before };
                    inst.regions.iter_mut().for_each(|inner| self.region(inner, inside.clone()));
                }
            }
            region.insts.push(inst);
        }
    }
}
