//! Builds code. Equal pure instructions are merged, and each is hoisted out of the loops in which it is invariant.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Code, Features, Inst, Kind, Label, Node, Value, Variable};
use falx_ir::{Op, Type};

#[derive(Default)]
struct Scope {
    nodes: Vec<Node>,
    is_loop: bool,
    /// Nothing moves out of a rare scope, where it costs no time and no register.
    is_rare: bool,
    known: Vec<Value>,
}

#[derive(Default)]
pub(crate) struct Builder {
    pub code: Code,
    scopes: Vec<Scope>,
    /// The scope that each value is in.
    depths: Vec<usize>,
    known: FxHashMap<Inst, Value>,
    /// The loads of whole vectors from memory that does not change.
    pub repeatable: FxHashSet<Value>,
}

impl Builder {
    pub fn new(features: Features, lanes: usize) -> Self {
        Self { code: Code { features, lanes, ..Code::default() }, scopes: vec![Scope::default()], ..Self::default() }
    }

    pub fn finish(mut self) -> Code {
        self.code.body = self.close();
        self.code.remove_dead_code();
        self.code.sink();
        self.code
    }

    pub fn depth(&self, value: Value) -> usize {
        self.depths[value.0]
    }

    fn record(&mut self, inst: Inst, depth: usize) -> Value {
        self.code.insts.push(inst);
        self.depths.push(depth);
        Value(self.depths.len() - 1)
    }

    pub fn push(&mut self, node: Node) {
        let scope = self.scopes.last_mut().expect("the body is open");
        scope.is_rare |= matches!(node, Node::Rare);
        scope.nodes.push(node);
    }

    /// Adds an instruction that is neither merged nor hoisted.
    pub fn pinned(&mut self, kind: Kind, ty: Type, is_vector: bool, args: &[Value]) -> Value {
        let value = self.record(Inst { kind, ty, is_vector, args: args.into() }, self.scopes.len() - 1);
        self.push(Node::Inst(value));
        value
    }

    /// Adds a pinned instruction with the type of its last operand.
    pub fn effect(&mut self, kind: Kind, args: &[Value]) -> Value {
        let last = &self.code[args[args.len() - 1]];
        self.pinned(kind, last.ty, last.is_vector, args)
    }

    pub fn pure(&mut self, kind: Kind, ty: Type, is_vector: bool, args: &[Value]) -> Value {
        let inst = Inst { kind, ty, is_vector, args: args.into() };
        if let Some(&value) = self.known.get(&inst) {
            return value;
        }
        let is_constant = match kind {
            Kind::Ramp(_) | Kind::Pack => self.is_made_in_place(kind, args),
            _ => matches!(kind, Kind::Constant(_) | Kind::Word(_)),
        };
        let mut depth = if is_constant { 0 } else { self.scopes.len() - 1 };
        let earliest = match kind {
            // A division may trap if it moves above the check of its operands.
            Kind::Op(op) if op.divides() => depth,
            _ => args.iter().map(|&arg| self.depth(arg)).max().unwrap_or(0),
        };
        for scope in (earliest + 1..=depth).rev().take_while(|&scope| !self.scopes[scope].is_rare) {
            if self.scopes[scope].is_loop {
                depth = scope - 1;
            }
        }
        let value = self.record(inst.clone(), depth);
        self.known.insert(inst, value);
        if !is_constant {
            self.scopes[depth].nodes.push(Node::Inst(value));
            self.scopes[depth].known.push(value);
        }
        value
    }

    /// Whether `emit` makes a vector of these scalars where it is used. Only wide vectors have any but ramps so made.
    fn is_made_in_place(&self, kind: Kind, scalars: &[Value]) -> bool {
        (kind != Kind::Pack || self.code.features.isa.is_wide())
            && scalars.iter().all(|&it| self.code.bits(it).is_some())
    }

    pub fn constant_vector(&mut self, ty: Type, lanes: &[u64]) -> Value {
        let lanes: Vec<Value> = lanes.iter().map(|&bits| self.constant(ty, bits)).collect();
        self.pure(Kind::Pack, ty, true, &lanes)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.pure(Kind::Constant(bits & ty.mask()), ty, false, &[])
    }

    /// A constant with the type of a value, and as many lanes.
    pub fn like(&mut self, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.code[value].ty, bits);
        if self.code[value].is_vector { self.splat(constant) } else { constant }
    }

    pub fn word(&mut self, word: usize, ty: Type) -> Value {
        self.pure(Kind::Word(word), ty, false, &[])
    }

    pub fn ramp(&mut self, first: Value, stride: i64) -> Value {
        self.pure(Kind::Ramp(stride), self.code[first].ty, true, &[first])
    }

    /// A scalar in every lane. A vector stays as it is.
    pub fn splat(&mut self, value: Value) -> Value {
        if self.code[value].is_vector { value } else { self.ramp(value, 0) }
    }

    /// An operation that gives a boolean, or the type of its last operand.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.op_to(op, if op.is_test() { Type::Bool } else { self.code[args[args.len() - 1]].ty }, args)
    }

    pub fn op_with(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.like(value, bits);
        self.op(op, &[value, constant])
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.op(Op::Not, &[value])
    }

    /// The lanes of a mask in which a condition holds. With no mask, every lane counts.
    pub fn within(&mut self, mask: Option<Value>, condition: Value) -> Value {
        mask.map_or(condition, |mask| self.op(Op::And, &[mask, condition]))
    }

    pub fn variable(&mut self, ty: Type, is_vector: bool) -> Variable {
        self.code.variables.push((ty, is_vector));
        Variable(self.code.variables.len() - 1)
    }

    pub fn variable_from(&mut self, value: Value) -> Variable {
        let variable = self.variable(self.code[value].ty, self.code[value].is_vector);
        self.set(variable, value);
        variable
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        let (ty, is_vector) = self.code.variables[variable.0];
        self.pinned(Kind::Get(variable), ty, is_vector, &[])
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.effect(Kind::Set(variable), &[value]);
    }

    pub fn label(&mut self) -> Label {
        self.code.labels += 1;
        Label(self.code.labels - 1)
    }

    /// Starts a list of nodes.
    pub fn open(&mut self) {
        self.scopes.push(Scope::default());
    }

    pub fn open_loop(&mut self) {
        self.scopes.push(Scope { is_loop: true, ..Scope::default() });
    }

    pub fn close(&mut self) -> Vec<Node> {
        let scope = self.scopes.pop().expect("a scope is open");
        for value in scope.known {
            self.known.remove(&self.code[value]);
        }
        scope.nodes
    }

    /// Closes a list, which then runs if the condition holds.
    pub fn close_if(&mut self, condition: Value) {
        let nodes = self.close();
        self.push(Node::If(condition, [nodes, Vec::new()]));
    }

    pub fn close_block(&mut self, label: Label) {
        let nodes = self.close();
        self.push(Node::Block(label, nodes));
    }

    pub fn close_loop(&mut self, label: Label) {
        let nodes = self.close();
        self.push(Node::Loop(label, nodes));
    }

    pub fn exit_unless(&mut self, condition: Value, label: Label) {
        self.push(Node::If(condition, [Vec::new(), vec![Node::Exit(label)]]));
    }
}
