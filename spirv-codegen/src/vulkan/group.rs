//! Fixes the size of a kernel's work-groups and of its local memory, as a Vulkan pipeline needs.

use falx_ir::passes::{Facts, tidy};
use falx_ir::{Builder, Builtin, Inst, Kernel, Kind, Memory, Op, Scope, Type, Value};

use crate::lower::bind_constants;

/// The work-groups that a module for Vulkan runs in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The first dimension varies fastest.
    pub size: [usize; 3],
    /// The size of each parameter that is local memory, in order.
    pub local_bytes: Vec<usize>,
}

impl Default for Group {
    fn default() -> Self {
        Self { size: [1; 3], local_bytes: Vec::new() }
    }
}

/// Afterwards no parameter is local memory, and the kernel has the group size that its module declares. Of the built-in
/// variables of sub-groups, only the lane and the sub-group's number are left.
pub(crate) fn fix_group(mut kernel: Kernel, group: &Group, lanes: Option<u32>) -> Kernel {
    let mut sizes = group.local_bytes.iter();
    kernel.parameters.retain(|parameter| {
        let Some(base) = kernel.values.as_base(parameter.value) else { return true };
        let memory = &mut kernel.memories[base.index()];
        let is_local = *memory == Memory::LocalParameter;
        if is_local {
            *memory = Memory::Local(Type::I8.array(*sizes.next().expect("each has a size") as u64));
        }
        !is_local
    });
    let size = *kernel.group_size.get_or_insert(group.size.map(|extent| extent as u32));
    let parameters = kernel.parameters.clone();
    kernel = bind_constants(kernel, &[], lanes);
    if let Some(lanes) = lanes.filter(|_| kernel.body.contains(&uses_sub_groups)) {
        kernel = number_by_sub_groups(kernel, size.map(u64::from), lanes.into());
        kernel.group_size = Some([size.iter().product(), 1, 1]);
    }
    tidy(&mut kernel, Facts::Ignore);
    // The host passes every parameter, even one that has now become unused.
    kernel.parameters = parameters;
    kernel
}

fn uses_sub_groups(inst: &Inst) -> bool {
    matches!(inst.kind, Kind::Builtin(Builtin::Lane | Builtin::SubGroupId))
        || inst.kind.scope() == Some(Scope::SubGroup)
}

/// Vulkan does not say which work-items share a sub-group. Deriving the ids from the sub-group makes them consecutive.
fn number_by_sub_groups(kernel: Kernel, size: [u64; 3], lanes: u64) -> Kernel {
    let local_id = |b: &mut Builder, axis: usize| -> Value {
        let (lane, sub_group) = (b.builtin(Builtin::Lane), b.builtin(Builtin::SubGroupId));
        let first = b.op_with(Op::Mul, sub_group, lanes);
        let index = b.op(Op::Add, &[first, lane]);
        let mut id = b.op_with(Op::UDiv, index, size[..axis].iter().product());
        if size[axis + 1..].iter().any(|&extent| extent > 1) {
            id = b.op_with(Op::URem, id, size[axis]);
        }
        b.resize(id, false, Type::I64)
    };
    Builder::map(kernel, |b, inst| {
        let id = match inst.kind {
            Kind::Builtin(Builtin::LocalId(axis)) => local_id(b, axis.into()),
            Kind::Builtin(Builtin::GlobalId(axis)) => {
                let (group, local) = (b.builtin(Builtin::GroupId(axis)), local_id(b, axis.into()));
                let first = b.op_with(Op::Mul, group, size[usize::from(axis)]);
                b.op(Op::Add, &[first, local])
            }
            _ => return b.push(inst),
        };
        b.define(inst.results[0], id);
    })
}
