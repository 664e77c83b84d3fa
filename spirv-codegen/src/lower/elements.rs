//! Splits the offset of each access into bytes and a number of elements.
//!
//! Drivers' vectorisers follow an index into an array of the accessed type. Given a byte offset, Intel's often takes
//! neighbouring work-items' loads for a gather, which is several times slower.

use falx_ir::{Builder, Inst, Kernel, Kind, Op, Space, Type, Value};

/// The most terms that an offset is split into.
const MAX_TERMS: usize = 12;

/// Afterwards an access of more than a byte may take its offset from an [`Op::Element`].
///
/// With `has_partial_views` a view's start may lie outside its memory, where no pointer may point. So it is counted in
/// elements too.
pub(crate) fn index_by_elements(kernel: Kernel, has_partial_views: bool) -> Kernel {
    let mut definitions = vec![None; kernel.values.len()];
    kernel.body.walk(&mut |inst| {
        if let Kind::Op(op @ (Op::Add | Op::Mul)) = inst.kind {
            definitions[inst.results[0].index()] = Some((op, inst.args[0], inst.args[1]));
        }
    });
    Builder::map(kernel, |b, mut inst| {
        if inst.kind.is_access() {
            let may_start_outside = has_partial_views && b.kernel.is_in(inst.args[0], Space::Global);
            inst.args[1] = split(b, &inst, &definitions, may_start_outside);
        }
        b.push(inst);
    })
}

/// An offset is a sum of a view's start, of fields' offsets, and of indices times strides. Each term is aligned.
fn split(b: &mut Builder, access: &Inst, definitions: &[Option<(Op, Value, Value)>], may_start_outside: bool) -> Value {
    let size = b.kernel.accessed_type(access).bytes();
    let (mut terms, mut count) = (vec![access.args[1]], 1);
    let (mut bytes, mut elements) = (Vec::new(), Vec::new());
    while let Some(term) = terms.pop().filter(|_| size > 1) {
        let in_elements =
            |b: &Builder, it: Value| b.kernel.values.bits(it).filter(|bits| bits % size == 0).map(|bits| bits / size);
        match (definitions.get(term.index()).copied().flatten(), in_elements(b, term)) {
            (_, Some(constant)) => elements.push(b.size(constant)),
            (Some((Op::Add, first, second)), _) if count < MAX_TERMS => {
                terms.extend([second, first]);
                count += 1;
            }
            (Some((Op::Mul, index, stride)), _) if let Some(stride) = in_elements(b, stride) => {
                elements.push(b.op_with(Op::Mul, index, stride));
            }
            _ => bytes.push(term),
        }
    }
    if elements.is_empty() {
        return access.args[1];
    }
    let zero = b.constant(Type::I64, 0);
    let [bytes, elements] =
        [bytes, elements].map(|terms| terms.into_iter().fold(zero, |sum, term| b.op(Op::Add, &[sum, term])));
    if !may_start_outside {
        return b.op(Op::Element, &[bytes, elements]);
    }
    let start = b.op_with(Op::SShr, bytes, size.ilog2().into());
    let elements = b.op(Op::Add, &[start, elements]);
    b.op(Op::Element, &[zero, elements])
}
