//! Gives a counter that starts at zero to a loop such as `for y in top..top + 8`, so that it has a constant trip count.
//!
//! The bound may have wrapped round, and then the loop does not run. So a copy of the original stays for that case. One
//! test covers a whole nest, whose iterations can then become straight-line code.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{CountedLoop, Definitions, Polynomial};
use crate::{Builder, Copier, End, Inst, Jump, Kernel, Kind, Label, Op, Region, Type, Value};

/// A longer loop would not be unrolled, and neither would a larger nest.
const MAX_ITERATIONS: u64 = 64;
const MAX_SIZE: usize = 256;

type Candidates = FxHashMap<Label, (CountedLoop, u64)>;

pub(super) fn rebase_counters(kernel: Kernel) -> Kernel {
    let (definitions, mut found) = (Definitions::of(&kernel), Candidates::default());
    kernel.body.walk(&mut |inst| {
        let counted = CountedLoop::with_fixed_bound(inst, &kernel.values);
        let Some(counted) = counted.filter(|it| kernel.values.bits(it.first).is_none()) else { return };
        let [first, bound] = [counted.first, counted.bound].map(|it| Polynomial::of(it, &definitions));
        let count = bound.minus(&first, kernel.values.ty(counted.first)).as_constant();
        found.extend(inst.kind.label().zip(count.filter(|&count| count <= MAX_ITERATIONS).map(|it| (counted, it))));
    });
    let (mut b, mut body) = Builder::rewrite(kernel);
    region(&mut b, &mut body, &mut found);
    b.kernel.body = body;
    b.kernel
}

fn region(b: &mut Builder, code: &mut Region, found: &mut Candidates) {
    for mut inst in std::mem::take(&mut code.insts) {
        let nest = take_nest(&b.kernel, &inst, found);
        if nest.is_empty() {
            inst.regions.iter_mut().for_each(|inner| region(b, inner, found));
            code.insts.push(inst);
            continue;
        }
        let (results, location) = (inst.results.clone(), inst.location);
        let mut rebased = Region::new(vec![inst], End { jump: Jump::Yield, args: results.clone() });
        code.insts.extend(rebased.take_declarations());
        let original = Copier::default().region(&mut b.kernel, &rebased);
        let mut tests = Vec::<Inst>::new();
        let mut fits = b.constant(Type::Bool, 1);
        rebased.walk_mut(&mut |repeat| {
            let Some(&(counted, count)) = repeat.kind.label().and_then(|label| nest.get(&label)) else { return };
            let own = has_room(b, counted, count);
            fits = b.op(Op::And, &[fits, own]);
            tests.extend(b.take_instructions());
            rebase(b, repeat, counted, count);
        });
        region(b, &mut rebased, found);
        let regions = vec![Copier::default().region(&mut b.kernel, &rebased), original];
        code.insts.extend(tests);
        code.insts.push(Inst { regions, location, ..Inst::new(Kind::If, &[fits], &results) });
    }
}

/// Takes the candidates among a loop and those inside it, if their first values are defined ahead of it.
fn take_nest(kernel: &Kernel, outer: &Inst, found: &mut Candidates) -> Candidates {
    let (Kind::Loop { label, .. }, [body]) = (outer.kind, &outer.regions[..]) else { return Candidates::default() };
    if found.is_empty() || body.size() > MAX_SIZE || !body.declares_little(kernel) {
        return Candidates::default();
    }
    let (mut labels, mut inside) = (vec![label], FxHashSet::<Value>::from_iter(body.params.iter().copied()));
    body.walk(&mut |inst| {
        labels.extend(inst.kind.label());
        inside.extend(inst.results.iter().chain(inst.regions.iter().flat_map(|region| &region.params)));
    });
    labels.retain(|label| found.get(label).is_some_and(|it| !inside.contains(&it.0.first)));
    labels.into_iter().filter_map(|label| found.remove_entry(&label)).collect()
}

/// Whether `count` can be added to the counter's first value without wrapping.
fn has_room(b: &mut Builder, counted: CountedLoop, count: u64) -> Value {
    let mask = b.ty(counted.first).mask();
    let (test, greatest) = if counted.test == Op::SLt { (Op::SLe, mask / 2) } else { (Op::ULe, mask) };
    b.op_with(test, counted.first, greatest - count)
}

fn rebase(b: &mut Builder, repeat: &mut Inst, counted: CountedLoop, count: u64) {
    let (body, ty) = (&mut repeat.regions[0], b.ty(counted.counter));
    let counter = b.kernel.values.fresh(ty);
    let (runs, next) = (b.op_with(Op::ULt, counter, count), b.op_with(Op::Add, counter, 1));
    let (is_over, old) = (b.op(Op::Not, &[runs]), b.op(Op::Add, &[counted.first, counter]));
    b.define(counted.counter, old);
    body.insts[counted.exit].args[0] = is_over;
    body.insts.splice(..0, b.take_instructions());
    let place = body.params.iter().position(|&param| param == counted.counter).expect("a counter is a parameter");
    (repeat.args[place], body.params[place], body.end.args[place]) = (b.constant(ty, 0), counter, next);
}
