//! Chooses the variant and the launches for one call.

use std::sync::Arc;

use falx_hal::DeviceInfo;
use falx_runtime::{Dispatch, LaunchList};
use falx_spirv_codegen::Proved;

use super::Call;
use super::argument::Kind;
use super::build::Variant;
use super::entry::Entry;
use super::geometry::{self, Coarsening, Piece, Pieces, Role};
use super::range::Space;
use super::stage::Stage;
use super::variants::{Family, VariantKey};
use crate::{Device, ErrorKind, Result};

/// The launches of one call, in order.
pub(super) struct Choice {
    pub variant: Arc<Variant>,
    pub list: LaunchList,
}

impl Call<'_> {
    /// Chooses the launches for a range that has been validated, and has `count` indices.
    pub(super) fn choose(&self, family: &Family, space: &Space, count: usize, device: &Device) -> Result<Choice> {
        let info = device.info();
        let (variant, pieces) = self.variant_and_pieces(family, space, count, device)?;
        let dispatches = pieces.iter().map(|piece| self.dispatch(&variant, &variant.main, space, piece, device));
        let (mut dispatches, mut scratch_bytes) = (dispatches.collect::<Result<Vec<Dispatch>>>()?, 0);
        if let Some((_, record)) = &variant.finish {
            let partials = geometry::partials(&pieces, space, info);
            scratch_bytes = partials.max(1).saturating_mul(record.bytes);
            dispatches.push(self.finish(&variant, space, partials, device)?);
        }
        let list = LaunchList::new(self.name(), dispatches, scratch_bytes, Some(Arc::clone(&variant.reporter) as _));
        Ok(Choice { variant, list })
    }

    /// The second stage of a reduction, over this many records.
    pub(super) fn finish(
        &self,
        variant: &Variant,
        space: &Space,
        partials: usize,
        device: &Device,
    ) -> Result<Dispatch> {
        let (stage, _) = variant.finish.as_ref().expect("a reduction has a second stage");
        let piece = geometry::finish(partials, self.largest_group(stage, None, device.info())?, device.info());
        self.dispatch(variant, stage, space, &piece, device)
    }

    fn dispatch(
        &self,
        variant: &Variant,
        stage: &Stage,
        space: &Space,
        piece: &Piece,
        device: &Device,
    ) -> Result<Dispatch> {
        Ok(Dispatch {
            program: self.program(stage, piece.size, &variant.reporter, device)?,
            group_count: piece.groups,
            group_size: piece.size,
            omitted: piece.omitted,
            arguments: stage.inputs.iter().map(|input| input.value(&self.arguments, space, piece)).collect(),
        })
    }

    fn variant_and_pieces(
        &self,
        family: &Family,
        space: &Space,
        count: usize,
        device: &Device,
    ) -> Result<(Arc<Variant>, Pieces)> {
        let info = device.info();
        let entry = Entry { call: self, space, specialize: family.specialize, info };
        let variant = |key: &VariantKey| family.variant(key, || entry.build(key, &family.analysis, device));
        let checked =
            || variant(&VariantKey::general(Proved::default(), space)).expect("there is always room for this one");
        if count == 0 {
            return Ok((checked()?, Pieces::new()));
        }
        // A built program may allow only smaller work-groups than its device does. The launch is then laid out again.
        let mut largest = info.limits.max_group_size;
        loop {
            let (key, mut pieces) = self.fit(family, space, largest, info)?;
            let chosen = match variant(&key) {
                Some(fitted) => fitted,
                None => {
                    pieces = self.lay_out(space, Coarsening::None, largest, info)?.1;
                    variant(&VariantKey::general(key.proved, space)).unwrap_or_else(checked)
                }
            }?;
            largest = self.largest_group(&chosen.main, space.local.as_deref(), info)?;
            if pieces[0].size.iter().product::<usize>() <= largest {
                return Ok((chosen, pieces));
            }
        }
    }

    fn lay_out(
        &self,
        space: &Space,
        coarsening: Coarsening,
        largest: usize,
        info: &DeviceInfo,
    ) -> Result<(geometry::Layout, Pieces)> {
        let role = if self.reduces() { Role::Reduce } else { Role::Map(coarsening) };
        geometry::lay_out(space, role, largest, info).map_err(|why| self.refusal(ErrorKind::Limit, info, why))
    }

    /// Returns the key of the most specialised variant for this launch, and its pieces. The range is not empty.
    pub(super) fn fit(
        &self,
        family: &Family,
        space: &Space,
        largest: usize,
        info: &DeviceInfo,
    ) -> Result<(VariantKey, Pieces)> {
        let (proved, cannot_fault) = family.proved_checks(self, space);
        let coarsening = if cannot_fault && space.local.is_none() {
            family.analysis.coarsening(self, space, info)
        } else {
            Coarsening::None
        };
        let (layout, pieces) = self.lay_out(space, coarsening, largest, info)?;
        let locals = self.arguments.iter().filter(|it| matches!(it.0, Kind::Local(..)));
        let local_extents = locals.flat_map(|it| it.shape()).copied().collect();
        let starts_buffers = matches!(coarsening, Coarsening::Adjacent { .. }) && self.starts_buffers(space, info);
        let magnitudes = family.analysis.watched.measure(self, space, &layout, &pieces[0], info);
        Ok((
            VariantKey {
                layout,
                is_section: space.section.is_some(),
                proved,
                starts_buffers,
                magnitudes,
                local_extents,
            },
            pieces,
        ))
    }

    /// The largest work-group that a stage can run in. Fails if there is too little local memory for the size that the
    /// user has `chosen`, or for one work-item where there is none.
    fn largest_group(&self, stage: &Stage, chosen: Option<&[usize]>, info: &DeviceInfo) -> Result<usize> {
        let limit = info.limits.local_memory_bytes;
        let needs = |size: usize| {
            let each = stage.inputs.iter().filter_map(|input| input.local_bytes(&self.arguments, size));
            each.fold(stage.local_bytes, usize::saturating_add)
        };
        let mut largest = stage.max_group_size().min(info.limits.max_group_size);
        while chosen.is_none() && largest > 1 && needs(largest) > limit {
            largest /= 2;
        }
        let size =
            chosen.map_or(largest, |local| local.iter().fold(1usize, |size, &n| size.saturating_mul(n)).min(largest));
        self.require_local_memory(needs(size), info).map(|()| largest)
    }

    pub(super) fn require_local_memory(&self, bytes: usize, info: &DeviceInfo) -> Result<()> {
        let limit = info.limits.local_memory_bytes;
        if bytes <= limit {
            return Ok(());
        }
        let why =
            format!("it needs {bytes} bytes of local memory, and this device has {limit}; use less, or smaller groups");
        Err(self.refusal(ErrorKind::Limit, info, why))
    }
}
