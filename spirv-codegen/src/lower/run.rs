//! A block round a run of instructions that some work-items skip, or leave half-way.

use rustc_hash::FxHashMap;

use falx_ir::{Builder, Inst, Jump, Kind, Label, Value, ValueList};

/// An arbitrary value of the type of each of `values`.
pub(super) fn anything_like(b: &mut Builder, values: &[Value]) -> ValueList {
    values.iter().map(|&value| b.kernel.values.any(b.kernel.values.ty(value))).collect()
}

/// The block's results are those of the instructions. A work-item that does not complete the run gets arbitrary ones.
pub(super) struct Run {
    label: Label,
    /// The names that the results have inside the block.
    inside: ValueList,
    arbitrary: ValueList,
}

impl Run {
    /// Opens the block, and renames the results of `insts`, which the caller then adds.
    pub fn open(b: &mut Builder, insts: &mut [Inst]) -> Self {
        let outside: ValueList = insts.iter().flat_map(|inst| &inst.results).copied().collect();
        let values = &mut b.kernel.values;
        let inside: ValueList = outside.iter().map(|&value| values.fresh(values.ty(value))).collect();
        let renamed: FxHashMap<Value, Value> = outside.iter().copied().zip(inside.iter().copied()).collect();
        for inst in insts {
            inst.values_mut(&mut |value| *value = renamed.get(value).copied().unwrap_or(*value));
        }
        let label = b.kernel.add_label();
        b.open(Kind::Block(label), &[], &[], &outside);
        Self { label, inside, arbitrary: anything_like(b, &outside) }
    }

    /// Leaves the block with the results of the instructions.
    pub fn complete(&self, b: &mut Builder) {
        b.end(Jump::Exit(self.label), &self.inside);
    }

    /// Leaves the block with arbitrary results.
    pub fn skip(&self, b: &mut Builder) {
        b.end(Jump::Exit(self.label), &self.arbitrary);
    }

    /// Closes the block. A work-item that reaches its end gets arbitrary results.
    pub fn close(self, b: &mut Builder) {
        b.end(Jump::Yield, &self.arbitrary);
        b.close();
    }
}
