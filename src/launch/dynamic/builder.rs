//! The builder of run-time kernels, which checks each step as it is added.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use falx_ir::Line;

use super::{Binary, Kernel, Reduction, Type, Unary};
use crate::kernel::Definition;
use crate::kernel::dynamic::ast::{Ast, Node, Number, Parameter, Role, Step};
use crate::kernel::trace::{Packed, caller};
use crate::{Error, ErrorKind, Result, Scalar};

const MAX_STEPS: usize = 1 << 16;
const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, Debug)]
struct Handle {
    builder: u64,
    number: Number,
    ty: Type,
}

/// A number or a `bool`. It can be used until the end of the closure in which it was made.
#[derive(Clone, Copy, Debug)]
pub struct Value(Handle);

impl Value {
    /// Its type.
    pub fn ty(self) -> Type {
        self.0.ty
    }
}

/// A parameter that is a slice of numbers.
#[derive(Clone, Copy, Debug)]
pub struct Slice(Handle, bool);

/// A place that holds one value at a time, until the end of the closure in which it was made.
#[derive(Clone, Copy, Debug)]
pub struct Variable(Handle);

/// A parameter that reduces values from all the work-items to one, as a [`Reducer`](crate::Reducer) does.
#[derive(Clone, Copy, Debug)]
pub struct Reducer(Handle, Reduction);

/// Writes a [`Kernel`], from its first step to its last.
///
/// No method fails or panics. [`finish`](Self::finish) returns the first mistake, with the line of the call that made
/// it. A fault at run time also names the line of its call.
pub struct Builder {
    id: u64,
    definition: Definition,
    parameters: Vec<Parameter>,
    /// The nodes of the innermost open closure.
    nodes: Vec<Node>,
    /// For each numbered value or variable, whether it is in scope.
    is_visible: Vec<bool>,
    depth: usize,
    error: Option<Error>,
}

impl Builder {
    /// Starts a kernel. Messages and traces use the name, and each distinct one is kept for the life of the process.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, Line { file, line, .. }) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), caller());
        let definition = Definition { name: falx_ir::intern(name), file, line, fast_math: false, parameters: &[] };
        Self {
            id,
            definition,
            parameters: Vec::new(),
            nodes: Vec::new(),
            is_visible: Vec::new(),
            depth: 0,
            error: None,
        }
    }

    /// Returns the kernel.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if types did not agree, or something was used outside its closure or came from
    /// another builder. [`Limit`](ErrorKind::Limit) past 65,536 steps, or 64 closures one within another.
    #[track_caller]
    pub fn finish(mut self) -> Result<Kernel> {
        self.require(self.depth == 0, ErrorKind::Invalid, format_args!("one of its closures has not returned"));
        let Self { definition, parameters, nodes: body, is_visible, error, .. } = self;
        error.map_or_else(|| Ok(Kernel(Arc::new(Ast { definition, parameters, body, numbers: is_visible.len() }))), Err)
    }

    #[track_caller]
    fn require(&mut self, holds: bool, kind: ErrorKind, why: fmt::Arguments<'_>) {
        if !holds && self.error.is_none() {
            self.error =
                Some(Error::new(kind, format!("cannot build `{}`: at {}, {why}", self.definition.name, caller())));
        }
    }

    #[track_caller]
    fn expect(&mut self, value: Value, ty: Type, what: &str) -> Number {
        let remedy = if ty == Type::Bool { "compare" } else { "cast" };
        let why = format_args!("{what} must be `{ty}`, and is `{}`; {remedy} it", value.ty());
        self.require(value.ty() == ty, ErrorKind::Invalid, why);
        self.number(value.0)
    }

    #[track_caller]
    fn number(&mut self, Handle { builder, number, .. }: Handle) -> Number {
        self.require(builder == self.id, ErrorKind::Invalid, format_args!("something from another builder is used"));
        let why = format_args!("something is used after the closure that made it; keep it in a variable from outside");
        self.require(self.is_visible.get(number) == Some(&true), ErrorKind::Invalid, why);
        number
    }

    #[track_caller]
    fn fresh(&mut self, ty: Type) -> Handle {
        let number = self.is_visible.len();
        self.require(number < MAX_STEPS, ErrorKind::Limit, format_args!("it has more than {MAX_STEPS} steps"));
        self.is_visible.extend(self.error.is_none().then_some(true));
        Handle { builder: self.id, number, ty }
    }

    #[track_caller]
    fn add(&mut self, step: Step, ty: Type) -> Value {
        let handle = self.fresh(ty);
        self.nodes.extend(self.error.is_none().then_some(Node { step, number: handle.number, line: caller() }));
        Value(handle)
    }

    #[track_caller]
    fn parameter(&mut self, name: &str, ty: Type, role: Role) -> Handle {
        self.require(ty != Type::Bool, ErrorKind::Invalid, format_args!("`{name}` is a `bool`; pass an integer"));
        self.require(self.depth == 0, ErrorKind::Invalid, format_args!("`{name}` is declared inside a closure"));
        let handle = self.fresh(ty);
        self.parameters.push(Parameter { name: name.into(), ty, role, number: handle.number });
        handle
    }

    /// Declares a parameter that is a number.
    #[track_caller]
    pub fn scalar(&mut self, name: &str, ty: Type) -> Value {
        Value(self.parameter(name, ty, Role::Scalar))
    }

    /// Declares a parameter like `&[T]`.
    #[track_caller]
    pub fn input(&mut self, name: &str, element: Type) -> Slice {
        Slice(self.parameter(name, element, Role::Input), false)
    }

    /// Declares a parameter like `&mut [T]`.
    #[track_caller]
    pub fn output(&mut self, name: &str, element: Type) -> Slice {
        Slice(self.parameter(name, element, Role::Output), true)
    }

    /// Declares a parameter like `&mut Reducer<T, Op>`. The result includes the old value of its element, unless that
    /// is passed with [`no_init`](crate::Accessor::no_init).
    #[track_caller]
    pub fn reducer(&mut self, name: &str, ty: Type, reduction: Reduction) -> Reducer {
        Reducer(self.parameter(name, ty, Role::Reducer(reduction)), reduction)
    }

    /// A constant.
    #[track_caller]
    pub fn constant<T: Scalar>(&mut self, value: T) -> Value {
        self.add(Step::Constant(Type::of::<T>(), Packed::of(&value).word(0)), Type::of::<T>())
    }

    /// The work-item's index, a `usize`.
    #[track_caller]
    pub fn index(&mut self) -> Value {
        self.add(Step::Index, Type::Usize)
    }

    /// `slice.len()`.
    #[track_caller]
    pub fn len(&mut self, slice: Slice) -> Value {
        let step = Step::Len(self.number(slice.0));
        self.add(step, Type::Usize)
    }

    /// `slice[index]`.
    #[track_caller]
    pub fn load(&mut self, slice: Slice, index: Value) -> Value {
        let step = Step::Load { slice: self.number(slice.0), index: self.expect(index, Type::Usize, "an index") };
        self.add(step, slice.0.ty)
    }

    /// `slice[index] = value`.
    #[track_caller]
    pub fn store(&mut self, slice: Slice, index: Value, value: Value) {
        self.require(slice.1, ErrorKind::Invalid, format_args!("an input is written; declare it as an output"));
        let (index, value) =
            (self.expect(index, Type::Usize, "an index"), self.expect(value, slice.0.ty, "the element"));
        let step = Step::Store { slice: self.number(slice.0), index, value };
        self.add(step, Type::Bool);
    }

    /// An operation on one value.
    #[track_caller]
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.require(op.takes(a.ty()), ErrorKind::Invalid, format_args!("`{op:?}` does not take `{}`", a.ty()));
        let step = Step::Unary(op, self.number(a.0));
        self.add(step, a.ty())
    }

    /// An operation on two values of one type.
    #[track_caller]
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let result = op.result(a.ty());
        self.require(result.is_some(), ErrorKind::Invalid, format_args!("`{op:?}` does not take `{}`", a.ty()));
        let step = Step::Binary(op, [self.number(a.0), self.expect(b, a.ty(), "the second operand")]);
        self.add(step, result.unwrap_or(a.ty()))
    }

    /// `a.mul_add(b, c)`, of floats.
    #[track_caller]
    pub fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.require(a.ty().is_float(), ErrorKind::Invalid, format_args!("`mul_add` does not take `{}`", a.ty()));
        let (b, c) = (self.expect(b, a.ty(), "the second operand"), self.expect(c, a.ty(), "the third operand"));
        let step = Step::MulAdd([self.number(a.0), b, c]);
        self.add(step, a.ty())
    }

    /// `if condition { a } else { b }`, where both `a` and `b` are always evaluated.
    #[track_caller]
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let condition = self.expect(condition, Type::Bool, "a condition");
        let step = Step::Select([condition, self.number(a.0), self.expect(b, a.ty(), "the second choice")]);
        self.add(step, a.ty())
    }

    /// `value as ty`, for a number `ty`.
    #[track_caller]
    pub fn cast(&mut self, value: Value, ty: Type) -> Value {
        self.require(ty != Type::Bool, ErrorKind::Invalid, format_args!("a value is cast to `bool`; compare it"));
        let step = Step::Cast(self.number(value.0), ty);
        self.add(step, ty)
    }

    /// `let mut variable = first`.
    #[track_caller]
    pub fn variable(&mut self, first: Value) -> Variable {
        let step = Step::Variable(self.number(first.0));
        Variable(self.add(step, first.ty()).0)
    }

    /// What a variable holds now.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        let step = Step::Get(self.number(variable.0));
        self.add(step, variable.0.ty)
    }

    /// `variable = value`.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: Value) {
        let step =
            Step::Set { variable: self.number(variable.0), value: self.expect(value, variable.0.ty, "the value") };
        self.add(step, Type::Bool);
    }

    /// `total.combine(value)`.
    #[track_caller]
    pub fn combine(&mut self, total: Reducer, value: Value) {
        let (how, value) = ((total.0.ty, total.1), self.expect(value, total.0.ty, "the value"));
        let step = Step::Combine { total: self.number(total.0), how, value };
        self.add(step, Type::Bool);
    }

    /// `if condition { body }`.
    #[track_caller]
    pub fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let condition = self.expect(condition, Type::Bool, "a condition");
        self.nest(Type::Bool, |b, _| body(b), |nodes| Step::When(condition, nodes));
    }

    /// `for counter in range { body }`, over `usize`.
    #[track_caller]
    pub fn repeat(&mut self, range: Range<Value>, body: impl FnOnce(&mut Self, Value)) {
        let ends = [self.expect(range.start, Type::Usize, "a start"), self.expect(range.end, Type::Usize, "an end")];
        self.nest(Type::Usize, body, |nodes| Step::Repeat(ends, nodes));
    }

    #[track_caller]
    fn nest(&mut self, ty: Type, body: impl FnOnce(&mut Self, Value), step: impl FnOnce(Vec<Node>) -> Step) {
        let why = format_args!("more than {MAX_NESTING} closures lie one within another");
        self.require(self.depth < MAX_NESTING, ErrorKind::Limit, why);
        let (own, depth, outer) = (self.fresh(ty), self.depth, std::mem::take(&mut self.nodes));
        self.depth += 1;
        body(self, Value(own));
        self.require(self.id == own.builder, ErrorKind::Invalid, format_args!("a closure replaces its builder"));
        self.require(self.depth == depth + 1, ErrorKind::Invalid, format_args!("a closure was left by a panic"));
        self.depth = depth;
        self.is_visible.iter_mut().skip(own.number).for_each(|is_visible| *is_visible = false);
        let node = Node { step: step(std::mem::replace(&mut self.nodes, outer)), number: own.number, line: caller() };
        self.nodes.extend(self.error.is_none().then_some(node));
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.definition.name).finish_non_exhaustive()
    }
}
