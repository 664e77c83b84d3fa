//! The kernels that have been studied and built for one device.

use std::any::TypeId;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use falx_spirv_codegen::{Proved, Workspace};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Call;
use super::argument::Kind;
use super::build::Variant;
use super::callee::{Callee, Routine};
use super::dynamic::Recipe;
use super::entry::Entry;
use super::geometry::Layout;
use super::range::Space;
use super::recent::Recent;
use super::survey::Survey;
use crate::kernel::trace::Packed;
use crate::{Device, Result};

/// How many families of one kernel `specialize` may make on one device.
const SPECIALIZED_FAMILIES: usize = 64;
/// How many fused and built kernels a device keeps for later use. Past that it starts afresh.
const MADE_FAMILIES: usize = 1024;
/// How many variants a family may have before new ones keep to the general layout, and before they keep their checks.
const FITTED_VARIANTS: usize = 16;
const PROVED_VARIANTS: usize = 24;

/// Work that is done or under way. Threads that want the same wait for it, and others do not.
type Shared<T> = Arc<OnceLock<Result<Arc<T>>>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub(crate) struct Variants {
    pub(super) recent: Recent,
    kernels: Mutex<FxHashMap<TypeId, OfKernel>>,
    made: Mutex<FxHashMap<Making, Shared<Family>>>,
}

/// All that tells apart two kernels that were made at run time.
#[derive(PartialEq, Eq, Hash)]
enum Making {
    Built(Arc<Recipe>),
    Fused(Vec<u64>),
}

/// By what differs between them: which arguments are local memory, and the values that are compiled in.
#[derive(Default)]
struct OfKernel {
    general: FxHashMap<Packed, Shared<Family>>,
    specialized: FxHashMap<Packed, Shared<Family>>,
}

/// The variants that share a study.
pub(super) struct Family {
    /// A number that no other family has.
    pub serial: u64,
    pub survey: Survey,
    pub specialize: bool,
    work: Mutex<Workspace>,
    variants: Mutex<Vec<(Form, Shared<Variant>)>>,
}

/// What one variant of a family assumes of its launches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Form {
    pub layout: Layout,
    pub proved: Proved,
    /// Whether the offset of every view is zero.
    pub starts_buffers: bool,
    /// The extents of the arguments that are local memory, or none.
    pub local_extents: SmallVec<[usize; 4]>,
}

impl Form {
    /// Assumes nothing but that some checks hold.
    pub fn general(proved: Proved) -> Self {
        Self { layout: Layout::GENERAL, proved, starts_buffers: false, local_extents: SmallVec::new() }
    }
}

fn key(call: &Call<'_>, specialize: bool) -> Packed {
    let mut key = Packed::default();
    for argument in call.arguments.iter() {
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
    /// The family of a call, which is studied if need be. A failure is not kept, since it may pass.
    pub(super) fn family(&self, call: &Call<'_>, space: &Space, device: &Device) -> Result<Arc<Family>> {
        let id = match &call.callee {
            Callee::One(Routine::Twin(_, function)) => (function.id)(),
            Callee::One(Routine::Built(recipe)) => {
                return self.made(Making::Built(Arc::clone(recipe)), call, space, device);
            }
            Callee::Fused(fusion) => return self.made(Making::Fused(fusion.structure.clone()), call, space, device),
        };
        let asks = call.arguments.iter().any(|it| matches!(it.0, Kind::Value { specialized: true, .. }));
        let mut kernels = lock(&self.kernels);
        let kernel = kernels.entry(id).or_default();
        let has_room = kernel.specialized.len() < SPECIALIZED_FAMILIES;
        let specialize = asks && (has_room || kernel.specialized.contains_key(&key(call, true)));
        let shared = kernel.of(specialize).entry(key(call, specialize)).or_default();
        if let Some(Ok(family)) = shared.get() {
            return Ok(Arc::clone(family));
        }
        let shared = Arc::clone(shared);
        drop(kernels);
        shared
            .get_or_init(|| Family::analyze(Entry { call, space, specialize, info: device.info() }))
            .clone()
            .inspect_err(|_| {
                lock(&self.kernels)
                    .entry(id)
                    .or_default()
                    .of(specialize)
                    .retain(|_, other| !Arc::ptr_eq(other, &shared));
            })
    }

    /// The same, for a kernel that was made at run time.
    fn made(&self, making: Making, call: &Call<'_>, space: &Space, device: &Device) -> Result<Arc<Family>> {
        let mut made = lock(&self.made);
        // Launches and graphs hold their own programs, and freeing one calls the driver.
        let evicted = (made.len() >= MADE_FAMILIES && !made.contains_key(&making)).then(|| std::mem::take(&mut *made));
        let shared = Arc::clone(made.entry(making).or_default());
        drop((made, evicted));
        let entry = Entry { call, space, specialize: true, info: device.info() };
        let family = shared.get_or_init(|| Family::analyze(entry)).clone();
        family.inspect_err(|_| lock(&self.made).retain(|_, other| !Arc::ptr_eq(other, &shared)))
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
        let (serial, survey) = (NEXT_SERIAL.fetch_add(1, Ordering::Relaxed), entry.survey()?);
        let (work, variants) = Default::default();
        Ok(Arc::new(Self { serial, survey, specialize: entry.specialize, work, variants }))
    }

    /// The checks that cannot fail in a launch over a range that is not empty, and whether those are all.
    pub fn verdict(&self, call: &Call<'_>, space: &Space) -> (Proved, bool) {
        match self.survey.verdict(&mut lock(&self.work), call, space) {
            (_, true) => (Proved::first(self.survey.sites), true),
            some => some.clone(),
        }
    }

    /// The variant of a form, which is built if need be, or nothing if there is no room for it. There is always room
    /// for the general one with every check.
    pub fn variant(&self, form: &Form, build: impl FnOnce() -> Result<Variant>) -> Option<Result<Arc<Variant>>> {
        let mut variants = lock(&self.variants);
        let shared = match variants.iter().rev().find(|it| it.0 == *form) {
            Some((_, shared)) => Arc::clone(shared),
            None => {
                let room = match form.layout == Layout::GENERAL {
                    true if form.proved == Proved::default() => usize::MAX,
                    true => PROVED_VARIANTS,
                    false => FITTED_VARIANTS,
                };
                if variants.len() >= room {
                    return None;
                }
                Arc::clone(&variants.push_mut((form.clone(), Shared::default())).1)
            }
        };
        drop(variants);
        let variant = shared.get_or_init(|| build().map(Arc::new)).clone();
        if variant.is_err() {
            lock(&self.variants).retain(|other| !Arc::ptr_eq(&other.1, &shared));
        }
        Some(variant)
    }
}
