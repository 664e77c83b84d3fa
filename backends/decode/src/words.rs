//! The binary form: a header, then instructions of an opcode and operands.

use spirv::Op;

use crate::Error;
use crate::error::{Result, malformed, require, unsupported};

const HEADER_WORDS: usize = 5;

/// One undecoded instruction, with a cursor over its remaining operands.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a> {
    pub op: Op,
    pub rest: &'a [u32],
    position: usize,
}

impl Raw<'_> {
    pub fn word(&mut self) -> Result<u32> {
        self.rest.split_off_first().map_or_else(|| malformed("an operand is missing"), |word| Ok(*word))
    }

    /// An operand that names a member of one of SPIR-V's enumerations.
    pub fn named<T>(&mut self, what: &str, from_word: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word()?;
        from_word(word).map_or_else(|| unsupported(format!("{what} {word}")), Ok)
    }

    /// A literal number of a type with this many bits.
    pub fn literal(&mut self, bits: u8) -> Result<u64> {
        let low = u64::from(self.word()?);
        Ok(if bits > 32 { low | u64::from(self.word()?) << 32 } else { low & (u64::MAX >> (64 - bits)) })
    }

    pub fn string(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        loop {
            for byte in self.word()?.to_le_bytes() {
                if byte == 0 {
                    return Ok(String::from_utf8_lossy(&bytes).into_owned());
                }
                bytes.push(byte);
            }
        }
    }

    /// Applies `take` until no operand is left.
    pub fn list<T>(&mut self, mut take: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        std::iter::from_fn(|| (!self.rest.is_empty()).then(|| take(self))).collect()
    }

    /// Runs `read` on a copy of the cursor, and names this instruction in its error.
    pub fn read<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        read(&mut self).map_err(|error| {
            let place = format!("Op{:?} at word {}", self.op, self.position);
            match error {
                Error::Malformed(what) => Error::Malformed(format!("{what} ({place})")),
                Error::Unsupported(what) => Error::Unsupported(format!("{what} ({place})")),
            }
        })
    }
}

/// Splits a module into its version, as major and minor, and its instructions.
pub(crate) fn split(words: &[u32]) -> Result<((u8, u8), Vec<Raw<'_>>)> {
    require(words.len() >= HEADER_WORDS, "the header is cut short")?;
    require(words[0] == spirv::MAGIC_NUMBER, "the first word is not SPIR-V's magic number")?;
    let [_, minor, major, _] = words[1].to_le_bytes();
    if major != 1 {
        return unsupported(format!("SPIR-V {major}.{minor}"));
    }
    let mut instructions = Vec::new();
    let mut position = HEADER_WORDS;
    while let Some(&first) = words.get(position) {
        let (length, opcode) = (first as usize >> 16, first & 0xffff);
        let Some(rest) = words.get(position + 1..position + length) else {
            return malformed(format!("the instruction at word {position} has the impossible length {length}"));
        };
        let Some(op) = Op::from_u32(opcode) else {
            return unsupported(format!("the unknown opcode {opcode} at word {position}"));
        };
        instructions.push(Raw { op, rest, position });
        position += length;
    }
    Ok(((major, minor), instructions))
}
