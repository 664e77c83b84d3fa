//! Writes the fault record.

use falx_ir::{AtomicOp, Builder, Inst, Kind, Memory, Op, Order, Purpose, Region, Type, Value, ValueList};

/// The parameters that locate the record.
pub(super) struct FaultRecord {
    base: Value,
    offset: Value,
    first_site: Value,
    /// The most details that any check carries.
    details: usize,
}

impl FaultRecord {
    /// Adds the parameters, or returns `None` if `body` has no checks.
    pub fn declare(b: &mut Builder, body: &Region) -> Option<Self> {
        let mut details = None;
        body.walk(&mut |inst| {
            if let Kind::Check(_) = inst.kind {
                details = details.max(Some(inst.args.len() - 2));
            }
        });
        Some(Self {
            details: details?,
            base: b.memory_parameter("fault", Memory::Global { read_only: false }, Purpose::FaultMemory),
            offset: b.scalar_parameter("fault_offset", Type::I64, Purpose::FaultOffset),
            first_site: b.scalar_parameter("first_site", Type::I32, Purpose::FirstSite),
        })
    }

    /// The words of the record for a check that has failed. The first is never zero.
    pub fn words(&self, b: &mut Builder, check: &Inst) -> ValueList {
        let Kind::Check(site) = check.kind else { unreachable!("only checks fault") };
        let mut words: ValueList = [b.constant(Type::I32, u64::from(site.0) + 1)][..].into();
        words.extend_from_slice(&check.args[2..]);
        words.resize(1 + self.details, b.size(0));
        words
    }

    /// Values with the types of the words, for a construct to define.
    pub fn fresh_words(&self, b: &mut Builder) -> ValueList {
        [Type::I32].into_iter().chain(vec![Type::I64; self.details]).map(|ty| b.kernel.values.fresh(ty)).collect()
    }

    /// Writes the words, if no other work-item has claimed the record.
    pub fn write(&self, b: &mut Builder, words: &[Value]) {
        b.at_location(Default::default());
        let (free, site) = (b.constant(Type::I32, 0), b.op(Op::Add, &[words[0], self.first_site]));
        let old = b.atomic(AtomicOp::CompareSwap, Order::Relaxed, Type::I32, &[self.base, self.offset, free, site]);
        let claimed = b.op(Op::Eq, &[old.expect("a swap gives the old value"), free]);
        b.open_if(claimed);
        for (word, &detail) in words.iter().enumerate().skip(1) {
            let at = b.offset(self.offset, 8 * word as u64);
            b.store(self.base, at, detail);
        }
        b.close();
    }
}
