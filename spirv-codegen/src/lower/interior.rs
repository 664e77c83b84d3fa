//! Versions code for the vectors that lie in the interior of a range, on a CPU's driver.
//!
//! A clamp, a remainder or a test at an edge does nothing in most vectors, yet it turns every access behind it into a
//! gather or a masked access. So each such operation gets a *guess*: a simpler value, which is the same in every lane
//! or rises evenly. The lanes vote on whether all the guesses are right, and then run a copy of the code that uses them.
//! Otherwise they run the original. A poor guess costs time, and never changes a result.

use falx_ir::{Builder, Copier, End, Inst, Jump, Kind, Op, Region, Scope, Space, Type, Value, ValueList};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lanes::{Shape, Shapes};

/// An index is guessed to be above a constant smaller than this, and below any other bound.
const EDGE: u64 = 64;

/// Adds `code` to `b`, in two versions if that may pay, and returns whether it did. The whole sub-group must reach the
/// code together, and no exit may lead out of it. The last instruction added is then the `If` on the vote.
pub(super) fn version(b: &mut Builder, mut code: Region, shapes: &Shapes) -> bool {
    let (needed, inside) = (needed_values(b, &code, shapes), defined_values(&code));
    // Intel's vectoriser follows a broadcast value into consecutive accesses, but not into interleaved ones.
    let guesses_periods = code.contains(&|inst| {
        inst.kind.is_access()
            && shapes.get(inst.args[1]) == Shape::MostlyLinear(b.kernel.accessed_type(inst).bytes() as i64)
    });
    let earlier = b.take_instructions();
    let mut pass = Guesses {
        b,
        shapes,
        guesses_periods,
        needed,
        inside,
        ahead: Copier::default(),
        wide: FxHashMap::default(),
        guesses: FxHashMap::default(),
        tests: Vec::new(),
    };
    if code.declares_little(&pass.b.kernel) {
        pass.region(&code);
    }
    let Guesses { guesses, tests, .. } = pass;
    let prologue = b.take_instructions();
    earlier.into_iter().for_each(|inst| b.push(inst));
    if tests.is_empty() {
        code.insts.into_iter().for_each(|inst| b.push(inst));
        return false;
    }
    code.take_declarations().into_iter().chain(prologue).for_each(|inst| b.push(inst));
    let holds = tests[1..].iter().fold(tests[0], |all, &test| b.op(Op::And, &[all, test]));
    let fails = b.op(Op::Not, &[holds]);
    let is_at_an_edge = b.any(Scope::SubGroup, fails);

    let results: ValueList = code.insts.iter().flat_map(|inst| &inst.results).copied().collect();
    code.end = End { jump: Jump::Yield, args: results.clone() };
    let original = Copier::default().region(&mut b.kernel, &code);
    code.walk_mut(&mut |inst| {
        if let Some(&guess) = inst.results.first().and_then(|result| guesses.get(result)) {
            (inst.kind, inst.args) = (Kind::Op(Op::Copy), [guess][..].into());
        }
    });
    let regions = vec![original, Copier::default().region(&mut b.kernel, &code)];
    b.push(Inst { regions, ..Inst::new(Kind::If, &[is_at_an_edge], &results) });
    true
}

fn defined_values(code: &Region) -> FxHashSet<Value> {
    let mut values = FxHashSet::default();
    code.walk(&mut |inst| values.extend(inst.results.iter().chain(inst.regions.iter().flat_map(|it| &it.params))));
    values
}

/// The values that lead to the offset of a nearly regular access, or to a branch that has or skips accesses.
fn needed_values(b: &Builder, code: &Region, shapes: &Shapes) -> FxHashSet<Value> {
    let (mut insts, mut needed) = (Vec::<&Inst>::new(), FxHashSet::<Value>::default());
    code.walk(&mut |inst| insts.push(inst));
    let is_shared = |inst: &Inst| inst.kind.is_access() && b.kernel.is_in(inst.args[0], Space::Global);
    for inst in &insts {
        if is_shared(inst) && matches!(shapes.get(inst.args[1]), Shape::MostlyLinear(_)) {
            needed.insert(inst.args[1]);
        } else if inst.kind == Kind::If && (inst.is_or_contains(&is_shared) || inst.exits_outwards()) {
            needed.insert(inst.args[0]);
        }
    }
    let mut sources = FxHashMap::<Value, ValueList>::default();
    for inst in insts.into_iter().filter(|inst| matches!(inst.kind, Kind::Op(_) | Kind::Check(_) | Kind::If)) {
        let args = if let Kind::Check(_) = inst.kind { &inst.args[1..2] } else { &inst.args[..] };
        for (k, &result) in inst.results.iter().enumerate() {
            let yielded = inst.regions.iter().filter_map(|side| side.end.args.get(k));
            sources.insert(result, args.iter().chain(yielded).copied().collect());
        }
    }
    let mut pending: Vec<Value> = needed.iter().copied().collect();
    while let Some(value) = pending.pop() {
        pending.extend(sources.remove(&value).into_iter().flatten().filter(|&source| needed.insert(source)));
    }
    needed
}

/// Computes, ahead of the code, the needed values as they would be if every guess were right.
struct Guesses<'a> {
    b: &'a mut Builder,
    shapes: &'a Shapes,
    guesses_periods: bool,
    needed: FxHashSet<Value>,
    /// The values that the code defines.
    inside: FxHashSet<Value>,
    /// Maps those to their copies ahead of the code.
    ahead: Copier,
    /// For a copy that is a narrow integer, the same arithmetic in 64 bits.
    wide: FxHashMap<Value, Value>,
    guesses: FxHashMap<Value, Value>,
    /// The conditions under which the guesses are right.
    tests: Vec<Value>,
}

impl Guesses<'_> {
    fn copy_of(&self, value: Value) -> Option<Value> {
        (self.ahead.has(value) || !self.inside.contains(&value)).then(|| self.ahead.value(value))
    }

    fn region(&mut self, region: &Region) {
        for inst in &region.insts {
            let taken =
                (inst.kind == Kind::If).then(|| self.b.kernel.values.bits(self.copy_of(inst.args[0])?)).flatten();
            match inst.kind {
                Kind::If if let Some(holds) = taken => {
                    let side = &inst.regions[usize::from(holds == 0)];
                    self.region(side);
                    if side.end.jump != Jump::Yield {
                        return;
                    }
                    inst.results.iter().zip(&side.end.args).for_each(|(&result, &value)| self.pass_on(result, value));
                }
                Kind::Check(_) => self.pass_on(inst.results[0], inst.args[1]),
                Kind::Op(_) | Kind::Builtin(_) if self.needed.contains(&inst.results[0]) => self.operation(inst),
                _ => inst.regions.iter().for_each(|inner| self.region(inner)),
            }
        }
    }

    fn pass_on(&mut self, result: Value, value: Value) {
        if let Some(copy) = self.copy_of(value) {
            self.ahead.replace(result, copy);
        }
    }

    fn operation(&mut self, inst: &Inst) {
        let Some(args) = inst.args.iter().map(|&arg| self.copy_of(arg)).collect::<Option<ValueList>>() else { return };
        let result = inst.results[0];
        if let Kind::Op(op) = inst.kind {
            let constants: Option<ValueList> =
                args.iter().map(|&it| self.b.kernel.values.bits(it).map(|_| it)).collect();
            if let Some(guess) = self.guess(op, inst, &args) {
                self.guesses.insert(result, guess);
                return self.ahead.replace(result, guess);
            } else if op.divides() {
                return;
            } else if let (Op::Not, Some(constants), Type::Bool) = (op, constants, self.b.ty(result)) {
                let holds = self.b.kernel.values.bits(constants[0]) == Some(0);
                return self.ahead.replace(result, self.b.constant(Type::Bool, holds.into()));
            }
        }
        let copy = self.ahead.inst(&mut self.b.kernel, inst);
        let narrow = copy.results[0];
        self.b.push(copy);
        match inst.kind {
            _ if self.shapes.get(result) == Shape::Uniform || self.b.ty(narrow) == Type::I64 => {}
            Kind::Op(Op::Truncate) if self.b.ty(args[0]) == Type::I64 => drop(self.wide.insert(narrow, args[0])),
            Kind::Op(op @ (Op::Add | Op::Sub | Op::Mul)) => {
                let args = [args[0], args[1]].map(|it| self.widened(it));
                self.wide.insert(narrow, self.b.op(op, &args));
            }
            _ => {}
        }
    }

    fn widened(&mut self, value: Value) -> Value {
        self.wide.get(&value).copied().unwrap_or_else(|| self.b.resize(value, true, Type::I64))
    }

    fn require(&mut self, op: Op, a: Value, b: Value) {
        let test = self.b.op(op, &[a, b]);
        self.tests.push(test);
    }

    /// `args` are the copies of the instruction's operands.
    fn guess(&mut self, op: Op, inst: &Inst, args: &[Value]) -> Option<Value> {
        let steps: Vec<i64> = inst.args.iter().map(|&arg| self.shapes.get(arg).step()).collect::<Option<_>>()?;
        let (varying, ty) = (steps.iter().position(|&step| step != 0)?, self.b.ty(inst.results[0]));
        let x = args[varying];
        if let (Op::UExtend | Op::SExtend, Type::I64) = (op, ty) {
            let (guess, real) = (self.wide.get(&x).copied()?, self.b.convert(op, x, ty));
            self.require(Op::Eq, guess, real);
            return Some(guess);
        }
        let other =
            (steps.len() == 2 && steps[1 - varying] == 0 && self.b.ty(x).is_int()).then(|| args[1 - varying])?;
        let is_regular = self.shapes.get(inst.results[0]).step().is_some();
        match op {
            Op::UMin | Op::SMin => self.require(if op == Op::UMin { Op::ULe } else { Op::SLe }, x, other),
            Op::UMax | Op::SMax => self.require(if op == Op::UMax { Op::ULe } else { Op::SLe }, other, x),
            _ if op.is_test() => {
                let is_signed = matches!(op, Op::SLt | Op::SLe);
                let is_low = |bits: u64| bits < EDGE || is_signed && self.b.ty(other).signed(bits) < 0;
                let is_edge = self.b.kernel.values.bits(other).is_some_and(is_low);
                let holds = op == Op::Ne || op != Op::Eq && is_edge == (varying == 1);
                let (real, guess) = (self.b.op(op, args), self.b.constant(Type::Bool, holds.into()));
                self.tests.push(if holds { real } else { self.b.op(Op::Not, &[real]) });
                return Some(guess);
            }
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::UShr | Op::And if is_regular && self.guesses_periods => {
                return Some(self.within_one_period(op, x, other));
            }
            _ => return None,
        }
        Some(x)
    }

    /// Guesses that `x` has the same quotient, or the same high bits, in every lane as in the first.
    fn within_one_period(&mut self, op: Op, x: Value, by: Value) -> Value {
        let (ty, b) = (self.b.ty(x), &mut *self.b);
        let lane = b.size(0);
        let first = b.shuffle(Scope::SubGroup, x, lane);
        let guess = match op {
            Op::UShr => b.op(op, &[first, by]),
            Op::And => {
                let mask = b.op(Op::Not, &[by]);
                let high = b.op(Op::And, &[first, mask]);
                b.op(Op::Sub, &[x, high])
            }
            _ => {
                let divisor = b.op_with(Op::UMax, by, 1);
                let quotient = b.op(Op::UDiv, &[first, divisor]);
                let start = b.op(Op::Mul, &[quotient, by]);
                let (rest, zero) = (b.op(Op::Sub, &[x, start]), b.constant(ty, 0));
                self.require(Op::ULe, start, x);
                self.require(Op::ULt, rest, by);
                if matches!(op, Op::SDiv | Op::SRem) {
                    [x, by].into_iter().for_each(|it| self.require(Op::SLe, zero, it));
                }
                if ty != Type::I64 {
                    let args = [self.widened(x), self.b.resize(start, false, Type::I64)];
                    self.wide.insert(rest, self.b.op(Op::Sub, &args));
                }
                return if matches!(op, Op::UDiv | Op::SDiv) { quotient } else { rest };
            }
        };
        let real = b.op(op, &[x, by]);
        self.require(Op::Eq, guess, real);
        guess
    }
}
