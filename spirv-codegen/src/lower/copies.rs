//! Turns an asynchronous copy into a load and a store if its source is not in global memory.

use falx_ir::{Builder, Inst, Kernel, Kind, Space, TileOp, Type, Value};
use rustc_hash::FxHashMap;

/// Every access must have a constant base.
pub(super) fn lower_local_copies(kernel: Kernel) -> Kernel {
    let is_local = |kernel: &Kernel, inst: &Inst| {
        inst.kind == Kind::Tile(TileOp::CopyAsync) && !kernel.is_in(inst.args[0], Space::Global)
    };
    if !kernel.body.contains(&|inst| is_local(&kernel, inst)) {
        return kernel;
    }
    let mut addresses = FxHashMap::<Value, [Value; 2]>::default();
    Builder::map(kernel, |b, inst| {
        if inst.kind == Kind::Tile(TileOp::Address) {
            addresses.insert(inst.results[0], [inst.args[0], inst.args[1]]);
        }
        if !is_local(&b.kernel, &inst) {
            return b.push(inst);
        }
        let ([base, offset], zeros) = (addresses[&inst.args[2]], b.constant(Type::WORDS, 0));
        b.open_if(inst.args[3]);
        let words = b.load(Type::WORDS, inst.args[0], inst.args[1]);
        b.store(base, offset, words);
        b.otherwise();
        b.store(base, offset, zeros);
        b.close();
    })
}
