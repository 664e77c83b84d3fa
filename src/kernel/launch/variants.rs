//! The kernels that have been built for one device.

use std::any::TypeId;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::Call;
use super::argument::Kind;
use super::build::Variant;
use super::range::Space;
use crate::kernel::trace::Packed;
use crate::{Device, Result};

/// How many variants of one kernel `specialize` may make on one device.
const SPECIALIZED_VARIANTS: usize = 64;

/// A build that is done or under way. Threads that want the same one wait for it, and others do not.
type Build = Arc<OnceLock<Result<Arc<Variant>>>>;

#[derive(Default)]
pub(crate) struct Variants(Mutex<FxHashMap<TypeId, OfKernel>>);

/// By what differs between them: which arguments are local memory, and the values that are compiled in.
#[derive(Default)]
struct OfKernel {
    general: FxHashMap<Packed, Build>,
    specialized: FxHashMap<Packed, Build>,
}

fn key(call: &Call<'_>, specialize: bool) -> Packed {
    let mut key = Packed::default();
    for argument in &call.arguments {
        match &argument.0 {
            Kind::Value { packed, specialized: true } if specialize => {
                [&[2], packed.bytes()].iter().for_each(|it| key.push(it))
            }
            Kind::Local(..) => key.push(&[1]),
            _ => key.push(&[0]),
        }
    }
    key
}

impl Variants {
    fn with<T>(&self, call: &Call<'_>, change: impl FnOnce(&mut OfKernel) -> T) -> T {
        change(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry((call.function.id)()).or_default())
    }

    /// The variant for a call, which is built if need be. A failure is not kept, since it may pass.
    pub(super) fn get(&self, call: &Call<'_>, space: &Space, device: &Device) -> Result<Arc<Variant>> {
        let asks = call.arguments.iter().any(|it| matches!(it.0, Kind::Value { specialized: true, .. }));
        let (build, specialize) = self.with(call, |kernel| {
            let has_room = kernel.specialized.len() < SPECIALIZED_VARIANTS;
            let specialize = asks && (has_room || kernel.specialized.contains_key(&key(call, true)));
            (Arc::clone(kernel.of(specialize).entry(key(call, specialize)).or_default()), specialize)
        });
        let variant = build.get_or_init(|| call.build(space, specialize, device).map(Arc::new)).clone();
        if variant.is_err() {
            self.with(call, |kernel| kernel.of(specialize).retain(|_, other| !Arc::ptr_eq(other, &build)));
        }
        variant
    }
}

impl OfKernel {
    fn of(&mut self, specialize: bool) -> &mut FxHashMap<Packed, Build> {
        if specialize { &mut self.specialized } else { &mut self.general }
    }
}
