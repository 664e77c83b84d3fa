//! Values as plain bytes. Arguments, constants and printed values pass between the host and a kernel in this form.

use falx_ir::{Op, Type, Value};
use smallvec::SmallVec;

use super::{DeviceType, Operand, Traced, Tracer, Ty};

/// The scalars of a value, one after another with no padding, each little-endian.
///
/// A field-less enum is its discriminant, in 8 bytes. Any other enum is a tag and then each of its variants, with zeros
/// for all but one. A reference is what it points to, and a slice starts with its length.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Packed(SmallVec<[u8; 16]>);

impl Packed {
    #[inline]
    pub(crate) fn of(value: &impl DeviceType) -> Self {
        let mut packed = Self::default();
        value.__pack(&mut packed);
        packed
    }

    /// Appends one scalar.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.0.push(byte));
    }

    const fn size_of_tag(variants: usize) -> usize {
        if variants == 2 { 1 } else { 4 }
    }

    /// The size of an enum whose variants have these sizes.
    pub const fn size_of_enum(mut variants: &[usize]) -> usize {
        let mut size = Self::size_of_tag(variants.len());
        while let [first, rest @ ..] = variants {
            (size, variants) = (size.saturating_add(*first), rest);
        }
        size
    }

    /// Appends a value of such an enum. `fields` appends those of the variant at `position`.
    pub fn variant(&mut self, variants: &[usize], position: usize, fields: impl FnOnce(&mut Self)) {
        self.push(&position.to_le_bytes()[..Self::size_of_tag(variants.len())]);
        self.0.resize(self.0.len() + variants[..position].iter().sum::<usize>(), 0);
        fields(self);
        self.0.resize(self.0.len() + variants[position + 1..].iter().sum::<usize>(), 0);
    }

    /// Takes such an enum from the front of `bytes`, and returns the position of its variant and that variant's bytes.
    pub fn read_variant<'b>(variants: &[usize], bytes: &mut &'b [u8]) -> Option<(usize, &'b [u8])> {
        let (tag, fields) =
            bytes.split_off(..Self::size_of_enum(variants))?.split_at(Self::size_of_tag(variants.len()));
        let position = little_endian(tag) as usize;
        Some((position, &fields[variants.get(..position)?.iter().sum()..]))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub(crate) fn words(&self) -> impl ExactSizeIterator<Item = u64> {
        self.0.chunks(8).map(little_endian)
    }

    /// The 64-bit word at `index`, padded with zeros.
    pub(crate) fn word(&self, index: usize) -> u64 {
        little_endian(&self.0[8 * index..self.0.len().min(8 * index + 8)])
    }
}

#[inline]
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

impl Tracer {
    fn leaf_list(&self, ty: Ty) -> Vec<(u64, Type)> {
        let mut leaves = Vec::new();
        self.types.each_leaf(ty, 0, &mut |offset, leaf| leaves.push((offset, leaf)));
        leaves
    }

    /// Packs values that hold no references into 64-bit words.
    pub(super) fn pack(&mut self, values: &[Operand]) -> Traced<Vec<Value>> {
        let (mut words, mut at) = (Vec::<Value>::new(), 0);
        for value in values {
            let address = self.address(value.clone(), false)?;
            for (offset, ty) in self.leaf_list(value.ty) {
                let offset = self.b.offset(address.offset, offset);
                let leaf = self.b.load(ty, address.base, offset);
                let bits = self.b.to_bits(leaf);
                let (bits, used) = (self.b.resize(bits, false, Type::I64), at % 8);
                match words.last_mut() {
                    Some(last) if used > 0 => {
                        let low = self.b.op_with(Op::Shl, bits, 8 * used);
                        *last = self.b.op(Op::Or, &[*last, low]);
                        if used + ty.bytes() > 8 {
                            words.push(self.b.op_with(Op::UShr, bits, 64 - 8 * used));
                        }
                    }
                    _ => words.push(bits),
                }
                at += ty.bytes();
            }
        }
        Ok(words)
    }

    /// Unpacks a value from `words`. Its type holds no references.
    pub(crate) fn unpack(&mut self, ty: Ty, words: &[Value]) -> Traced {
        let (address, mut at) = (self.allocate(ty), 0);
        for (offset, leaf) in self.leaf_list(ty) {
            let (word, used) = (at as usize / 8, at % 8);
            let mut bits = self.b.op_with(Op::UShr, words[word], 8 * used);
            if used + leaf.bytes() > 8 {
                let high = self.b.op_with(Op::Shl, words[word + 1], 64 - 8 * used);
                bits = self.b.op(Op::Or, &[bits, high]);
            }
            let (value, offset) = (self.b.reinterpret(bits, leaf), self.b.offset(address.offset, offset));
            self.b.store(address.base, offset, value);
            at += leaf.bytes();
        }
        self.consume(Operand::place(ty, address))
    }
}
