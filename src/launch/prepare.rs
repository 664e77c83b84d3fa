//! Validates a call, and finds its launches in the cache or plans them.

use std::fmt;
use std::sync::Arc;

use falx_hal::DeviceInfo;
use falx_runtime::LaunchList;

use super::Call;
use super::argument::Kind;
use super::range::Space;
use super::recent::CallKey;
use super::variants::{Family, Variants};
use crate::{Device, ErrorKind, Result};

/// The most bytes that a kernel's values may take together.
const VALUE_BYTES: usize = 1024;
/// The most parts of an array or a slice of slices. Each part has its own parameters in the module.
const MAX_PARTS: usize = 256;

impl Call<'_> {
    /// Validates the call, and returns its family and the size of its range.
    pub(super) fn validate(&self, space: &Space, device: &Device) -> Result<(Arc<Family>, usize)> {
        let count = space.count().map_err(|why| self.refusal(ErrorKind::Invalid, device.info(), why))?;
        self.check_arguments(space, device.info())?;
        Ok((Variants::of(device).family(self, space, device)?, count))
    }

    /// Plans the launches, and caches them for calls like this one.
    #[cold]
    pub(crate) fn prepare(&self, space: &Space, device: &Device) -> Result<Arc<LaunchList>> {
        let (family, count) = self.validate(space, device)?;
        let list = Arc::new(self.choose(&family, space, count, device)?.list);
        CallKey::with(self, space, |key| {
            let words: Vec<u64> = self.words().collect();
            let decisive = family.analysis.decisive_words(self).map(|index| (index, words[index])).collect();
            Variants::of(device).recent.remember(key, decisive, &list);
        });
        Ok(list)
    }

    /// The launches for this call, from the cache if a recent call was like it. `words` are those of its values.
    #[inline]
    pub(crate) fn launch_list(&self, space: &Space, words: &[u64], device: &Device) -> Result<Arc<LaunchList>> {
        let known = CallKey::with(self, space, |key| Variants::of(device).recent.find(key, words)).flatten();
        known.map_or_else(|| self.prepare(space, device), Ok)
    }

    fn check_arguments(&self, space: &Space, info: &DeviceInfo) -> Result<()> {
        let mut bytes = 0;
        for (position, argument) in self.arguments.iter().enumerate() {
            let name = fmt::from_fn(|f| f.write_str(&self.argument_name(position)));
            let why = match &argument.0 {
                Kind::Value { packed, .. } => {
                    bytes += packed.bytes().len();
                    continue;
                }
                Kind::Local(..) if space.local.is_none() => format!(
                    "`{name}` is local memory, which only work-groups have; take an `NdItem`, and give an `NdRange`"
                ),
                Kind::Reducer(view, _) if view.shape() != [1] => {
                    let length = view.shape()[0];
                    format!("the reducer `{name}` needs one element, and was given {length}; pass a slice of one")
                }
                Kind::Composite(form, _) if form.parts() > MAX_PARTS => {
                    let parts = form.parts();
                    let why =
                        format!("`{name}` has {parts} parts, and the limit is {MAX_PARTS}; join some in one buffer");
                    return Err(self.refusal(ErrorKind::Limit, info, why));
                }
                _ => continue,
            };
            return Err(self.refusal(ErrorKind::Invalid, info, why));
        }
        if bytes > VALUE_BYTES {
            let why = format!(
                "its arguments take {bytes} bytes, and the limit is {VALUE_BYTES}; pass a large one in a buffer"
            );
            return Err(self.refusal(ErrorKind::Limit, info, why));
        }
        Ok(())
    }
}
