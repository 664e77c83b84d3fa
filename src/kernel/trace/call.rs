//! Calls of device functions and intrinsics. Every call is inlined.

use std::any::TypeId;

use smallvec::SmallVec;

use super::closure::Body;
use super::{Describe, Escape, Id, Operand, Shape, Stop, Traced, Tracer, Ty};

/// The deepest that calls may nest, not counting those within the device library.
const CALL_DEPTH: usize = 64;

/// The traced version of one function, with its generic parameters filled in.
#[derive(Debug)]
pub struct Function {
    pub(crate) id: fn() -> TypeId,
    pub(crate) parameters: fn(&mut Vec<Parameter>),
    pub(super) trace: fn(&mut Tracer, &[Id]) -> Id,
    /// The host version.
    pub(super) host: fn() -> Item,
    /// Whether it belongs to the device library, whose faults are reported at the user's call.
    pub(super) is_library: bool,
}

/// The type of a parameter.
#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    /// Any type but a closure's.
    Value(Describe),
    /// A type that is or holds a closure. It is described by the argument.
    Closure(fn() -> TypeId),
}

/// A call that is being traced.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// `None` for a closure. Closures cannot recurse, so they need no identity.
    pub function: Option<&'static Function>,
    pub is_library: bool,
    pub escape: Escape,
}

/// The identity of a function item.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub(super) id: TypeId,
    name: &'static str,
}

impl Function {
    fn parameter_list(&self) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        (self.parameters)(&mut parameters);
        parameters
    }
}

impl Item {
    pub(super) fn of<F: ?Sized>() -> Self {
        Self { id: typeid::of::<F>(), name: std::any::type_name::<F>() }
    }

    /// Ignores generic arguments, because a closure among them has a different type in each copy of a call.
    fn is(self, other: Self) -> bool {
        match (self.name.strip_suffix('>').and(self.name.split_once('<')), other.name.split_once('<')) {
            (Some((mine, _)), Some((theirs, _))) => mine == theirs,
            _ => self.id == other.id,
        }
    }
}

/// How a type implements an operator's trait.
#[derive(Debug)]
pub enum Overload {
    /// By the language's built-in operator.
    Builtin,
    /// By these methods.
    Methods(Vec<(&'static str, &'static Function)>),
    /// By comparing the parts. A record has an overload for each field, an enum for each variant, and an array just one.
    Parts(Vec<Overload>),
}

impl Overload {
    pub(crate) fn named(&self, name: &str) -> Option<&'static Function> {
        let Self::Methods(methods) = self else { return None };
        methods.iter().find(|method| method.0 == name).map(|method| method.1)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.named(name).is_some()
    }

    /// The method of a trait that has just one.
    pub(crate) fn only(&self) -> Option<&'static Function> {
        let Self::Methods(methods) = self else { return None };
        methods.first().map(|method| method.1)
    }
}

impl Tracer {
    /// Calls a device function or method.
    #[track_caller]
    pub fn call(&mut self, function: &'static Function, args: &[Id], escape: Escape) -> Id {
        self.step(|t| t.invoke_with(function, t.get_all(args)?, escape))
    }

    /// Calls the method `name` of a trait's implementation.
    #[track_caller]
    pub(crate) fn forward(&mut self, overload: Overload, name: &str, args: &[Id], escape: Escape) -> Id {
        self.step(|t| t.invoke_method(&overload, name, t.get_all(args)?, escape))
    }

    /// The library asks for a method that is missing only in a branch that a constant rules out.
    pub(crate) fn invoke_method(
        &mut self,
        overload: &Overload,
        name: &str,
        args: impl IntoIterator<Item = Operand>,
        escape: Escape,
    ) -> Traced {
        self.invoke_with(overload.named(name).ok_or(Stop::Diverged)?, args, escape)
    }

    /// Refuses a user's call of the library's `method`, if on the host a plain method of the type hides it.
    pub(crate) fn expect_visible(&self, method: &str, is_hidden: fn(&str) -> bool) -> Traced<()> {
        if self.frames.iter().nth_back(1).is_some_and(|caller| !caller.is_library) && is_hidden(method) {
            return self.refuse(format_args!(
                "the type's own `{method}` hides the one that it derives; mark its `impl` with `#[device]`, or rename it"
            ));
        }
        Ok(())
    }

    /// Refuses a call whose name resolves to one function on the host and to another in the kernel.
    #[track_caller]
    pub fn expect_host(&mut self, function: &Function, called: Item) {
        self.attempt(|t| match (function.host)() {
            host if host.is(called) => Ok(()),
            host => t.refuse(format_args!(
                "the plain function `{}` hides the device function `{}`; mark it `#[device]` or rename it",
                called.name, host.name
            )),
        });
    }

    /// The first argument for a method, after rustc's auto-ref and auto-deref. `is_only_use` says that `place` is a
    /// variable which nothing else uses.
    #[track_caller]
    pub fn receiver(&mut self, function: &Function, place: Id, is_only_use: bool) -> Id {
        self.step(|t| {
            let mut place = t.get(place)?;
            let Some(&Parameter::Value(describe)) = function.parameter_list().first() else { return Ok(place) };
            let ty = describe(&mut t.types);
            match *t.types.shape(ty) {
                _ if place.ty == ty && is_only_use => return t.consume(place),
                Shape::Reference { to, mutable } => return t.reach(place, to, mutable),
                _ => {}
            }
            while place.ty != ty {
                place = t.dereferenced(place, false)?;
            }
            t.snapshot(place)
        })
    }

    /// The type of each parameter, or `None` for a closure.
    pub(crate) fn parameters_of(&mut self, function: &Function) -> Vec<Option<Ty>> {
        let describe = |it| if let Parameter::Value(describe) = it { Some(describe(&mut self.types)) } else { None };
        function.parameter_list().into_iter().map(describe).collect()
    }

    pub(crate) fn invoke(&mut self, function: &'static Function, args: impl IntoIterator<Item = Operand>) -> Traced {
        self.invoke_with(function, args, Escape::None)
    }

    pub(super) fn invoke_with(
        &mut self,
        function: &'static Function,
        args: impl IntoIterator<Item = Operand>,
        escape: Escape,
    ) -> Traced {
        let is_same = |frame: &Frame| frame.function.is_some_and(|caller| (caller.id)() == (function.id)());
        if !function.is_library && self.frames.iter().any(is_same) {
            return self.refuse("a function calls itself, and kernels have no recursion; write a loop instead");
        }
        let mut given = SmallVec::<[Operand; 4]>::new();
        for (arg, parameter) in args.into_iter().zip(function.parameter_list()) {
            given.push(match parameter {
                Parameter::Value(describe) => {
                    let ty = describe(&mut self.types);
                    self.coerced(arg, ty)?
                }
                Parameter::Closure(id) => {
                    self.types.bind(id(), arg.ty);
                    arg
                }
            });
        }
        self.enter(Frame { function: Some(function), is_library: function.is_library, escape }, given, &function.trace)
    }

    pub(super) fn enter(&mut self, frame: Frame, args: impl IntoIterator<Item = Operand>, trace: &Body<'_>) -> Traced {
        // The kernel itself has the first frame.
        if !frame.is_library && self.frames.iter().filter(|frame| !frame.is_library).count() > CALL_DEPTH {
            return self.exceed(format_args!("the call depth is more than {CALL_DEPTH}; flatten the chain of calls"));
        }
        let ids: SmallVec<[Id; 8]> = args.into_iter().map(|arg| self.register(arg)).collect();
        let (line, borrowed, escape) = (self.b.line(), self.borrowed.len(), self.resolved(frame.escape));
        self.frames.push(Frame { escape, ..frame });
        let result = trace(self, &ids);
        self.frames.pop();
        self.b.at(line);
        self.status()?;
        if !self.b.is_reachable() {
            self.borrowed.truncate(borrowed);
            return Err(Stop::Diverged);
        }
        let result = self.get(result)?;
        self.end_borrows(borrowed, result.ty)?;
        self.escape_if_none(&result, escape).map(|()| result)
    }

    /// An intrinsic of the device library, which `build` emits. Its result has the type `ty`.
    #[track_caller]
    pub(crate) fn native(&mut self, build: fn(&mut Self, &[Operand], Ty) -> Traced, ty: Describe, args: &[Id]) -> Id {
        self.step(|t| {
            let (ty, args) = (ty(&mut t.types), t.get_all(args)?);
            build(t, &args, ty)
        })
    }
}
