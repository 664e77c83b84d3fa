//! Measures how many SPIR-V instructions the reference device runs in a second, with every check on.

use std::time::Instant;

use falx_hal::Argument;
use falx_reference_rig::assembler::{Assembler, DATA, Id, LOCAL, SCRATCH, kernel};
use falx_reference_rig::{Rig, groups};
use spirv::{BuiltIn, MemorySemantics, Op, Scope};

const GROUP_SIZE: usize = 256;

/// Counts the executable instructions of a kernel: those outside its loop, and those in it.
fn count(words: &[u32]) -> [usize; 2] {
    let (mut counts, mut at) = ([0; 2], 5);
    let (mut has_begun, mut is_in_loop) = (false, false);
    while at < words.len() {
        match Op::from_u32(words[at] & 0xffff).unwrap() {
            Op::Label => has_begun = true,
            Op::LoopMerge => is_in_loop = true,
            Op::FunctionEnd => {}
            op if has_begun => {
                counts[usize::from(is_in_loop)] += 1;
                is_in_loop &= op != Op::BranchConditional;
            }
            _ => {}
        }
        at += words[at] as usize >> 16;
    }
    counts
}

fn measure(name: &str, items: usize, rounds: usize, words: &[u32]) {
    let rig = Rig::reference(|_| ());
    let arguments = [Argument::Memory(rig.upload(&vec![1u32; items])), Argument::Local(4 * GROUP_SIZE)];
    let (program, [outside, inside]) = (rig.build(words).unwrap(), count(words));
    let times = (0..3).map(|_| {
        let start = Instant::now();
        rig.launch(program, groups(items / GROUP_SIZE, GROUP_SIZE), &arguments).unwrap();
        start.elapsed()
    });
    let (instructions, seconds) = (items * (outside + rounds * inside), times.min().unwrap().as_secs_f64());
    println!("{name:<24}{:>7.1} million instructions a second", instructions as f64 / seconds / 1e6);
}

/// Measures a kernel that loads the work-item's element, applies `round` to it `rounds` times, and stores it.
fn looping(name: &str, items: usize, rounds: u32, round: impl FnOnce(&mut Assembler, Id, Id) -> Id) {
    let words = kernel(|k| {
        let index = k.index();
        let first = [k.load(DATA, index), k.u32(0)];
        let [last, _] = k.repeat(first, |k, [value, done]| {
            let (value, done) = (round(k, value, done), k.with(Op::IAdd, done, 1));
            ([value, done], k.with(Op::ULessThan, done, rounds))
        });
        k.store(DATA, index, last);
    });
    measure(name, items, rounds as usize, &words);
}

fn main() {
    looping("arithmetic", 1 << 12, 1000, |k, value, done| {
        let mixed = k.op(Op::BitwiseXor, k.uint, &[value, done]);
        let (float, scale) = (k.op(Op::ConvertUToF, k.float, &[mixed]), k.f32(0.3));
        let scaled = k.op(Op::FMul, k.float, &[float, scale]);
        let bits = k.op(Op::Bitcast, k.uint, &[scaled]);
        k.with(Op::IMul, bits, 31)
    });
    looping("local memory, barriers", 1 << 14, 64, |k, value, _| {
        let lane = k.built_in(BuiltIn::LocalInvocationId);
        k.store(SCRATCH, lane, value);
        k.barrier(Scope::Workgroup, LOCAL);
        let partner = k.with(Op::BitwiseXor, lane, 1);
        let theirs = k.load(SCRATCH, partner);
        k.barrier(Scope::Workgroup, LOCAL);
        theirs
    });
    let streaming = kernel(|k| {
        let index = k.index();
        let old = k.load(DATA, index);
        let new = k.with(Op::IMul, old, 3);
        k.store(DATA, index, new);
    });
    measure("global memory", 1 << 22, 0, &streaming);
    for (name, order) in
        [("relaxed atomics", MemorySemantics::empty()), ("ordered atomics", MemorySemantics::ACQUIRE_RELEASE)]
    {
        measure(name, 1 << 18, 0, &kernel(|k| _ = k.atomic(Op::AtomicIIncrement, DATA, 0, order, &[])));
    }
}
