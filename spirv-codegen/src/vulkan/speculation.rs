//! Takes the tests for subnormal numbers out of loops, on a device where only the `f32` multiply-add flushes them.
//!
//! A branch at each multiply-add doubles the cost of a short loop, and keeps a driver from unrolling it. So a loop with
//! no effects first runs unguarded, and only tracks its least operands. If one was tiny, the original loop runs again.

use falx_ir::analysis::is_counted;
use falx_ir::{Builder, Copier, End, Inst, Jump, Kernel, Kind, Op, Region, Type, Value, ValueList, Values};
use rustc_hash::FxHashSet;

/// The exponents of the least safe factor and term. Such a product or term is a multiple of the least normal number. So
/// is then every result, which is therefore zero or normal, and needs no test when it is the next term.
const LEAST_EXPONENTS: [i64; 2] = [-40, -103];

/// The least [`key`] so far of the factors, and of the terms.
type Least = [Value; 2];

/// Adds the results of the multiply-adds that need no guard to `unguarded`.
pub(super) fn speculate_loops(kernel: Kernel, unguarded: &mut FxHashSet<Value>) -> Kernel {
    Builder::edit_regions(kernel, |b, region| {
        for inst in std::mem::take(&mut region.insts) {
            if !can_run_twice(&inst) || !inst.regions[0].insts.iter().any(|it| is_fma(it, &b.kernel.values)) {
                region.insts.push(inst);
                continue;
            }
            b.at_location(inst.location);
            let [quick, careful] = [(); 2].map(|()| Copier::default().inst(&mut b.kernel, &inst));
            let results = [careful.results.clone(), quick.results.clone()];
            let least = add_unguarded(b, quick, &mut region.insts, unguarded);
            let has_failed = is_tiny(b, least);
            let arms = [vec![careful], Vec::new()].into_iter().zip(results);
            let regions = arms.map(|(insts, args)| Region::new(insts, End { jump: Jump::Yield, args })).collect();
            b.push(Inst { regions, location: inst.location, ..Inst::new(Kind::If, &[has_failed], &inst.results) });
            region.insts.extend(b.take_instructions());
        }
    })
}

fn is_fma(inst: &Inst, values: &Values) -> bool {
    inst.kind == Kind::Op(Op::Fma) && values.ty(inst.results[0]) == Type::F32
}

/// Whether this is an innermost loop that does nothing but give its results, whatever floats it computes. A check that
/// may fail would be an exit to an outer construct.
fn can_run_twice(inst: &Inst) -> bool {
    let never_ends = |it: &Inst| it.regions.iter().any(|region| region.end.jump == Jump::Never);
    let is_harmless = |it: &Inst| {
        matches!(it.kind, Kind::Op(_) | Kind::Builtin(_) | Kind::Load | Kind::If | Kind::Block(_)) && !never_ends(it)
    };
    inst.kind.is_loop()
        && inst.regions[0].end.jump == Jump::Yield
        && !inst.regions[0].contains(&|it| !is_harmless(it))
        && !inst.exits_outwards()
}

/// An integer that grows with a float's magnitude, except that zero has the largest.
fn key(b: &mut Builder, float: Value) -> Value {
    let bits = b.to_bits(float);
    let doubled = b.op_with(Op::Shl, bits, 1);
    b.op_with(Op::Add, doubled, u64::MAX)
}

fn is_tiny(b: &mut Builder, least: Least) -> Value {
    let tests = [0, 1].map(|k| b.op_with(Op::ULt, least[k], (((LEAST_EXPONENTS[k] + 127) << 24) - 1) as u64));
    b.op(Op::Or, &tests)
}

/// Appends the loop to `out`, with two more variables and results that track its operands, and returns those results.
fn add_unguarded(b: &mut Builder, mut repeat: Inst, out: &mut Vec<Inst>, unguarded: &mut FxHashSet<Value>) -> Least {
    let Kind::Loop { label, bounded } = repeat.kind else { unreachable!("it is a loop") };
    let must_end = bounded || is_counted(&repeat, &b.kernel.values);
    let body = &mut repeat.regions[0];
    let sums: FxHashSet<Value> =
        body.insts.iter().filter(|it| is_fma(it, &b.kernel.values)).map(|it| it.results[0]).collect();
    let inside: FxHashSet<Value> = body.insts.iter().flat_map(|it| &it.results).chain(&body.params).copied().collect();
    let track = |b: &mut Builder, least: &mut Least, role: usize, value: Value| {
        let key = key(b, value);
        least[role] = b.op(Op::UMin, &[least[role], key]);
    };

    let variables: Least = [(); 2].map(|()| b.kernel.values.fresh(Type::I32));
    let (mut least, mut tracked, mut ahead) = (variables, FxHashSet::default(), Vec::new());
    for mut inst in std::mem::take(&mut body.insts) {
        let operands = if is_fma(&inst, &b.kernel.values) { &inst.args[..] } else { &[] };
        for (&value, role) in operands.iter().zip([0, 0, 1]).filter(|&it| tracked.insert((*it.0, it.1))) {
            let accumulator =
                body.params.iter().zip(&body.end.args).position(|it| *it.0 == value && sums.contains(it.1));
            match (role, accumulator) {
                (1, _) if sums.contains(&value) => {}
                (1, Some(variable)) => ahead.push((role, repeat.args[variable])),
                _ if !inside.contains(&value) => ahead.push((role, value)),
                _ => track(b, &mut least, role, value),
            }
        }
        extend_exits(&mut inst, Jump::Exit(label), least);
        b.push(inst);
    }
    if !must_end {
        // A flushed number might keep the loop from ever ending.
        let has_failed = is_tiny(b, least);
        let unused: ValueList = repeat.results.iter().map(|&it| b.kernel.values.any(b.ty(it))).chain(least).collect();
        b.open_if(has_failed);
        b.end(Jump::Exit(label), &unused);
        b.close();
    }
    body.insts = b.take_instructions();
    body.params.extend(variables);
    body.end.args.extend(least);

    let mut first = [b.constant(Type::I32, u64::MAX); 2];
    ahead.into_iter().for_each(|(role, value)| track(b, &mut first, role, value));
    let results: Least = [(); 2].map(|()| b.kernel.values.fresh(Type::I32));
    repeat.args.extend(first);
    repeat.results.extend(results);
    out.extend(b.take_instructions().into_iter().chain([repeat]));
    unguarded.extend(sums);
    results
}

fn extend_exits(inst: &mut Inst, exit: Jump, least: Least) {
    for region in &mut inst.regions {
        region.insts.iter_mut().for_each(|inner| extend_exits(inner, exit, least));
        if region.end.jump == exit {
            region.end.args.extend(least);
        }
    }
}
