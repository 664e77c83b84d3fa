//! Runs the library's code on a machine that is as wrong as Vulkan allows.

use falx_ir::passes::{Facts, tidy};
use falx_ir::{Builder, End, Inst, Jump, Kernel, Kind, Line, Memory, Op, Purpose, Region, Type, Value, Verified};
use falx_math::{Machine, Subnormals, Unit};

/// Every kind of machine that differs for this type.
pub fn machines(ty: Type) -> Vec<Machine> {
    let modes = [Subnormals::Kept, Subnormals::Flushed];
    let [fused, unfused] =
        [true, false].map(|fuses| modes.map(|subnormals| Unit { fuses, divides: false, subnormals }));
    let subnormals = if ty == Type::F32 { Subnormals::FlushedByFma } else { Subnormals::Kept };
    let nvidia = [true, false].map(|divides| Unit { fuses: true, divides, subnormals }).into_iter();
    let nvidia = nvidia.filter(|unit| !fused.contains(unit));
    let alike =
        fused.into_iter().chain(unfused).chain(nvidia).map(|unit| Machine::Vulkan { f32: unit, f64: Some(unit) });
    let lacking = unfused.into_iter().filter(|_| ty == Type::F32).map(|f32| Machine::Vulkan { f32, f64: None });
    alike.chain(lacking).chain([true, false].map(|fuses| Machine::Cpu { fuses })).collect()
}

/// An operand of the operation under test.
#[derive(Clone, Copy)]
pub enum Operand {
    Any(Type),
    Constant(Type, u64),
}

pub struct Program {
    kernel: Kernel,
    state: State,
}

struct State {
    machine: Machine,
    values: Vec<(Type, u64)>,
    rng: fastrand::Rng,
    /// The bits of the stored result.
    result: u64,
    steps: usize,
}

impl Program {
    pub fn new(machine: Machine, op: Op, operands: &[Operand], ty: Type) -> Self {
        Self::of(machine, operands, |b, args| {
            falx_math::expand(b, machine, op, args, ty).unwrap_or_else(|| {
                let result = b.kernel.values.fresh(ty);
                b.push(Inst::new(Kind::Op(op), args, &[result]));
                result
            })
        })
    }

    pub fn of(machine: Machine, operands: &[Operand], build: impl FnOnce(&mut Builder, &[Value]) -> Value) -> Self {
        let mut b = Builder::new(Kernel::new("test", Line { file: file!(), line: 1, column: 1 }));
        let operand = |(number, operand): (u32, &Operand)| match *operand {
            Operand::Any(ty) => b.scalar_parameter("operand", ty, Purpose::Declared(number)),
            Operand::Constant(ty, bits) => b.constant(ty, bits),
        };
        let args: Vec<Value> = (0..).zip(operands).map(operand).collect();
        let result = build(&mut b, &args);
        let (out, start) =
            (b.memory_parameter("out", Memory::Global { read_only: false }, Purpose::FaultMemory), b.size(0));
        b.store(out, start, result);
        let mut kernel = b.finish();
        tidy(&mut kernel, Facts::Use);
        let kernel = Verified::new(kernel).unwrap().into_kernel();

        let mut values = vec![(Type::Bool, 0); kernel.values.len()];
        kernel.body.walk(&mut |inst| {
            let inner = inst.regions.iter().flat_map(|region| region.params.iter().chain(&region.end.args));
            for &value in inst.args.iter().chain(&inst.results).chain(inner) {
                values[value.index()] = (kernel.values.ty(value), kernel.values.bits(value).unwrap_or(0));
            }
        });
        Self { kernel, state: State { machine, values, rng: fastrand::Rng::with_seed(1), result: 0, steps: 0 } }
    }

    /// Takes the bits of the operands. Those of a constant are ignored.
    pub fn run(&mut self, operands: &[u64]) -> u64 {
        for parameter in &self.kernel.parameters {
            if let Purpose::Declared(number) = parameter.purpose {
                self.state.values[parameter.value.index()].1 = operands[number as usize];
            }
        }
        self.state.steps = 0;
        self.state.region(&self.kernel.body);
        self.state.result
    }

    /// How many operations the last run took. Reading a float as bits, or negating one, costs a GPU nothing.
    pub fn steps(&self) -> usize {
        self.state.steps
    }
}

impl State {
    fn assign(&mut self, to: &[Value], from: &[Value]) {
        let bits: Vec<u64> = from.iter().map(|value| self.values[value.index()].1).collect();
        to.iter().zip(bits).for_each(|(value, bits)| self.values[value.index()].1 = bits);
    }

    fn region<'r>(&mut self, region: &'r Region) -> &'r End {
        for inst in &region.insts {
            let args = std::array::from_fn(|k| inst.args.get(k).map_or(0, |arg| self.values[arg.index()].1));
            let end = match inst.kind {
                Kind::Op(op) => {
                    let [from, to] = [inst.args[0], inst.results[0]].map(|value| self.values[value.index()].0);
                    self.steps += usize::from(!matches!(op, Op::Bitcast | Op::FNeg | Op::FAbs | Op::Not));
                    self.values[inst.results[0].index()].1 = self.operation(op, from, args, to);
                    continue;
                }
                Kind::Store => {
                    self.result = args[2];
                    continue;
                }
                Kind::If => self.region(&inst.regions[usize::from(args[0] == 0)]),
                _ => {
                    let (body, mut next) = (&inst.regions[0], &inst.args);
                    loop {
                        self.assign(&body.params, next);
                        match self.region(body) {
                            End { jump: Jump::Yield, args } => next = args,
                            end => break end,
                        }
                    }
                }
            };
            if inst.kind == Kind::If && end.jump != Jump::Yield {
                return end;
            }
            self.assign(&inst.results, &end.args);
        }
        &region.end
    }

    fn unit(&self, ty: Type) -> Unit {
        match self.machine {
            Machine::Cpu { fuses } => Unit { fuses, divides: true, subnormals: Subnormals::Kept },
            Machine::Vulkan { f64, .. } if ty == Type::F64 => f64.expect("the machine has f64"),
            Machine::Vulkan { f32, .. } => f32,
        }
    }

    /// Mostly flushes a subnormal number, if the machine may.
    fn flushed(&mut self, op: Op, ty: Type, bits: u64) -> u64 {
        let is_subnormal = ty.is_float() && bits & ty.float_bits(f64::INFINITY) == 0;
        let may_flush = is_subnormal
            && match self.unit(ty).subnormals {
                Subnormals::Kept => op == Op::FDiv,
                Subnormals::FlushedByFma => matches!(op, Op::FDiv | Op::Fma),
                Subnormals::Flushed => true,
            };
        if may_flush && self.rng.u8(..4) > 0 { bits & ty.sign_bit() } else { bits }
    }

    fn operation(&mut self, op: Op, from: Type, args: [u64; 3], to: Type) -> u64 {
        use Op::*;
        let exact = |op: Op, args| op.evaluate(from, args, to).unwrap_or_else(|| panic!("{op:?} of {args:x?}"));
        if matches!(op, Bitcast | Select)
            || op == FDiv && self.unit(from).divides
            || !from.is_float()
            || matches!(self.machine, Machine::Cpu { .. })
        {
            return exact(op, args);
        }
        let args = args.map(|bits| self.flushed(op, from, bits));
        let [a, b, _] = args.map(|bits| from.float(bits));
        let least = if from == Type::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let result = match op {
            Fma if !self.unit(from).fuses => panic!("the machine does not fuse"),
            FDiv if (least..=1.0 / least).contains(&b.abs()) => self.estimate(to, a / b, 2.5),
            Rsqrt if a >= least && a.is_finite() => self.estimate(to, 1.0 / a.sqrt(), 2.0),
            // Out of range any result will do, and one that is nearly right is the hardest to notice.
            FDiv if self.rng.bool() => {
                let ulps = f64::from(1 << self.rng.u8(..20));
                self.estimate(to, a / b, ulps)
            }
            FDiv | Rsqrt => self.rng.u64(..) & to.mask(),
            Floor | Ceil | Trunc | RoundEven if a.abs() < least || to.float(exact(op, args)) == 0.0 => 0,
            FToS | FToU => {
                let limit = 2f64.powi(to.bits() as i32 - i32::from(op == FToS));
                assert!(a.trunc() < limit && a.trunc() >= if op == FToS { -limit } else { 0.0 }, "{a} does not fit");
                exact(op, args)
            }
            FAdd | FSub | FMul | Fma | FNeg | FAbs | FMin | FMax | FConvert | FLt | FLe | FEq | FNe => exact(op, args),
            Floor | Ceil | Trunc | RoundEven => exact(op, args),
            _ => panic!("Vulkan has no exact {op:?}"),
        };
        self.flushed(op, to, result)
    }

    /// A float within so many ULPs of an `f32` from the truth, and often as far as that allows.
    fn estimate(&mut self, ty: Type, truth: f64, ulps: f64) -> u64 {
        if !truth.is_normal() {
            return ty.float_bits(truth);
        }
        let reach = ulps * f64::from_bits(truth.abs().to_bits() & !0 << 52) * f64::from(f32::EPSILON);
        let error = reach * (4.0 * self.rng.f64() - 2.0).clamp(-1.0, 1.0);
        let bits = ty.float_bits(truth + error);
        let is_too_far = ty.float(bits).is_normal() && (ty.float(bits) - truth).abs() > reach;
        if !is_too_far {
            bits
        } else if ty.float(bits).abs() > truth.abs() {
            bits - 1
        } else {
            bits + 1
        }
    }
}
