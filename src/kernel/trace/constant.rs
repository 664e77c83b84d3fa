//! Literals, constants and statics: values that are known on the host at the time of tracing.

use falx_ir::{Memory, Value};

use super::packed::little_endian;
use super::tracer::Leaves;
use super::types::Record;
use super::typing::Val;
use super::{Address, Describe, DeviceType, Id, Operand, Packed, Shape, Traced, Tracer, Ty, Types};

type Cells = Vec<(u64, Value)>;

impl Tracer {
    /// A constant from the host. A scalar becomes a value, and anything else a place in constant memory.
    #[track_caller]
    pub fn constant<T: DeviceType>(&mut self, value: &T) -> Val<T> {
        Val::new(self.packed_constant(Types::of::<T>, Packed::of(value)))
    }

    /// The value of a constant. Unlike [`constant`](Self::constant), it needs no table for a variant without fields.
    #[track_caller]
    pub fn constant_value<T: DeviceType>(&mut self, value: &T) -> Val<T> {
        Val::new(self.packed_value(Types::of::<T>, Packed::of(value)))
    }

    #[track_caller]
    fn packed_value(&mut self, ty: Describe, packed: Packed) -> Id {
        self.step(|t| {
            let ty = ty(&mut t.types);
            t.known_value(ty, packed)
        })
    }

    pub(crate) fn known_value(&mut self, ty: Ty, packed: Packed) -> Traced {
        match self.empty_variant(ty, &packed) {
            Some(position) => self.variant_of(ty, position, []),
            None => self.known(ty, packed).and_then(|place| self.snapshot(place)),
        }
    }

    /// The position of a packed enum's variant, if that has no data.
    pub(super) fn empty_variant(&self, ty: Ty, packed: &Packed) -> Option<usize> {
        let Shape::Record(Record::Enum(_), fields) = self.types.shape(ty) else { return None };
        let position = little_endian(packed.bytes().get(..self.types.layout(fields[0].ty).packed as usize)?) as usize;
        (self.types.layout(fields.get(position + 1)?.ty).bytes == 0).then_some(position)
    }

    #[track_caller]
    fn packed_constant(&mut self, ty: Describe, packed: Packed) -> Id {
        self.step(|t| {
            let ty = ty(&mut t.types);
            t.known(ty, packed)
        })
    }

    pub(crate) fn known(&mut self, ty: Ty, packed: Packed) -> Traced {
        if let Some((scalar, _)) = self.types.scalar(ty) {
            return Ok(Operand::value(ty, self.b.constant(scalar, little_endian(packed.bytes()))));
        }
        let key = (ty, packed);
        if let Some(address) = self.tables.get(&key) {
            return Ok(Operand::place(ty, address.clone()));
        }
        let address = self.lay_down(ty, &mut key.1.bytes())?;
        self.tables.insert(key, address.clone());
        Ok(Operand::place(ty, address))
    }

    pub(super) fn table(&mut self, bytes: u64, mut cells: Cells) -> Address {
        cells.sort_unstable_by_key(|&(offset, _)| offset);
        let base = self.b.kernel.add_memory(Memory::Constant { bytes, cells });
        Address { base, offset: self.b.size(0), extent: Leaves::new() }
    }

    /// Unpacks one value from `bytes` into new constant memory.
    fn lay_down(&mut self, ty: Ty, bytes: &mut &[u8]) -> Traced<Address> {
        let (mut sized, mut extent) = (ty, Leaves::new());
        if let Shape::Slice(element) = *self.types.shape(ty) {
            let len = self.next(bytes, 8)?;
            sized = self.types.intern(Shape::Array(element, len));
            extent.push(self.b.size(len));
        }
        let mut cells = Cells::new();
        self.read_cells(sized, 0, bytes, &mut cells)?;
        Ok(Address { extent, ..self.table(self.types.layout(sized).bytes, cells) })
    }

    fn next(&self, bytes: &mut &[u8], count: u64) -> Traced<u64> {
        match bytes.split_off(..count as usize) {
            Some(taken) => Ok(little_endian(taken)),
            None => self.refuse("a constant has a type that kernels cannot take from the host"),
        }
    }

    fn read_cells(&mut self, ty: Ty, offset: u64, bytes: &mut &[u8], cells: &mut Cells) -> Traced<()> {
        match self.types.shape(ty).clone() {
            Shape::Record(Record::Enum(_), fields) => {
                let position = self.next(&mut &**bytes, self.types.layout(fields[0].ty).packed)? as usize;
                for (k, field) in fields.iter().enumerate() {
                    if k == 0 || k == position + 1 {
                        self.read_cells(field.ty, offset + field.offset, bytes, cells)?;
                        continue;
                    }
                    // Constant memory with no cell reads as zero.
                    self.next(bytes, self.types.layout(field.ty).packed)?;
                    if !self.types.layout(field.ty).has_references {
                        let b = &mut self.b;
                        self.types.each_leaf(field.ty, offset + field.offset, &mut |at, leaf| {
                            cells.push((at, b.constant(leaf, 0)))
                        });
                    }
                }
            }
            Shape::Record(_, fields) => {
                fields.iter().try_for_each(|field| self.read_cells(field.ty, offset + field.offset, bytes, cells))?;
            }
            Shape::Array(element, len) => {
                let stride = self.types.layout(element).bytes;
                let len = if stride == 0 { 0 } else { len };
                (0..len).try_for_each(|k| self.read_cells(element, offset + k * stride, bytes, cells))?;
            }
            Shape::Reference { to, .. } => {
                let target = self.lay_down(to, bytes)?;
                cells.extend((offset..).step_by(8).zip([target.base, target.offset].into_iter().chain(target.extent)));
            }
            _ => {
                let Some((scalar, _)) = self.types.scalar(ty) else { return self.mismatch("this constant") };
                let bits = self.next(bytes, scalar.bytes())?;
                cells.push((offset, self.b.constant(scalar, bits)));
            }
        }
        Ok(())
    }
}
