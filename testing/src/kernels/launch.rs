//! Random kernels on a device, through a queue.
//!
//! The fault record is an ordinary buffer here. So a fault poisons nothing, and hides nothing that the reference
//! device has to say of what happened after it.

use std::ops::RangeInclusive;

use falx::__private::{RawArgument, RawKernel};
use falx::{Buffer, Device, Operand, Queue, ReadWrite};
use falx_hal::Argument;
use falx_ir::{Builtin, Purpose};
use falx_spirv_codegen::{Compiled, Group, LaunchValue};

use super::data::{Data, Parameter};
use super::syntax::Kernel;
use crate::mismatch::GroupTooLarge;

fn local_bytes(for_each_item: u64, kernel: &Kernel) -> usize {
    (for_each_item as usize * kernel.group_items()).max(1).next_multiple_of(16)
}

/// The module's SPIR-V, for the work-groups of this kernel.
pub(super) fn words(compiled: &Compiled, kernel: &Kernel) -> Vec<u32> {
    let sizes = compiled.parameters.iter().filter_map(|&purpose| match Parameter::of(purpose) {
        Parameter::Local(each) => Some(local_bytes(each, kernel)),
        _ => None,
    });
    compiled.words(&Group { size: kernel.group_size, local_bytes: sizes.collect() })
}

/// The value of each parameter, for the kernel numbered `selector`. The operands are the arrays, in order.
pub(super) fn arguments(compiled: &Compiled, selector: usize, kernel: &Kernel, data: &Data) -> Vec<RawArgument> {
    let argument = |&purpose| match Parameter::of(purpose) {
        Parameter::Selector => RawArgument::Plain(Argument::Scalar { bits: selector as u64, bytes: 4 }),
        Parameter::Argument => RawArgument::Plain(Argument::Scalar { bits: data.argument, bytes: 8 }),
        Parameter::Pitch => RawArgument::Plain(Argument::Scalar { bits: kernel.pitch(), bytes: 8 }),
        Parameter::FirstSite => RawArgument::Plain(Argument::Scalar { bits: 0, bytes: 4 }),
        Parameter::Local(each) => RawArgument::Plain(Argument::Local(local_bytes(each, kernel))),
        Parameter::Memory(array) => RawArgument::Memory(array as usize),
        Parameter::Offset(array) => RawArgument::Offset(array as usize),
    };
    compiled.parameters.iter().map(argument).collect()
}

/// The least and the greatest value that a launch gives for something.
pub(super) fn values_of(given: LaunchValue, selector: usize, kernel: &Kernel) -> RangeInclusive<u64> {
    let along = |axis: u8| (kernel.group_size[usize::from(axis)] as u64, kernel.group_count[usize::from(axis)] as u64);
    let only = |value: u64| value..=value;
    match given {
        LaunchValue::Parameter(number) => match Parameter::of(Purpose::Declared(number)) {
            Parameter::Selector => only(selector as u64),
            Parameter::Argument => only(Data::before(kernel).argument),
            Parameter::Pitch => only(kernel.pitch()),
            _ => 0..=u64::MAX,
        },
        LaunchValue::Builtin(Builtin::GlobalId(axis)) => 0..=along(axis).0 * along(axis).1 - 1,
        LaunchValue::Builtin(Builtin::LocalId(axis)) => 0..=along(axis).0 - 1,
        LaunchValue::Builtin(Builtin::GroupId(axis)) => 0..=along(axis).1 - 1,
        LaunchValue::Builtin(Builtin::GroupSize(axis)) => only(along(axis).0),
        LaunchValue::Builtin(Builtin::GroupCount(axis)) => only(along(axis).1),
        LaunchValue::Builtin(_) => 0..=u64::MAX,
    }
}

pub(super) struct Module<'a> {
    compiled: &'a Compiled,
    queue: Queue,
    raw: RawKernel,
}

impl<'a> Module<'a> {
    /// The module was compiled for a device with the same capabilities. On Vulkan it has only the work-groups of `first`.
    pub fn build(device: &Device, compiled: &'a Compiled, first: &Kernel) -> falx::Result<Self> {
        // SAFETY: Falx's compiler made the module, for these capabilities.
        let raw = unsafe { RawKernel::build(device, &words(compiled, first), &compiled.entry_point, "random") }?;
        Ok(Self { compiled, queue: Queue::on(device)?, raw })
    }

    /// The kernel is the module's at `selector`, and fits the device's limits.
    pub fn launch(&self, selector: usize, kernel: &Kernel) -> falx::Result<Data> {
        let (size, limit) = (kernel.group_items(), self.raw.max_group_size());
        if size > limit {
            return Err(falx::Error::other(GroupTooLarge { size, limit }));
        }
        let mut data = Data::before(kernel);
        let arguments = arguments(self.compiled, selector, kernel, &data);
        // Two words go before each array, so that each offset is aligned for vectors but is not zero.
        let buffers = data.arrays.each_ref().map(|words| Buffer::from([&[0; 2], &words[..]].concat()));
        let views: Vec<_> = buffers.iter().map(|buffer| buffer.slice(2..)).collect::<falx::Result<_>>()?;
        let operands: Vec<_> = views.iter().map(Operand::<_, 1, ReadWrite>::into_requirement).collect();
        let groups = (kernel.group_count, kernel.group_size);
        // SAFETY: the arguments follow the module's own list, every operand is writable, and a generated kernel keeps
        // within arrays of the sizes that `Data` gives them.
        unsafe { self.raw.submit(self.queue.command_group(), groups, &operands, &arguments) }?.wait()?;
        views.iter().zip(&mut data.arrays).try_for_each(|(view, words)| view.read_into(words))?;
        Ok(data)
    }
}
