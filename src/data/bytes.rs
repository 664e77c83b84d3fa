//! The bytes of elements that have padding or a `bool`.
//!
//! Padding may be uninitialised, so the host never sees it as numbers. A device may leave any byte in a `bool` that
//! nothing has written. Kernels read every byte but 0 as `true`, and the host makes such a byte 1 before it is lent.

use falx_ir::Type;
use parking_lot::RwLock;

use crate::Element;
use crate::kernel::Header;
use crate::kernel::trace::Types;

pub(crate) const fn has_padding<T: Element>() -> bool {
    size_of::<T>() != T::__PACKED
}

/// Whether every byte of a `T` is initialised, and may have any value.
pub(crate) const fn is_plain<T: Element>() -> bool {
    !has_padding::<T>() && !T::__HAS_BOOL
}

/// Visits the offset and the type of each scalar in a `T`.
fn each_scalar<T: Element>(mut visit: impl FnMut(usize, Type)) {
    let mut types = Types::default();
    let ty = types.of::<T>();
    types.each_leaf(ty, 0, &mut |offset, scalar| visit(offset as usize, scalar));
}

/// Lends the bytes of a value to `body`, with zeros for its padding.
pub(crate) fn with_bytes<T: Element, R>(value: &T, body: impl FnOnce(&[u8]) -> R) -> R {
    let start = (&raw const *value).cast::<u8>();
    if !has_padding::<T>() {
        // SAFETY: with no padding, every byte is initialised.
        return body(unsafe { std::slice::from_raw_parts(start, size_of::<T>()) });
    }
    let mut bytes = vec![0; size_of::<T>()];
    each_scalar::<T>(|offset, scalar| {
        let field = &mut bytes[offset..][..scalar.bytes() as usize];
        // SAFETY: these are the bytes of one scalar of the value.
        field.copy_from_slice(unsafe { std::slice::from_raw_parts(start.add(offset), field.len()) });
    });
    body(&bytes)
}

/// Makes every `bool` among some elements valid. It writes only those that are not.
///
/// # Safety
///
/// The elements may be read, and only this function writes them meanwhile. Memory that may not be written holds valid
/// elements.
pub(crate) unsafe fn normalize_bools<T: Element, const D: usize>(elements: &Header<T, D>) {
    /// Keeps one reader's repair apart from another's search.
    static REPAIR: RwLock<()> = RwLock::new(());
    if !T::__HAS_BOOL {
        return;
    }
    let mut offsets = Vec::new();
    each_scalar::<T>(|offset, scalar| offsets.extend((scalar == Type::Bool).then_some(offset)));
    let bools = || {
        elements.rows().flat_map(|row| offsets.iter().map(move |&offset| (row, offset))).flat_map(
            |((start, len), offset)| (0..len).map(move |k| start.wrapping_add(k).cast::<u8>().wrapping_add(offset)),
        )
    };
    let searching = REPAIR.read();
    // SAFETY: the caller's promise. A `bool` is never padding, so its byte is initialised.
    let all_bits = bools().fold(0, |bits, byte| bits | unsafe { *byte });
    drop(searching);
    if all_bits > 1 {
        let _repairing = REPAIR.write();
        // SAFETY: as above. No reference covers an invalid byte, since elements are lent only after this function.
        bools().for_each(|byte| unsafe {
            if *byte > 1 {
                *byte = 1;
            }
        });
    }
}
