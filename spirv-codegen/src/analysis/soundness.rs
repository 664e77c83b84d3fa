//! Random index arithmetic on 8-bit integers, where everything wraps often: no check that was proved may ever fail,
//! and no access may go outside its reach.

use fastrand::Rng;

use super::{LaunchValue, Reach, Workspace, analyze};
use crate::{SubGroups, Target};
use falx_ir::{
    Builder, Builtin, Inst, Jump, Kernel, Kind, Label, Line, Memory, Op, Purpose, Region, Site, Type, Value, Verified,
};

const TARGET: Target = Target {
    environment: falx_hal::Environment::OpenCl,
    float_controls: crate::FloatControls { round_to_even: false, subnormal_f32: false, subnormal_f64: false },
    push_constant_bytes: 0,
    private_bytes: u64::MAX,
    f64: true,
    atomic_64: true,
    f16_conversions: true,
    bf16_conversions: true,
    packed_dot: true,
    local_orders: crate::Orders::All,
    global_orders: crate::Orders::All,
    is_cpu: false,
    vector_access: false,
    workarounds: falx_hal::Workarounds::empty(),
    sub_group_size: None,
    ballot: false,
    sub_groups: SubGroups::Intel,
    constant_bytes: 0,
    generic_address_space: true,
};
const PARAMETERS: u32 = 3;

struct Generator<'a> {
    b: Builder,
    rng: &'a mut Rng,
    pool: Vec<Value>,
    variables: Vec<Value>,
    labels: Vec<Label>,
    memory: Value,
    output: Value,
    sites: u32,
}

fn number(rng: &mut Rng) -> u64 {
    match rng.u8(..8) {
        0 => rng.u64(..256),
        1 => [127, 128, 254, 255][rng.usize(..4)],
        2 | 3 => rng.u64(..40),
        _ => rng.u64(..5),
    }
}

impl Generator<'_> {
    fn operand(&mut self) -> Value {
        match self.rng.u8(..10) {
            0 | 1 => self.b.constant(Type::I8, number(self.rng)),
            2 | 3 => {
                let (variable, start) = (self.variables[self.rng.usize(..self.variables.len())], self.b.size(0));
                self.b.load(Type::I8, variable, start)
            }
            4..=6 => self.pool[self.rng.usize(self.pool.len().saturating_sub(3)..self.pool.len())],
            _ => self.pool[self.rng.usize(..self.pool.len())],
        }
    }

    fn check(&mut self, condition: Value, value: Value) -> Value {
        self.sites += 1;
        self.b.check(Site(self.sites - 1), condition, value, &[])
    }

    fn condition(&mut self) -> Value {
        use Op::*;
        match [ULt, ULt, ULe, SLt, SLe, Eq, Ne, And, Or, Not][self.rng.usize(..10)] {
            Not => {
                let inner = self.condition();
                self.b.op(Not, &[inner])
            }
            op => {
                let operands = [(); 2].map(|()| if matches!(op, And | Or) { self.condition() } else { self.operand() });
                self.b.op(op, &operands)
            }
        }
    }

    fn arithmetic(&mut self, a: Value) -> Value {
        use Op::*;
        let all = [
            Add, Add, Add, Sub, Sub, Sub, Mul, And, Or, Xor, UMin, UMax, SMin, SMax, Not, Select, UExtend, SExtend,
            Shl, UShr, SShr, UDiv, URem, SDiv, SRem,
        ];
        let (b, op) = (self.operand(), all[self.rng.usize(..all.len())]);
        match op {
            // A multiple of `a`, less the low digits of `a`.
            Sub if self.rng.u8(..3) == 0 => {
                let (multiple, odd) = (self.b.op_with(Mul, a, self.rng.u64(1..4)), self.b.op_with(Or, b, 1));
                let low = self.b.op([And, URem][self.rng.usize(..2)], &[a, odd]);
                self.b.op(Sub, &[multiple, low])
            }
            Not => self.b.op(op, &[a]),
            Select => {
                let condition = self.condition();
                self.b.op(op, &[condition, a, b])
            }
            Shl | UShr | SShr => {
                let count = self.b.op_with(And, b, 7);
                self.b.op(op, &[a, count])
            }
            UDiv | URem | SDiv | SRem => {
                let is_safe = self.b.op_with(Ne, b, 0);
                let b = self.check(is_safe, b);
                self.b.op(op, &[a, b])
            }
            UExtend | SExtend => {
                let wide = [a, b].map(|it| self.b.convert(op, it, Type::I64));
                let product = self.b.op(Mul, &wide);
                let part = self.b.op_with(SShr, product, self.rng.u64(..9));
                self.b.convert(Truncate, part, Type::I8)
            }
            _ => self.b.op(op, &[a, b]),
        }
    }

    fn scope(&mut self, depth: u32) {
        let visible = self.pool.len();
        (0..self.rng.u8(1..6)).for_each(|_| self.statement(depth));
        self.pool.truncate(visible);
    }

    fn statement(&mut self, depth: u32) {
        let (start, operand) = (self.b.size(0), self.operand());
        match self.rng.u8(..if depth < 3 { 17 } else { 11 }) {
            0..=3 => {
                let value = self.arithmetic(operand);
                self.pool.push(value);
            }
            4..=6 => {
                let (index, length) = (self.arithmetic(operand), self.pool[self.rng.usize(..PARAMETERS as usize)]);
                let fits = if self.rng.bool() { self.b.op(Op::ULt, &[index, length]) } else { self.condition() };
                let index = self.check(fits, index);
                self.pool.push(index);
            }
            7 if self.rng.bool() => {
                let index = self.arithmetic(operand);
                let offset = self.b.convert(Op::UExtend, index, Type::I64);
                self.b.store(self.output, offset, operand);
            }
            7 => self.b.store(self.variables[self.rng.usize(..self.variables.len())], start, operand),
            8 => self.pool.push(self.b.load(Type::I8, self.memory, start)),
            9 => {
                let (condition, label) = (self.condition(), self.labels[self.rng.usize(..self.labels.len())]);
                self.b.exit_if(condition, label);
            }
            10 => {
                let (condition, never) = (self.condition(), self.b.constant(Type::Bool, 0));
                self.b.open_if(condition);
                self.check(never, never);
                self.b.never();
                self.b.close();
            }
            11 | 12 => {
                let condition = self.condition();
                self.b.open_if(condition);
                self.scope(depth + 1);
                self.b.otherwise();
                self.scope(depth + 1);
                self.b.close();
            }
            13 => {
                self.labels.push(self.b.open_block());
                self.scope(depth + 1);
                self.labels.pop();
                self.b.close();
            }
            _ => self.repeat(operand, depth),
        }
    }

    fn repeat(&mut self, first: Value, depth: u32) {
        use Op::*;
        let (start, counter, mut bound) = (self.b.size(0), self.b.variable(Type::I8), self.operand());
        let first = if self.rng.bool() { self.b.constant(Type::I8, 0) } else { first };
        self.b.store(counter, start, first);
        let label = self.b.open_loop(false);
        let (count, tests_first) = (self.b.load(Type::I8, counter, start), self.rng.u8(..3) > 0);
        self.labels.push(label);
        self.pool.push(count);
        if self.rng.u8(..8) == 0 {
            bound = self.arithmetic(bound);
        }
        if tests_first {
            let operands = if self.rng.bool() { [count, bound] } else { [bound, count] };
            let goes_on = self.b.op([ULt, ULe, SLt, SLe, Ne][self.rng.usize(..5)], &operands);
            self.b.exit_unless(goes_on, label);
        }
        self.scope(depth + 1);
        if !tests_first {
            let is_last = self.b.op(Eq, &[count, bound]);
            self.b.exit_if(is_last, label);
        }
        let next = match self.rng.u8(..6) {
            0 | 1 => self.b.op_with(Add, count, 1),
            2 => {
                let step = self.operand();
                self.b.op(Add, &[count, step])
            }
            3 => self.b.op_with([Add, Sub][self.rng.usize(..2)], count, number(self.rng)),
            _ => self.arithmetic(count),
        };
        self.b.store(counter, start, next);
        self.pool.pop();
        self.labels.pop();
        self.b.close();
    }
}

fn generate(rng: &mut Rng) -> Kernel {
    let mut b = Builder::new(Kernel::new("random", Line { file: file!(), line: 1, column: 1 }));
    let mut pool: Vec<_> = (0..PARAMETERS).map(|k| b.scalar_parameter("p", Type::I8, Purpose::Declared(k))).collect();
    let memory = b.memory_parameter("m", Memory::Global { read_only: false }, Purpose::Declared(PARAMETERS));
    let output = b.memory_parameter("out", Memory::Global { read_only: false }, Purpose::Declared(PARAMETERS + 1));
    let (id, start, variables) =
        (b.builtin(Builtin::GlobalId(0)), b.size(0), vec![b.variable(Type::I8), b.variable(Type::I8)]);
    pool.push(b.convert(Op::Truncate, id, Type::I8));
    variables.iter().for_each(|&variable| b.store(variable, start, pool[rng.usize(..pool.len())]));
    let labels = vec![b.open_block()];
    let mut generator = Generator { b, rng, pool, variables, labels, memory, output, sites: 0 };
    (0..2).for_each(|_| generator.scope(0));
    generator.b.close();
    generator.b.finish()
}

enum Stop {
    Exit(Label),
    Fault(Site),
    OutOfFuel,
}

/// Runs the kernel as it was generated, before any pass.
struct Machine<'a> {
    kernel: &'a Kernel,
    values: Vec<u64>,
    id: u64,
    rng: &'a mut Rng,
    turns: u32,
    /// The offsets of its stores to global memory.
    stored: Vec<u64>,
}

impl<'a> Machine<'a> {
    fn new(kernel: &'a Kernel, arguments: &[u64], id: u64, rng: &'a mut Rng) -> Self {
        let mut values = vec![0; kernel.values.len()];
        kernel.parameters.iter().zip(arguments).for_each(|(it, &bits)| values[it.value.index()] = bits);
        Self { kernel, values, id, rng, turns: 300, stored: Vec::new() }
    }

    fn region(&mut self, region: &Region) -> Result<(), Stop> {
        region.insts.iter().try_for_each(|inst| self.inst(inst))?;
        if let Jump::Exit(label) = region.end.jump { Err(Stop::Exit(label)) } else { Ok(()) }
    }

    fn inst(&mut self, inst: &Inst) -> Result<(), Stop> {
        let values = &self.kernel.values;
        let get = |k: usize| inst.args.get(k).map_or(0, |&arg| values.bits(arg).unwrap_or(self.values[arg.index()]));
        let [a, b, c] = [0, 1, 2].map(get);
        let result = match inst.kind {
            Kind::Op(op) => op.evaluate(values.ty(inst.args[0]), [a, b, c], values.ty(inst.results[0])).unwrap(),
            Kind::Builtin(_) => self.id,
            Kind::Load if matches!(self.kernel.memory(inst.args[0]), Some(Memory::Private(_))) => {
                self.values[inst.args[0].index()]
            }
            Kind::Load => number(self.rng),
            Kind::Check(site) if a == 0 => return Err(Stop::Fault(site)),
            Kind::Check(_) => b,
            Kind::Store => {
                self.stored.extend(self.kernel.is_in(inst.args[0], falx_ir::Space::Global).then_some(b));
                self.values[inst.args[0].index()] = c;
                return Ok(());
            }
            Kind::If => return self.region(&inst.regions[1 - a as usize]),
            Kind::Block(label) | Kind::Loop { label, .. } => loop {
                self.turns = self.turns.checked_sub(1).ok_or(Stop::OutOfFuel)?;
                match self.region(&inst.regions[0]) {
                    Ok(()) if inst.kind != Kind::Block(label) => {}
                    Err(Stop::Exit(to)) if to == label => return Ok(()),
                    other => return other,
                }
            },
            _ => return Ok(()),
        };
        self.values[inst.results[0].index()] = result & values.ty(inst.results[0]).mask();
        Ok(())
    }
}

/// `FALX_PROOF_CASES` asks for a longer run.
#[test]
fn a_check_that_was_proved_for_a_launch_never_fails_in_it() {
    let cases = std::env::var("FALX_PROOF_CASES").map_or(3000, |cases| cases.parse().unwrap());
    let (mut proved_count, mut fault_count) = (0, 0);
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let kernel = generate(rng);
        let (proof, mut work) =
            (analyze(Verified::new(kernel.clone()).unwrap(), &TARGET).unwrap().proof, Workspace::default());
        for _ in 0..8 {
            let (arguments, last) = ([(); PARAMETERS as usize].map(|()| number(rng)), number(rng));
            let (proved, all) = proof.verdict(&mut work, |given| match given {
                LaunchValue::Parameter(k) => arguments[k as usize]..=arguments[k as usize],
                LaunchValue::Builtin(_) => 0..=last,
            });
            proved_count += proved.sites().count() as u64;
            for id in [0, 1.min(last), last, rng.u64(..=last), rng.u64(..=last)] {
                let mut machine = Machine::new(&kernel, &arguments, id, rng);
                if let Err(Stop::Fault(site)) = machine.region(&kernel.body) {
                    fault_count += 1;
                    assert!(
                        !all && !proved.contains(site),
                        "seed {seed}: {site:?} fails for {arguments:?}, id {id} of {last}\n{kernel}"
                    );
                }
            }
        }
    }
    assert!(proved_count > 8 * cases && fault_count > 8 * cases, "{proved_count} proofs, {fault_count} faults");
}

#[test]
fn every_store_of_a_section_lies_within_its_reach() {
    let cases = std::env::var("FALX_PROOF_CASES").map_or(3000, |cases| cases.parse().unwrap());
    let mut narrow_stores = 0;
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let kernel = generate(rng);
        let reach = Reach::of(Verified::new(kernel.clone()).unwrap(), &TARGET).unwrap();
        for _ in 0..8 {
            let (arguments, first) = ([(); PARAMETERS as usize].map(|()| number(rng)), number(rng));
            let ids = first..=first + rng.u64(..9);
            let mut touches = reach.evaluate(|given| match given {
                LaunchValue::Parameter(k) => arguments[k as usize]..=arguments[k as usize],
                LaunchValue::Builtin(_) => ids.clone(),
            });
            touches.retain(|(touch, _)| touch.writes);
            for id in ids.clone() {
                let mut machine = Machine::new(&kernel, &arguments, id, rng);
                // The passes may drop a store that a fault would poison.
                let stored = if machine.region(&kernel.body).is_ok() { machine.stored } else { Vec::new() };
                for offset in stored {
                    let found = touches.iter().find(|(_, bytes)| bytes.contains(&offset));
                    let (_, bytes) =
                        found.unwrap_or_else(|| panic!("seed {seed}: {offset} for {arguments:?}, id {id}\n{kernel}"));
                    narrow_stores += u64::from(bytes.end - bytes.start < 32);
                }
            }
        }
    }
    assert!(narrow_stores > cases, "{narrow_stores} stores had narrow bounds");
}
