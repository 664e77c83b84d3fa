//! Checks that a kernel is well formed: types, scopes and labels.

use crate::{AtomicOp, Inst, Jump, Kernel, Kind, Label, Memory, Op, Region, Type, Value};

/// Why a kernel is not well formed. That is a bug in the code that built the kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

/// A kernel that is well formed.
#[derive(Clone, Debug)]
pub struct Verified(Kernel);

impl Verified {
    pub fn new(kernel: Kernel) -> Result<Self, Invalid> {
        let mut verifier =
            Verifier { kernel: &kernel, state: vec![State::Unseen; kernel.values.len()], labels: vec![] };
        for parameter in &kernel.parameters {
            match (kernel.memory(parameter.value), kernel.values.ty(parameter.value)) {
                (Some(Memory::Global { .. } | Memory::LocalParameter), _) => {}
                (None, ty) if ty.is_int() || ty.is_float() => verifier.define(parameter.value)?,
                _ => return Err(Invalid(format!("parameter `{}` has a type that cannot be passed", parameter.name))),
            }
        }
        for memory in &kernel.memories {
            let Memory::Constant { cells, .. } = memory else { continue };
            let is_constant = |&(_, cell): &(u64, Value)| match kernel.memory(cell) {
                Some(target) => matches!(target, Memory::Constant { .. }),
                None => kernel.values.bits(cell).is_some(),
            };
            require(
                cells.iter().all(is_constant),
                "constant data holds a computed value, or the address of a variable",
            )?;
        }
        verifier.region(&kernel.body, &[])?;
        Ok(Self(kernel))
    }

    pub fn kernel(&self) -> &Kernel {
        &self.0
    }

    pub fn into_kernel(self) -> Kernel {
        self.0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unseen,
    Visible,
    OutOfScope,
}

struct Verifier<'k> {
    kernel: &'k Kernel,
    state: Vec<State>,
    labels: Vec<(Label, &'k [Value])>,
}

fn require(holds: bool, problem: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid(problem.into())) }
}

impl<'k> Verifier<'k> {
    fn define(&mut self, value: Value) -> Result<(), Invalid> {
        let fresh = self.kernel.values.bits(value).is_none() && self.state[value.index()] == State::Unseen;
        self.state[value.index()] = State::Visible;
        require(fresh, "a value is defined twice")
    }

    fn uses(&self, values: &[Value]) -> Result<(), Invalid> {
        let visible = |&v: &Value| self.state[v.index()] == State::Visible || self.kernel.values.bits(v).is_some();
        require(values.iter().all(visible), "a value is used outside its scope")
    }

    fn same_types(&self, a: &[Value], b: &[Value]) -> bool {
        let ty = |&value: &Value| self.kernel.values.ty(value);
        a.iter().map(ty).eq(b.iter().map(ty))
    }

    fn region(&mut self, region: &'k Region, yields: &[Value]) -> Result<(), Invalid> {
        region.params.iter().try_for_each(|&param| self.define(param))?;
        for inst in &region.insts {
            self.inst(inst)?;
        }
        self.uses(&region.end.args)?;
        let wanted = match region.end.jump {
            Jump::Yield => yields,
            Jump::Never => &[],
            Jump::Exit(label) => match self.labels.iter().rfind(|(open, _)| *open == label) {
                Some((_, results)) => results,
                None => return Err(Invalid("an exit names a label that does not enclose it".into())),
            },
        };
        require(self.same_types(&region.end.args, wanted), "a region ends with values of the wrong types")?;
        for value in region.params.iter().chain(region.insts.iter().flat_map(|inst| &inst.results)) {
            self.state[value.index()] = State::OutOfScope;
        }
        Ok(())
    }

    fn inst(&mut self, inst: &'k Inst) -> Result<(), Invalid> {
        self.uses(&inst.args).and_then(|()| require(self.is_well_typed(inst), "the types are wrong")).map_err(
            |problem| Invalid(format!("{problem}, in {:?} at {}", inst.kind, self.kernel.line(inst.location))),
        )?;
        self.labels.extend(inst.kind.label().map(|label| (label, &inst.results[..])));
        for region in &inst.regions {
            let is_loop = inst.kind.is_loop();
            self.region(region, if is_loop { &region.params } else { &inst.results })?;
        }
        if inst.kind.label().is_some() {
            self.labels.pop();
        }
        inst.results.iter().try_for_each(|&result| self.define(result))
    }

    fn is_well_typed(&self, inst: &Inst) -> bool {
        use Type::{Base, Bool, I32, I64};
        let types = |values: &[Value]| -> smallvec::SmallVec<[Type; 16]> {
            values.iter().map(|&value| self.kernel.values.ty(value)).collect()
        };
        let (args, results) = (types(&inst.args), types(&inst.results));
        match (inst.kind, &args[..], &results[..], &inst.regions[..]) {
            (Kind::Op(op), args, &[result], []) => {
                let names_a_lane = || {
                    let lane = inst.args.last().and_then(|&lane| self.kernel.values.bits(lane));
                    matches!((args[0], lane), (Type::Vector(_, lanes), Some(lane)) if lane < lanes.into())
                };
                op.signature().fits(args, result) && (!matches!(op, Op::Extract | Op::Insert) || names_a_lane())
            }
            (Kind::Builtin(builtin), [], &[result], []) => result == builtin.ty() && builtin.dimension() < Some(3),
            (Kind::Declare, [Base], [], []) => matches!(self.kernel.memory(inst.args[0]), Some(Memory::Private(_))),
            (Kind::Load, [Base, I64], [_], []) | (Kind::Store, [Base, I64, _], [], []) => true,
            (Kind::VolatileLoad, [Base, I64], [ty], []) => !ty.is_vector(),
            (Kind::Atomic(op, _), [Base, I64, operands @ ..], results, []) => {
                let shape = match op {
                    AtomicOp::Load => (0, 1),
                    AtomicOp::Store => (1, 0),
                    AtomicOp::CompareSwap => (2, 1),
                    _ => (1, 1),
                };
                let allowed = if op == AtomicOp::FAdd { [Type::F32, Type::F64] } else { [I32, I64] };
                shape == (operands.len(), results.len())
                    && allowed.iter().any(|ty| operands.iter().chain(results).all(|other| other == ty))
            }
            (Kind::Check(_), [Bool, value, details @ ..], [result], []) => {
                value == result && details.len() <= crate::MAX_CHECK_DETAILS && details.iter().all(|&ty| ty == I64)
            }
            (Kind::Barrier | Kind::SubGroupBarrier, [], [], []) => true,
            (Kind::Any(_), [Bool], [Bool], []) | (Kind::Ballot, [Bool], [I32, I32, I32, I32], []) => true,
            (Kind::Shuffle(_), [value, I64], [result], []) => value == result && *value != Base && !value.is_vector(),
            (Kind::Tile(op), args, results, []) => op.fits(args, results),
            (Kind::If, [Bool], _, [yes, no]) => yes.params.is_empty() && no.params.is_empty(),
            (Kind::Block(_), [], _, [body]) => body.params.is_empty(),
            (Kind::Loop { .. }, _, _, [body]) => self.same_types(&inst.args, &body.params),
            _ => false,
        }
    }
}
