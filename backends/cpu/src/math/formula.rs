//! A function's formula in Falx's IR, and its translation to code.

use falx_ir::passes::{Facts, tidy};
use falx_ir::{self as ir, Jump, Kernel, Line, Memory, Op, Purpose, Region, Type};
use rustc_hash::FxHashMap;

use crate::code::{Builder, Label, Node, Value, Variable};

/// A function, and the type of its result.
pub(super) type Name = (Op, Type);

/// A kernel whose first parameters are the operands, and whose last instruction stores the result.
pub(super) struct Formula(Kernel);

pub(super) fn operand_types((function, ty): Name) -> impl Iterator<Item = Type> {
    [ty, if function == Op::PowInt { Type::I32 } else { ty }].into_iter().take(function.signature().arity())
}

impl Formula {
    pub fn new(name @ (function, ty): Name, fuses: bool) -> Self {
        let mut b = ir::Builder::new(Kernel::new("", Line { file: file!(), line: line!(), column: 1 }));
        let args: Vec<_> = operand_types(name).map(|ty| b.scalar_parameter("", ty, Purpose::Declared(0))).collect();
        let result = falx_math::expand(&mut b, falx_math::Machine::Cpu { fuses }, function, &args, ty);
        let (out, start) =
            (b.memory_parameter("", Memory::Global { read_only: false }, Purpose::Declared(0)), b.size(0));
        b.store(out, start, result.expect("every function has a formula"));
        let mut kernel = b.finish();
        tidy(&mut kernel, Facts::Ignore);
        Self(kernel)
    }

    pub fn has_rare_path(&self) -> bool {
        self.0.body.contains(&|inst| inst.kind == ir::Kind::If)
    }

    /// Returns the result, and the condition under which it is wrong because a rare path was left out.
    pub fn usual_path(&self, b: &mut Builder, args: &[Value]) -> (Value, Option<Value>) {
        let (mut translation, mut is_rare) = (Translation::new(&self.0, b, args), None);
        for inst in &self.0.body.insts {
            if inst.kind == ir::Kind::If {
                let condition = translation.value(inst.args[0]);
                is_rare = Some(is_rare.map_or(condition, |earlier| translation.b.op(Op::Or, &[earlier, condition])));
                let usual = translation.values(&inst.regions[1].end.args);
                translation.values.extend(inst.results.iter().copied().zip(usual));
            } else {
                translation.inst(inst);
            }
        }
        (translation.result(), is_rare)
    }

    /// The operands must be scalars.
    pub fn all_paths(&self, b: &mut Builder, args: &[Value]) -> Value {
        let mut translation = Translation::new(&self.0, b, args);
        self.0.body.insts.iter().for_each(|inst| translation.inst(inst));
        translation.result()
    }
}

struct Translation<'t> {
    kernel: &'t Kernel,
    b: &'t mut Builder,
    is_vector: bool,
    values: FxHashMap<ir::Value, Value>,
    /// The label of the loop that is open, and the variables for its results. Formulas have no nested loops.
    exit: Option<(Label, Vec<Variable>)>,
}

impl<'t> Translation<'t> {
    fn new(kernel: &'t Kernel, b: &'t mut Builder, args: &[Value]) -> Self {
        let values = kernel.parameters.iter().map(|it| it.value).zip(args.iter().copied()).collect();
        Self { kernel, is_vector: b.code[args[0]].is_vector, b, values, exit: None }
    }

    fn value(&mut self, value: ir::Value) -> Value {
        let Some(bits) = self.kernel.values.bits(value) else { return self.values[&value] };
        let constant = self.b.constant(self.kernel.values.ty(value), bits);
        if self.is_vector { self.b.splat(constant) } else { constant }
    }

    fn values(&mut self, values: &[ir::Value]) -> Vec<Value> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn result(&mut self) -> Value {
        self.value(self.kernel.body.insts.last().expect("a formula stores its result").args[2])
    }

    fn variables(&mut self, values: &[ir::Value]) -> Vec<Variable> {
        values.iter().map(|&value| self.b.variable(self.kernel.values.ty(value), false)).collect()
    }

    fn set(&mut self, variables: &[Variable], values: &[ir::Value]) {
        variables.iter().zip(self.values(values)).for_each(|(&variable, value)| self.b.set(variable, value));
    }

    fn get(&mut self, variables: &[Variable], values: &[ir::Value]) {
        self.values.extend(values.iter().zip(variables).map(|(&value, &variable)| (value, self.b.get(variable))));
    }

    /// What the region yields goes to the variables.
    fn region(&mut self, region: &Region, yielded: &[Variable]) {
        region.insts.iter().for_each(|inst| self.inst(inst));
        match self.exit.clone().filter(|_| region.end.jump != Jump::Yield) {
            None => self.set(yielded, &region.end.args),
            Some((label, results)) => {
                self.set(&results, &region.end.args);
                self.b.push(Node::Exit(label));
            }
        }
    }

    fn inst(&mut self, inst: &ir::Inst) {
        match inst.kind {
            ir::Kind::Op(op) => {
                let args = self.values(&inst.args);
                self.values.insert(inst.results[0], self.b.op_to(op, self.kernel.values.ty(inst.results[0]), &args));
            }
            ir::Kind::If => {
                let (condition, results) = (self.value(inst.args[0]), self.variables(&inst.results));
                let arms = [0, 1].map(|k| {
                    self.b.open();
                    self.region(&inst.regions[k], &results);
                    self.b.close()
                });
                self.b.push(Node::If(condition, arms));
                self.get(&results, &inst.results);
            }
            ir::Kind::Loop { .. } => {
                let (body, label) = (&inst.regions[0], self.b.label());
                let (variables, results) = (self.variables(&body.params), self.variables(&inst.results));
                self.exit = Some((label, results.clone()));
                self.set(&variables, &inst.args);
                self.b.open_loop();
                self.get(&variables, &body.params);
                self.region(body, &variables);
                self.b.close_loop(label);
                self.get(&results, &inst.results);
            }
            kind => assert_eq!(kind, ir::Kind::Store, "a formula has no other instructions"),
        }
    }
}
