//! One compiled kernel of a variant, and the programs that a device builds from it.

use std::collections::VecDeque;
use std::sync::Arc;

use falx_hal::Environment;
use falx_runtime::Program;
use falx_spirv_codegen::{Compiled, Group};
use parking_lot::Mutex;

use super::report::Reporter;
use super::{Call, cache, dump};
use crate::kernel::trace::Input;
use crate::{Device, Error, ErrorKind, Result};

/// How many sizes of work-group a stage keeps a program for.
const KEPT_GROUPS: usize = 64;

pub(super) struct Stage {
    programs: Programs,
    pub inputs: Vec<Input>,
    /// The local memory that the module declares itself.
    pub local_bytes: usize,
}

enum Programs {
    /// OpenCL's dialect leaves the work-group to the launch.
    ForAnyGroup(Arc<Program>),
    /// Vulkan's fixes it, so each size gets a program when it is first launched.
    ForEachGroup { compiled: Box<Compiled>, built: Mutex<VecDeque<(Group, Arc<Program>)>> },
}

impl Stage {
    /// The largest work-group that its program allows, beside the device's own limit.
    pub fn max_group_size(&self) -> usize {
        if let Programs::ForAnyGroup(program) = &self.programs { program.max_group_size() } else { usize::MAX }
    }
}

impl Call<'_> {
    pub(super) fn stage(
        &self,
        compiled: Compiled,
        inputs: Vec<Input>,
        reporter: &Reporter,
        device: &Device,
    ) -> Result<Stage> {
        let (info, local_bytes) = (device.info(), compiled.local_bytes as usize);
        let (bytes, limit) = (inputs.iter().map(|input| input.bytes()).sum::<usize>(), info.limits.max_argument_bytes);
        if bytes > limit {
            let why = format!("its arguments take {bytes} bytes on this device, and the limit is {limit}; pass fewer");
            return Err(self.refusal(ErrorKind::Limit, info, why));
        }
        self.require_local_memory(local_bytes, info)?;
        let programs = match info.environment {
            Environment::OpenCl => Programs::ForAnyGroup(self.build(&compiled, &Group::default(), reporter, device)?),
            Environment::Vulkan => Programs::ForEachGroup { compiled: Box::new(compiled), built: Mutex::default() },
        };
        Ok(Stage { programs, inputs, local_bytes })
    }

    /// The work-groups of a module with these inputs, at this size.
    pub(super) fn group(&self, inputs: &[Input], size: [usize; 3]) -> Group {
        let local_bytes = inputs.iter().filter_map(|input| input.local_bytes(&self.arguments, size.iter().product()));
        Group { size, local_bytes: local_bytes.collect() }
    }

    /// The program that runs a stage in work-groups of `size`, which are within the device's limits.
    pub(super) fn program(
        &self,
        stage: &Stage,
        size: [usize; 3],
        reporter: &Reporter,
        device: &Device,
    ) -> Result<Arc<Program>> {
        let (compiled, mut built) = match &stage.programs {
            Programs::ForAnyGroup(program) => return Ok(Arc::clone(program)),
            Programs::ForEachGroup { compiled, built } => (compiled, built.lock()),
        };
        let group = self.group(&stage.inputs, size);
        if let Some((_, program)) = built.iter().find(|known| known.0 == group) {
            return Ok(Arc::clone(program));
        }
        let program = self.build(compiled, &group, reporter, device)?;
        built.truncate(KEPT_GROUPS - 1);
        built.push_front((group, Arc::clone(&program)));
        Ok(program)
    }

    fn build(&self, compiled: &Compiled, group: &Group, reporter: &Reporter, device: &Device) -> Result<Arc<Program>> {
        let definition = self.callee.definition();
        let words = self.on_a_deep_stack(device.info(), || {
            let words = compiled.words(group);
            dump::dump(compiled, &words, reporter);
            Ok(words)
        });
        // SAFETY: the module was compiled for this device's capabilities. Each of its accesses is checked, or has been
        // proved safe for every launch that chooses this variant.
        let program = unsafe { cache::build(device, &words?, &compiled.entry_point, definition.fast_math) };
        program.map(Arc::new).map_err(|it| Error::new(it.kind(), format!("cannot run `{}` on {it}", definition.name)))
    }
}
