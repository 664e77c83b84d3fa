//! Merges a work-item's accesses to neighbouring fields, where the lanes of each access are not neighbours.
//!
//! Such an access takes an instruction for each lane, and the merged one takes no more than a single field did. In an
//! array of structs of up to 8 bytes, the merged access is even contiguous.

use falx_ir::{Op, Type, Value, ValueList};

use super::offsets::{Offsets, Sum};
use super::{Access, Inst, Kernel, Kind, Region, Shapes, Storage};
use crate::code::RECORD_BYTES;

/// How many instructions apart two accesses that are merged may be.
const REACH: usize = 128;

/// One of the accesses of a run, which all have one kind and size.
#[derive(Clone, Copy)]
struct Field {
    /// Its index in its region.
    position: usize,
    /// The bytes from the run's first access in program order to this one.
    distance: i64,
}

/// Returns whether anything was merged.
pub(super) fn merge_fields(kernel: &mut Kernel, segment: &mut Region, shapes: &Shapes) -> bool {
    let offsets = Offsets::of(kernel, segment, shapes);
    Merger { kernel, offsets }.region(segment)
}

struct Merger<'k> {
    kernel: &'k mut Kernel,
    offsets: Offsets<'k>,
}

impl Merger<'_> {
    fn region(&mut self, region: &mut Region) -> bool {
        let mut has_merged = false;
        for inner in region.insts.iter_mut().flat_map(|inst| &mut inst.regions) {
            has_merged |= self.region(inner);
        }
        let mut sums: Vec<Option<Sum>> = region.insts.iter().map(|inst| self.offset_if_spaced(inst)).collect();
        let mut replacements: Vec<Option<Vec<Inst>>> = vec![None; sums.len()];
        for first in 0..sums.len() {
            let Some(fields) = neighbours(&region.insts, &sums, first) else { continue };
            let accesses: Vec<&Inst> = fields.iter().map(|field| &region.insts[field.position]).collect();
            let last = fields.iter().map(|field| field.position).fold(first, usize::max);
            // Loads move up to the first of them, and stores down to the last.
            let (position, merged) = match accesses[0].kind {
                Kind::Load(access) => {
                    (first, self.load(access, region.insts[first].args[0], fields[0].distance, &accesses))
                }
                Kind::Store(access) => (last, self.store(access, &accesses)),
                _ => unreachable!("only loads and stores have offsets"),
            };
            for field in fields {
                (sums[field.position], replacements[field.position]) = (None, Some(Vec::new()));
            }
            (replacements[position], has_merged) = (Some(merged), true);
        }
        let insts = std::mem::take(&mut region.insts).into_iter().zip(replacements);
        region.insts = insts.flat_map(|(inst, replacement)| replacement.unwrap_or_else(|| vec![inst])).collect();
        has_merged
    }

    /// The offset of a load or a store whose lanes leave room for other fields between them.
    fn offset_if_spaced(&self, inst: &Inst) -> Option<Sum> {
        let (Kind::Load(access) | Kind::Store(access)) = inst.kind else { return None };
        let sum = self.offsets.sum(self.kernel, inst.args[0]);
        let is_private = matches!(self.kernel.storage(access), Storage::Private { .. });
        (!is_private && sum.spacing? >= 2 * u64::from(access.bytes)).then_some(sum)
    }

    fn define(&mut self, insts: &mut Vec<Inst>, op: Op, ty: Type, args: &[Value]) -> Value {
        self.kernel.define(insts, Kind::Op(op), ty, args)
    }

    fn with_constant(&mut self, insts: &mut Vec<Inst>, op: Op, value: Value, bits: u64) -> Value {
        let ty = self.kernel.ty(value);
        let args = [value, self.kernel.constant(ty, bits)];
        self.define(insts, op, ty, &args)
    }

    /// Converts between an integer and another type, keeping the low bits.
    fn reinterpreted(&mut self, insts: &mut Vec<Inst>, value: Value, to: Type) -> Value {
        let from = self.kernel.ty(value);
        let (op, ty) = match from.bytes().cmp(&to.bytes()) {
            _ if from == to => return value,
            std::cmp::Ordering::Equal => (Op::Bitcast, to),
            std::cmp::Ordering::Less if from.is_float() => (Op::Bitcast, Type::I32),
            std::cmp::Ordering::Less => (Op::UExtend, to),
            std::cmp::Ordering::Greater => (Op::Truncate, Type::I32),
        };
        let nearer = self.define(insts, op, ty, &[value]);
        self.reinterpreted(insts, nearer, to)
    }

    /// The merged load starts `distance` bytes from `offset`.
    fn load(&mut self, access: Access, offset: Value, distance: i64, loads: &[&Inst]) -> Vec<Inst> {
        let (mut insts, (merged, word, in_word)) = (Vec::new(), layout(access, loads.len()));
        let offset = self.with_constant(&mut insts, Op::Add, offset, distance as u64);
        let words: ValueList = loads.chunks(in_word).map(|_| self.kernel.ir.values.fresh(word)).collect();
        insts.push(Inst::new(Kind::Load(merged), &[offset], &words));
        for (k, load) in loads.iter().enumerate() {
            let bits = 8 * u64::from(access.bytes);
            let shifted = self.with_constant(&mut insts, Op::UShr, words[k / in_word], bits * (k % in_word) as u64);
            let mut field = self.reinterpreted(&mut insts, shifted, self.kernel.ty(load.results[0]));
            if access.bytes < 4 {
                field = self.with_constant(&mut insts, Op::And, field, (1 << bits) - 1);
            }
            insts.push(Inst::new(Kind::Op(Op::Copy), &[field], &load.results));
        }
        insts
    }

    fn store(&mut self, access: Access, stores: &[&Inst]) -> Vec<Inst> {
        let (mut insts, (merged, word, in_word)) = (Vec::new(), layout(access, stores.len()));
        let mut args = vec![stores[0].args[0]];
        for stores in stores.chunks(in_word) {
            let mut whole = self.kernel.constant(word, 0);
            for (k, store) in (0..).zip(stores) {
                let field = self.reinterpreted(&mut insts, store.args[1], word);
                let field = self.with_constant(&mut insts, Op::Shl, field, k * 8 * u64::from(access.bytes));
                whole = self.define(&mut insts, Op::Or, word, &[field, whole]);
            }
            args.push(whole);
        }
        insts.push(Inst::new(Kind::Store(merged), &args, &[]));
        insts
    }
}

/// The access that moves `count` fields, the type of the words that it moves them in, and the fields in each word.
fn layout(field: Access, count: usize) -> (Access, Type, usize) {
    let bytes = field.bytes * count as u8;
    let word = if bytes == 8 || field.bytes == 8 { Type::I64 } else { Type::I32 };
    (Access { bytes, ..field }, word, count.min(word.bytes() as usize / usize::from(field.bytes)))
}

/// The accesses that can be merged with the one at `first`, in the order of their addresses. They leave no gap, and their
/// number is a power of two.
fn neighbours(insts: &[Inst], sums: &[Option<Sum>], first: usize) -> Option<Vec<Field>> {
    let (sum, kind) = (sums[first].as_ref()?, insts[first].kind);
    let (Kind::Load(access) | Kind::Store(access)) = kind else { return None };
    let (bytes, mut found) = (i64::from(access.bytes), vec![Field { position: first, distance: 0 }]);
    for position in first + 1..insts.len().min(first + REACH) {
        let distance =
            sums[position].as_ref().filter(|_| insts[position].kind == kind).and_then(|it| it.distance_from(sum));
        let is_apart = |distance: &i64| found.iter().all(|field| field.distance.abs_diff(*distance) >= bytes as u64);
        match (distance.filter(is_apart), kind, insts[position].kind) {
            (Some(distance), ..) => found.push(Field { position, distance }),
            (None, Kind::Load(_), Kind::Load(_)) => {}
            (None, _, other) if other.is_pure() => {}
            _ => break,
        }
    }
    let at = |distance: i64| found.iter().find(|field| field.distance == distance).copied();
    let most = (sum.spacing?.min(RECORD_BYTES.into()) as i64 / bytes) as usize;
    let lowest = (1..most as i64).map_while(|k| at(-k * bytes)).last().map_or(0, |field| field.distance);
    let mut run: Vec<Field> = (0..most as i64).map_while(|k| at(lowest + k * bytes)).collect();
    run.truncate(1 << run.len().ilog2());
    (run.len() > 1 && run.iter().any(|field| field.position == first)).then_some(run)
}
