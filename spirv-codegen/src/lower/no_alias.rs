//! Tells a driver which parameters are the only way to their bytes.

use falx_ir::{Kernel, Kind, Memory};

/// A compiler may keep what a no-alias pointer reaches in registers, even while other work-items write it. So nothing
/// is marked in a kernel with barriers, and only read-only memory is marked in a kernel with atomics. Among barriers,
/// Intel's compiler for CPUs would also move a load through such a pointer ahead of the branch that guards it.
pub(crate) fn mark_no_alias(kernel: &mut Kernel) {
    if !kernel.is_unaliased || kernel.cooperates() {
        return;
    }
    let has_atomics = kernel.body.contains(&|inst| matches!(inst.kind, Kind::Atomic(..)));
    for parameter in &mut kernel.parameters {
        let memory = kernel.values.as_base(parameter.value).map(|base| &kernel.memories[base.index()]);
        parameter.no_alias = matches!(memory, Some(&Memory::Global { read_only }) if read_only || !has_atomics);
    }
}
