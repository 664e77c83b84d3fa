//! A cache of the launches for each kernel's last few calls. Most calls repeat one of those, and need no planning.

use std::any::TypeId;
use std::sync::Arc;

use falx_ir::passes::VECTOR_BYTES;
use falx_runtime::LaunchList;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Call;
use super::argument::Kind;
use super::callee::{Callee, Source};
use super::range::Space;

const CALLS_PER_KERNEL: usize = 8;
/// Enough for a kernel that has a struct of some fifty numbers compiled in.
const MAX_NUMBERS: usize = 112;

/// The cache key of a call: its kernel, range, argument shapes and specialised values.
pub(super) struct CallKey {
    kernel: TypeId,
    numbers: [usize; MAX_NUMBERS],
    len: usize,
}

impl CallKey {
    #[inline]
    fn push(&mut self, number: usize) {
        if let Some(place) = self.numbers.get_mut(self.len) {
            *place = number;
        }
        self.len += 1;
    }

    #[inline]
    fn extend(&mut self, numbers: &[usize]) {
        numbers.iter().for_each(|&number| self.push(number));
    }

    /// Lends a call's key to `body`, since a key is too large to move cheaply. Returns `None` for a kernel that was made
    /// at run time. The encoding is unambiguous, because the kernel's signature fixes how many numbers follow each tag.
    #[inline]
    pub fn with<R>(call: &Call<'_>, space: &Space, body: impl FnOnce(&Self) -> R) -> Option<R> {
        let Callee::One(Source::Function(_, function)) = call.callee else { return None };
        let mut own = Self { kernel: (function.id)(), numbers: [0; MAX_NUMBERS], len: 0 };
        own.extend(&space.global);
        own.extend(space.local.as_deref().unwrap_or_default());
        for argument in call.arguments.iter() {
            match &argument.0 {
                Kind::Value { specialized: false, .. } => own.push(0),
                Kind::Value { packed, is_unlimited, .. } => {
                    own.push(if *is_unlimited { usize::MAX } else { 1 });
                    packed.words().for_each(|word| own.push(word as usize));
                }
                Kind::Local(shape, _) => {
                    own.push(2);
                    own.extend(shape);
                }
                Kind::Composite(form, _) => own.extend(&[3, form.parts()]),
                Kind::Alias(first) => own.extend(&[4, *first]),
                Kind::View(view) | Kind::Reducer(view, _) => {
                    // A variant may assume that the offset is zero, or that it is aligned.
                    let start = usize::from(view.offset() == 0)
                        + usize::from(view.offset().is_multiple_of(VECTOR_BYTES as usize));
                    own.push(5 + usize::from(view.is_no_init()) + 2 * start);
                    own.extend(view.shape());
                    own.extend(view.strides());
                }
            }
        }
        Some(body(&own))
    }

    /// Returns `None` if the call has too many arguments to be cached.
    fn numbers(&self) -> Option<&[usize]> {
        self.numbers.get(..self.len)
    }
}

struct Remembered {
    numbers: Box<[usize]>,
    /// The value words that the proofs depended on, each with its index. A call must match these too.
    words: Vec<(usize, u64)>,
    launches: Arc<LaunchList>,
}

/// Each kernel's cached calls, the latest first. Its family also holds the programs, so none is freed under this lock.
#[derive(Default)]
pub(super) struct Recent(Mutex<FxHashMap<TypeId, Vec<Remembered>>>);

impl Recent {
    #[inline]
    pub fn find(&self, key: &CallKey, words: &[u64]) -> Option<Arc<LaunchList>> {
        let (numbers, all) = (key.numbers()?, self.0.lock());
        let is_same =
            |it: &&Remembered| *it.numbers == *numbers && it.words.iter().all(|&(at, word)| words[at] == word);
        all.get(&key.kernel)?.iter().find(is_same).map(|it| Arc::clone(&it.launches))
    }

    pub fn remember(&self, key: &CallKey, words: Vec<(usize, u64)>, launches: &Arc<LaunchList>) {
        let Some(numbers) = key.numbers() else { return };
        let mut all = self.0.lock();
        let calls = all.entry(key.kernel).or_default();
        calls.truncate(CALLS_PER_KERNEL - 1);
        calls.insert(0, Remembered { numbers: numbers.into(), words, launches: Arc::clone(launches) });
    }
}
