//! SPIR-V's instructions, and their words. The crates that do this take longer to build than the whole compiler.

use spirv::{Op as Code, Word};

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Operand {
    IdRef(Word),
    /// A number, an enumerant or a set of flags.
    LiteralBit32(u32),
    LiteralBit64(u64),
    LiteralString(Box<str>),
}

impl From<&str> for Operand {
    fn from(text: &str) -> Self {
        Self::LiteralString(text.into())
    }
}

macro_rules! literals {
    ($word:expr; $($ty:ident)*) => {
        $(impl From<spirv::$ty> for Operand {
            fn from(value: spirv::$ty) -> Self {
                let word: fn(spirv::$ty) -> Word = $word;
                Self::LiteralBit32(word(value))
            }
        })*
    };
}
literals! {
    |enumerant| enumerant as Word;
    AddressingModel BuiltIn Capability Decoration ExecutionMode ExecutionModel FPEncoding FunctionParameterAttribute
    LinkageType MemoryModel PackedVectorFormat SourceLanguage StorageClass
}
literals! {
    |flags| flags.bits();
    CooperativeMatrixOperands FPFastMathMode FunctionControl LoopControl MemoryAccess SelectionControl
}

pub(super) struct Instruction {
    pub code: Code,
    pub result_type: Option<Word>,
    pub result_id: Option<Word>,
    pub operands: Vec<Operand>,
}

impl Instruction {
    pub fn new(code: Code, result_type: Option<Word>, result_id: Option<Word>, operands: Vec<Operand>) -> Self {
        Self { code, result_type, result_id, operands }
    }

    pub fn append_to(&self, words: &mut Vec<Word>) {
        let first = words.len();
        words.push(self.code as Word);
        words.extend(self.result_type.into_iter().chain(self.result_id));
        for operand in &self.operands {
            match operand {
                Operand::IdRef(word) | Operand::LiteralBit32(word) => words.push(*word),
                Operand::LiteralBit64(bits) => words.extend([*bits as Word, (bits >> 32) as Word]),
                Operand::LiteralString(text) => {
                    // The last word always has room for the NUL that ends a string.
                    let (whole, rest) = text.as_bytes().as_chunks::<4>();
                    words.extend(whole.iter().copied().map(Word::from_le_bytes));
                    words.push(rest.iter().rfold(0, |word, &byte| word << 8 | Word::from(byte)));
                }
            }
        }
        words[first] |= ((words.len() - first) as Word) << 16;
    }
}
