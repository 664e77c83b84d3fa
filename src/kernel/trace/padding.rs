//! Describes an element whose alignment on the host leaves padding after its last field.

use falx_ir::DataType;

use super::{Describe, Ty, Types};

impl Types {
    /// As [`element`](Self::element), for a struct that has this many bytes on the host.
    pub fn padded_element(
        &mut self,
        name: &'static str,
        bytes: usize,
        fields: &[(&'static str, usize, Describe)],
    ) -> Ty {
        let (ty, bytes) = (self.element(name, fields), bytes as u64);
        if self.layout(ty).bytes == bytes {
            return ty;
        }
        // Two structs may have the same name and fields, and differ only in size.
        let ty = self.element(falx_ir::intern(&format!("{name} in {bytes} bytes")), fields);
        let (_, layout, lowered) = &mut self.table[ty.0 as usize];
        layout.bytes = bytes;
        if let DataType::Struct { bytes: size, .. } = lowered {
            *size = bytes;
        }
        ty
    }
}
