//! Specialises a kernel for what is known of its launches.

use falx_ir::{Builder, Builtin, Kernel, Kind, Op, Purpose, Site, Type};

/// Makes constants of some parameters, and of what follows from the group size if the kernel has one. `lanes` is the
/// size of a full sub-group, if that is known.
pub(crate) fn bind_constants(kernel: Kernel, constants: &[(u32, u64)], lanes: Option<u32>) -> Kernel {
    let (mut b, body) = Builder::rewrite(kernel);
    for parameter in std::mem::take(&mut b.kernel.parameters) {
        match constants.iter().find(|it| parameter.purpose == Purpose::Declared(it.0)) {
            Some(&(_, bits)) => {
                let constant = b.constant(b.ty(parameter.value), bits);
                b.define(parameter.value, constant);
            }
            None => b.kernel.parameters.push(parameter),
        }
    }
    let prologue = b.take_instructions();
    let mut kernel = b.finish();
    kernel.body = body;
    kernel.body.insts.splice(..0, prologue);
    if let Some(size) = kernel.group_size {
        let (values, items) = (&mut kernel.values, size.iter().map(|&extent| u64::from(extent)).product());
        kernel.body.walk_mut(&mut |inst| {
            let Kind::Builtin(builtin) = inst.kind else { return };
            let known = match builtin {
                Builtin::GroupSize(axis) => size[usize::from(axis)].into(),
                Builtin::LocalId(axis) if size[usize::from(axis)] == 1 => 0,
                _ => match lanes.and_then(|lanes| builtin.range_in_group(items, lanes.into())) {
                    Some(range) if range.start() == range.end() => *range.start(),
                    _ => return,
                },
            };
            let known = values.constant(builtin.ty(), known);
            (inst.kind, inst.args) = (Kind::Op(Op::Copy), [known][..].into());
        });
    }
    kernel
}

/// Removes the checks that cannot fail, and the branches that lead only to them.
pub(crate) fn drop_checks(kernel: &mut Kernel, is_proved: impl Fn(Site) -> bool) {
    let holds = kernel.values.constant(Type::Bool, 1);
    kernel.body.walk_mut(&mut |inst| {
        if matches!(inst.kind, Kind::Check(site) if is_proved(site)) {
            inst.args[0] = holds;
        }
    });
    // The first round removes the checks, and the second removes the branches that led only to them.
    (0..2).for_each(|_| falx_ir::passes::tidy(kernel, falx_ir::passes::Facts::Ignore));
}
