//! What a launch of a random kernel is given, and what it leaves.

use falx_ir::{Purpose, Type};
use falx_spirv_codegen::fault::{RECORD_BYTES, Record};

use super::expressions::constant;
use super::syntax::{CELLS, COUNTERS, INPUT_WORDS, Kernel, Statement, TILE_CELLS, VARYING};
use crate::choices::Choices;

/// The words of one set of counters: each of 32 bits, and of 64.
pub(super) const COUNTER_WORDS: u64 = 2 * COUNTERS.len() as u64;

/// A buffer of a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Array {
    Input,
    Cells,
    /// The last value of each variable of each work-item.
    Variables,
    /// The launch's counters, then those of each work-group.
    Counters,
    /// A tile for each work-item, if the kernel has idioms.
    Tiles,
    FaultRecord,
}

pub(super) const ARRAYS: [Array; 6] =
    [Array::Input, Array::Cells, Array::Variables, Array::Counters, Array::Tiles, Array::FaultRecord];

impl Array {
    pub fn name(self) -> &'static str {
        ["input", "cells", "variables", "counters", "tiles", "fault"][self as usize]
    }
}

/// What a parameter is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Parameter {
    /// Which of the module's kernels to run.
    Selector,
    Argument,
    Pitch,
    /// Local memory of this many bytes for each work-item.
    Local(u64),
    Memory(Array),
    Offset(Array),
    /// Zero.
    FirstSite,
}

impl Parameter {
    fn declared() -> impl Iterator<Item = Self> {
        let arrays = ARRAYS.into_iter().flat_map(|array| [Self::Memory(array), Self::Offset(array)]);
        [Self::Selector, Self::Argument, Self::Pitch, Self::Local(4 * CELLS)].into_iter().chain(arrays)
    }

    pub fn number(self) -> u32 {
        Self::declared().position(|it| it == self).expect("the generator declares it") as u32
    }

    pub fn purpose(self) -> Purpose {
        Purpose::Declared(self.number())
    }

    pub fn of(purpose: Purpose) -> Self {
        match purpose {
            Purpose::Declared(index) => Self::declared().nth(index as usize).expect("the generator declared it"),
            Purpose::FaultMemory => Self::Memory(Array::FaultRecord),
            Purpose::FaultOffset => Self::Offset(Array::FaultRecord),
            Purpose::FirstSite => Self::FirstSite,
            Purpose::Shuffle(bytes) => Self::Local(bytes),
        }
    }
}

/// The value at which a counter starts. Some of its bits are set and some clear, and as a float it is zero.
pub(super) fn first_count(word: u64) -> u64 {
    if word % COUNTER_WORDS >= COUNTER_WORDS - 2 { 0 } else { 0x0123_4567_0f0f_0f0f }
}

#[derive(Clone)]
pub(super) struct Data {
    pub argument: u64,
    /// The words of each of the [`ARRAYS`].
    pub arrays: [Vec<u64>; ARRAYS.len()],
}

impl Data {
    pub fn before(kernel: &Kernel) -> Self {
        let (mut rng, mut bytes) = (fastrand::Rng::with_seed(kernel.data_seed), [0; 24 * INPUT_WORDS]);
        rng.fill(&mut bytes);
        let choices = &mut Choices::new(&bytes);
        let mut word = || match choices.pick(&[Type::I32, Type::I64, Type::F32, Type::F64, Type::I32]) {
            ty if ty.bytes() == 8 => constant(choices, ty),
            ty => constant(choices, ty) << 32 | constant(choices, ty),
        };
        let (argument, items) = (word(), kernel.groups() * kernel.group_items());
        let tiles = if kernel.body.iter().any(|it| matches!(it, Statement::Idiom(..))) { items } else { 1 };
        let arrays = [
            (0..INPUT_WORDS).map(|_| word()).collect(),
            (0..items * CELLS as usize / 2).map(|_| rng.u64(..)).collect(),
            vec![0; items * VARYING],
            (0..(1 + kernel.groups() as u64) * COUNTER_WORDS).map(first_count).collect(),
            (0..tiles * TILE_CELLS as usize / 2).map(|_| rng.u64(..)).collect(),
            vec![0; RECORD_BYTES / 8],
        ];
        Self { argument, arrays }
    }

    pub fn bytes(&self, array: Array) -> Vec<u8> {
        self.arrays[array as usize].iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn fault(&self) -> Option<Record> {
        Record::read(self.bytes(Array::FaultRecord).as_array()?)
    }
}
