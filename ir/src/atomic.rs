//! The table of atomic operations.

use crate::Op;

macro_rules! atomics {
    ($($(#[doc = $doc:literal])* $name:ident: $spirv:ident, $combiner:expr;)*) => {
        /// What an atomic instruction does. All but `Store` give the old value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum AtomicOp {
            $($(#[doc = $doc])* $name,)*
        }

        impl AtomicOp {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn spirv(self) -> spirv::Op {
                match self {
                    $(Self::$name => spirv::Op::$spirv,)*
                }
            }

            /// For a read-modify-write, the operation that makes the new value from the old value and the operand.
            pub fn combiner(self) -> Option<Op> {
                match self {
                    $(Self::$name => $combiner,)*
                }
            }
        }
    };
}

atomics! {
    /** Reads the value. It takes no operand. */ Load: AtomicLoad, None;
    /** Writes the operand. */ Store: AtomicStore, None;
    /** Replaces the value with the operand. */ Swap: AtomicExchange, None;
    /** If the value equals the first operand, writes the second. */ CompareSwap: AtomicCompareExchange, None;
    /** Adds. */ Add: AtomicIAdd, Some(Op::Add);
    /** Subtracts. */ Sub: AtomicISub, Some(Op::Sub);
    /** Bitwise and. */ And: AtomicAnd, Some(Op::And);
    /** Bitwise or. */ Or: AtomicOr, Some(Op::Or);
    /** Bitwise exclusive or. */ Xor: AtomicXor, Some(Op::Xor);
    /** The signed minimum. */ SMin: AtomicSMin, Some(Op::SMin);
    /** The unsigned minimum. */ UMin: AtomicUMin, Some(Op::UMin);
    /** The signed maximum. */ SMax: AtomicSMax, Some(Op::SMax);
    /** The unsigned maximum. */ UMax: AtomicUMax, Some(Op::UMax);
    /** Adds a float. */ FAdd: AtomicFAddEXT, Some(Op::FAdd);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Order {
    /// Whether later accesses stay after the instruction.
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    /// Whether earlier accesses stay before the instruction.
    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }
}
