//! The cache of the kernels that have been analysed and built for one device.

use std::any::TypeId;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use falx_spirv_codegen::{Proved, Workspace};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Call;
use super::analysis::{KernelAnalysis, KernelReach};
use super::argument::Kind;
use super::build::Variant;
use super::callee::{Callee, Source};
use super::entry::Entry;
use super::geometry::Layout;
use super::magnitudes::Magnitudes;
use super::range::Space;
use super::recent::Recent;
use crate::kernel::dynamic::ast::Ast;
use crate::kernel::trace::Packed;
use crate::{Device, Result};

/// How many families of one kernel `specialize` may make on one device.
const SPECIALIZED_FAMILIES: usize = 64;
/// How many fused and run-time kernels a device caches. Past that, the cache is cleared.
const MAX_RUNTIME_FAMILIES: usize = 1024;
/// Once a family has this many variants, new ones use the general layout. Past the second limit they also keep every
/// check.
const FITTED_VARIANTS: usize = 16;
const PROVED_VARIANTS: usize = 24;

/// A result that is computed once. Threads that need it wait for it, without blocking those that need another.
type Shared<T> = Arc<OnceLock<Result<Arc<T>>>>;

#[derive(Default)]
pub(super) struct Variants {
    pub(super) recent: Recent,
    kernels: Mutex<FxHashMap<TypeId, OfKernel>>,
    runtime: Mutex<FxHashMap<StructureKey, Shared<Family>>>,
}

/// The cache key of a kernel that was made at run time.
#[derive(PartialEq, Eq, Hash)]
enum StructureKey {
    /// The kernel, and the kinds of its arguments.
    Dynamic(Arc<Ast>, Packed),
    Fused(Vec<u64>),
}

/// The families of one kernel, keyed by the kinds of its arguments and by the values that are compiled in.
#[derive(Default)]
struct OfKernel {
    general: FxHashMap<Packed, Shared<Family>>,
    specialized: FxHashMap<Packed, Shared<Family>>,
}

/// A family: the variants of a kernel that share one analysis.
pub(super) struct Family {
    /// A number that no other family has.
    pub serial: u64,
    pub analysis: KernelAnalysis,
    pub specialize: bool,
    reach: OnceLock<Arc<KernelReach>>,
    work: Mutex<Workspace>,
    variants: Mutex<Vec<(VariantKey, Shared<Variant>)>>,
}

/// What one variant of a family assumes of its launches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct VariantKey {
    pub layout: Layout,
    /// Whether it runs a section of the range, on memory that may hold only part of each view.
    pub is_section: bool,
    pub proved: Proved,
    /// Whether the offset of every view is zero.
    pub starts_buffers: bool,
    pub magnitudes: Magnitudes,
    /// The extents of the arguments that are local memory, or empty if the variant does not assume them.
    pub local_extents: SmallVec<[usize; 4]>,
}

impl VariantKey {
    /// Assumes only that the `proved` checks hold.
    pub fn general(proved: Proved, space: &Space) -> Self {
        Self {
            is_section: space.section.is_some(),
            layout: Layout::GENERAL,
            proved,
            starts_buffers: false,
            magnitudes: Magnitudes::default(),
            local_extents: SmallVec::new(),
        }
    }
}

fn family_key(call: &Call<'_>, specialize: bool) -> Packed {
    let mut key = Packed::default();
    for argument in call.arguments.iter() {
        match &argument.0 {
            Kind::Value { packed, specialized: true, .. } if specialize => {
                [&[2], packed.bytes()].iter().for_each(|it| key.push(it))
            }
            Kind::Local(..) => key.push(&[1]),
            Kind::Composite(form, _) => [&[3], &form.parts().to_le_bytes()[..]].iter().for_each(|it| key.push(it)),
            Kind::Alias(first) => [&[4], &first.to_le_bytes()[..]].iter().for_each(|it| key.push(it)),
            _ => key.push(&[0]),
        }
    }
    key
}

impl Variants {
    #[inline]
    pub(super) fn of(device: &Device) -> &Self {
        device.kernel_cache()
    }

    /// Returns the family of a call, and analyses the kernel if it is new. A failure is not cached, as it may be
    /// transient.
    pub(super) fn family(&self, call: &Call<'_>, space: &Space, device: &Device) -> Result<Arc<Family>> {
        let id = match &call.callee {
            Callee::One(Source::Function(_, function)) => (function.id)(),
            Callee::One(Source::Dynamic(ast)) => {
                let key = StructureKey::Dynamic(Arc::clone(ast), family_key(call, true));
                return self.runtime_family(key, call, space, device);
            }
            Callee::Fused(fusion) => {
                return self.runtime_family(StructureKey::Fused(fusion.structure.clone()), call, space, device);
            }
        };
        let asks = call.arguments.iter().any(|it| matches!(it.0, Kind::Value { specialized: true, .. }));
        let mut kernels = self.kernels.lock();
        let kernel = kernels.entry(id).or_default();
        let has_room = kernel.specialized.len() < SPECIALIZED_FAMILIES
            || call.arguments.iter().any(|it| matches!(it.0, Kind::Value { is_unlimited: true, .. }));
        let specialize = asks && (has_room || kernel.specialized.contains_key(&family_key(call, true)));
        let shared = kernel.of(specialize).entry(family_key(call, specialize)).or_default();
        if let Some(Ok(family)) = shared.get() {
            return Ok(Arc::clone(family));
        }
        let shared = Arc::clone(shared);
        drop(kernels);
        let entry = Entry { call, space, specialize, info: device.info() };
        shared.get_or_init(|| Family::analyze(entry)).clone().inspect_err(|_| {
            self.kernels.lock().entry(id).or_default().of(specialize).retain(|_, other| !Arc::ptr_eq(other, &shared));
        })
    }

    /// Like [`family`](Self::family), for a kernel that was made at run time.
    fn runtime_family(
        &self,
        key: StructureKey,
        call: &Call<'_>,
        space: &Space,
        device: &Device,
    ) -> Result<Arc<Family>> {
        let mut runtime = self.runtime.lock();
        // Launches and graphs keep their own programs alive. Freeing one calls the driver, so that is done after
        // unlocking.
        let evicted = (runtime.len() >= MAX_RUNTIME_FAMILIES && !runtime.contains_key(&key))
            .then(|| std::mem::take(&mut *runtime));
        let shared = Arc::clone(runtime.entry(key).or_default());
        drop((runtime, evicted));
        let entry = Entry { call, space, specialize: true, info: device.info() };
        let family = shared.get_or_init(|| Family::analyze(entry)).clone();
        family.inspect_err(|_| self.runtime.lock().retain(|_, other| !Arc::ptr_eq(other, &shared)))
    }
}

impl OfKernel {
    fn of(&mut self, specialize: bool) -> &mut FxHashMap<Packed, Shared<Family>> {
        if specialize { &mut self.specialized } else { &mut self.general }
    }
}

impl Family {
    fn analyze(entry: Entry<'_, '_>) -> Result<Arc<Self>> {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        let (serial, analysis) = (NEXT_SERIAL.fetch_add(1, Ordering::Relaxed), entry.analyze()?);
        let (reach, work, variants) = Default::default();
        Ok(Arc::new(Self { serial, analysis, specialize: entry.specialize, reach, work, variants }))
    }

    /// Where the kernel's accesses can go. It is worked out when a launch is first split.
    pub fn reach(&self, call: &Call<'_>, space: &Space, device: &Device) -> Result<Arc<KernelReach>> {
        if let Some(reach) = self.reach.get() {
            return Ok(Arc::clone(reach));
        }
        let reach = Entry { call, space, specialize: self.specialize, info: device.info() }.reach()?;
        Ok(Arc::clone(self.reach.get_or_init(|| Arc::new(reach))))
    }

    /// Returns the checks that cannot fail in this launch, and whether that is all of them. The range is not empty.
    pub fn proved_checks(&self, call: &Call<'_>, space: &Space) -> (Proved, bool) {
        match self.analysis.proved_checks(&mut self.work.lock(), call, space) {
            (_, true) => (Proved::first(self.analysis.sites), true),
            some => some.clone(),
        }
    }

    /// Returns the variant for a key, and builds it if it is new. Returns `None` if the family is full, which it never
    /// is for the general variant that keeps every check.
    pub fn variant(&self, key: &VariantKey, build: impl FnOnce() -> Result<Variant>) -> Option<Result<Arc<Variant>>> {
        let mut variants = self.variants.lock();
        let shared = match variants.iter().rev().find(|it| it.0 == *key) {
            Some((_, shared)) => Arc::clone(shared),
            None => {
                let room = match key.layout == Layout::GENERAL {
                    true if key.proved == Proved::default() => usize::MAX,
                    true => PROVED_VARIANTS,
                    false => FITTED_VARIANTS,
                };
                if variants.iter().filter(|it| it.0.is_section == key.is_section).count() >= room {
                    return None;
                }
                Arc::clone(&variants.push_mut((key.clone(), Shared::default())).1)
            }
        };
        drop(variants);
        let variant = shared.get_or_init(|| build().map(Arc::new)).clone();
        if variant.is_err() {
            self.variants.lock().retain(|other| !Arc::ptr_eq(&other.1, &shared));
        }
        Some(variant)
    }
}
