//! Finds the form of an instruction for an operand size, and the instructions that test a condition.
//!
//! `iced-x86` numbers the forms of one instruction in a row: by encoding, and within that by size. So the code names
//! only the first.

use iced_x86::Code::{self, *};

/// The form of the same instruction that comes `n` after `first`.
pub(super) fn form(first: Code, n: usize) -> Code {
    let later = (first as usize..).map_while(|number| Code::try_from(number).ok());
    later.filter(|code| code.mnemonic() == first.mnemonic()).nth(n).expect("the instruction has that form")
}

/// A condition on the flags. Each is listed beside its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    Equal,
    NotEqual,
    Below,
    AboveOrEqual,
    Above,
    BelowOrEqual,
    Less,
    GreaterOrEqual,
    Greater,
    LessOrEqual,
    Unordered,
    Ordered,
}

/// The instructions that use a condition.
pub(super) struct Uses {
    condition: Condition,
    pub set: Code,
    /// The form for 32 bits.
    pub move_if: Code,
    pub jump: Code,
}

const fn uses(condition: Condition, set: Code, move_if: Code, jump: Code) -> Uses {
    Uses { condition, set, move_if, jump }
}

const USES: [Uses; 12] = [
    uses(Condition::Equal, Sete_rm8, Cmove_r32_rm32, Je_rel32_64),
    uses(Condition::NotEqual, Setne_rm8, Cmovne_r32_rm32, Jne_rel32_64),
    uses(Condition::Below, Setb_rm8, Cmovb_r32_rm32, Jb_rel32_64),
    uses(Condition::AboveOrEqual, Setae_rm8, Cmovae_r32_rm32, Jae_rel32_64),
    uses(Condition::Above, Seta_rm8, Cmova_r32_rm32, Ja_rel32_64),
    uses(Condition::BelowOrEqual, Setbe_rm8, Cmovbe_r32_rm32, Jbe_rel32_64),
    uses(Condition::Less, Setl_rm8, Cmovl_r32_rm32, Jl_rel32_64),
    uses(Condition::GreaterOrEqual, Setge_rm8, Cmovge_r32_rm32, Jge_rel32_64),
    uses(Condition::Greater, Setg_rm8, Cmovg_r32_rm32, Jg_rel32_64),
    uses(Condition::LessOrEqual, Setle_rm8, Cmovle_r32_rm32, Jle_rel32_64),
    uses(Condition::Unordered, Setp_rm8, Cmovp_r32_rm32, Jp_rel32_64),
    uses(Condition::Ordered, Setnp_rm8, Cmovnp_r32_rm32, Jnp_rel32_64),
];

impl Condition {
    pub fn uses(self) -> &'static Uses {
        &USES[self as usize]
    }

    pub fn opposite(self) -> Self {
        USES[self as usize ^ 1].condition
    }
}
