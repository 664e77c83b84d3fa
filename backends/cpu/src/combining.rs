//! Write-combining tables, in which a thread collects atomic updates of global memory.
//!
//! An atomic instruction is slow, and far slower if other cores use its cache line. If a kernel only updates a memory,
//! with one integer operation whose result it ignores, no work-item can tell when an update lands. So compiled code
//! applies it to a cell of the thread's own. The total goes to memory when another address needs that cell, or when the
//! thread has run its groups.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use falx_ir::{AtomicOp, Op, Type};

/// A table is direct-mapped: an element's slot is its address over its size, modulo this number.
pub(crate) const SLOTS: usize = 2048;

#[repr(C)]
pub(crate) struct Table {
    /// The address that each slot stands for, or zero if it is free.
    pub addresses: [u64; SLOTS],
    /// The updates so far, combined. A number of 32 bits is in the low half.
    pub totals: [u64; SLOTS],
}

/// How the totals of one table are applied to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Update {
    pub op: AtomicOp,
    pub ty: Type,
}

/// The operand that leaves every value as it is.
pub(crate) fn identity(op: Op, ty: Type) -> u64 {
    match op {
        Op::And | Op::UMin => ty.mask(),
        Op::SMin => ty.sign_bit() - 1,
        Op::SMax => ty.sign_bit(),
        _ => 0,
    }
}

impl Update {
    /// Returns `None` unless such updates give the same result in any order and grouping.
    pub fn of(op: AtomicOp, ty: Type) -> Option<Self> {
        let op = if op == AtomicOp::Sub { AtomicOp::Add } else { op };
        (op.combiner().is_some() && matches!(ty, Type::I32 | Type::I64)).then_some(Self { op, ty })
    }

    pub fn combiner(self) -> Op {
        self.op.combiner().expect("only such operations are combined")
    }

    /// Applies each total of a table to its address.
    ///
    /// # Safety
    ///
    /// Each address is that of a live, aligned number of this type, which only atomics touch meanwhile.
    pub unsafe fn flush(self, table: &Table) {
        for (&address, &total) in table.addresses.iter().zip(&table.totals).filter(|(address, _)| **address != 0) {
            let updated = |old: u64| self.combiner().evaluate(self.ty, [old, total & self.ty.mask(), 0], self.ty);
            let cell: *mut u8 = std::ptr::with_exposed_provenance_mut(address as usize);
            if self.ty == Type::I64 {
                // SAFETY: the caller's promise.
                let cell = unsafe { AtomicU64::from_ptr(cell.cast()) };
                _ = cell.fetch_update(Relaxed, Relaxed, updated);
            } else {
                // SAFETY: the caller's promise.
                let cell = unsafe { AtomicU32::from_ptr(cell.cast()) };
                _ = cell.fetch_update(Relaxed, Relaxed, |old| updated(old.into()).map(|new| new as u32));
            }
        }
    }
}
