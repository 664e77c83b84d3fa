//! Calls of device functions, closures and intrinsics. Every call is inlined.

use std::any::TypeId;
use std::rc::Rc;

use smallvec::SmallVec;

use super::types::Record;
use super::{Describe, Id, Operand, Shape, Stop, Traced, Tracer, Ty, Types};

/// The deepest that calls may nest, not counting those within the device library.
const CALL_DEPTH: usize = 64;

/// The traced version of one function, with its generic parameters filled in.
#[derive(Debug)]
pub struct Function {
    pub(crate) id: fn() -> TypeId,
    /// The type of each parameter, or `None` for a closure.
    pub(crate) parameters: fn(&mut Types, &mut Vec<Option<Ty>>),
    pub(super) trace: fn(&mut Tracer, &[Id]) -> Id,
    /// The host version.
    pub(super) host: fn() -> Item,
    /// Whether it belongs to the device library, whose faults are reported at the user's call.
    pub(super) is_library: bool,
}

/// The identity of a function item.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    id: TypeId,
    name: &'static str,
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
    /// By comparing the parts. A record has an overload for each field; an array or an option has just one.
    Parts(Vec<Overload>),
}

impl Overload {
    pub(super) fn named(&self, name: &str) -> Option<&'static Function> {
        let Self::Methods(methods) = self else { return None };
        methods.iter().find(|method| method.0 == name).map(|method| method.1)
    }

    /// The method of a trait that has just one.
    pub(super) fn only(&self) -> Option<&'static Function> {
        let Self::Methods(methods) = self else { return None };
        methods.first().map(|method| method.1)
    }
}

/// The frame of any closure on the call stack. Closures cannot recurse, so they need no identity.
static CLOSURE: Function = Function {
    id: TypeId::of::<()>,
    parameters: |_, _| (),
    trace: |_, _| Id::NONE,
    host: Item::of::<()>,
    is_library: false,
};

/// Traces a closure's body, given the place of the closure and then its arguments.
type TraceClosure<'a> = dyn Fn(&mut Tracer, &[Id]) -> Id + 'a;

#[derive(Clone)]
pub(super) struct ClosureBody {
    parameters: Vec<Ty>,
    trace: Rc<TraceClosure<'static>>,
}

impl Tracer {
    /// Calls a device function or method.
    #[track_caller]
    pub fn call(&mut self, function: &'static Function, args: &[Id]) -> Id {
        self.step(|t| t.invoke(function, t.get_all(args)?))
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

    /// The first argument for a method, after rustc's auto-ref and auto-deref.
    #[track_caller]
    pub fn receiver(&mut self, function: &Function, place: Id) -> Id {
        self.step(|t| {
            let mut place = t.get(place)?;
            let Some(Some(ty)) = t.parameters_of(function).first().copied() else { return Ok(place) };
            if let Shape::Reference { to, mutable } = *t.types.shape(ty) {
                return t.reach(place, to, mutable);
            }
            while place.ty != ty {
                place = t.follow(&place)?;
            }
            t.snapshot(place)
        })
    }

    pub(crate) fn parameters_of(&mut self, function: &Function) -> Vec<Option<Ty>> {
        let mut parameters = Vec::new();
        (function.parameters)(&mut self.types, &mut parameters);
        parameters
    }

    pub(crate) fn invoke(&mut self, function: &'static Function, args: impl IntoIterator<Item = Operand>) -> Traced {
        if self.frames.iter().any(|frame| (frame.id)() == (function.id)()) && !function.is_library {
            return self.refuse("a function calls itself, and kernels have no recursion; write a loop instead");
        }
        let parameters = self.parameters_of(function);
        self.enter(function, parameters, args, &function.trace)
    }

    fn enter(
        &mut self,
        function: &'static Function,
        parameters: impl IntoIterator<Item = Option<Ty>>,
        args: impl IntoIterator<Item = Operand>,
        trace: &TraceClosure<'_>,
    ) -> Traced {
        // The kernel itself has the first frame.
        if self.frames.iter().filter(|frame| !frame.is_library).count() > CALL_DEPTH && !function.is_library {
            return self.exceed(format_args!("the call depth is more than {CALL_DEPTH}; flatten the chain of calls"));
        }
        let mut ids = SmallVec::<[Id; 8]>::new();
        for (arg, ty) in args.into_iter().zip(parameters) {
            let arg = match ty {
                Some(ty) => self.coerced(arg, ty)?,
                None => arg,
            };
            ids.push(self.register(arg));
        }
        let line = self.b.line();
        self.frames.push(function);
        let result = trace(self, &ids);
        self.frames.pop();
        self.b.at(line);
        self.status()?;
        if self.b.is_reachable() { self.get(result) } else { Err(Stop::Diverged) }
    }

    /// Makes a closure that owns copies of `captures`. [`define_closure`](Self::define_closure) gives it a body.
    #[track_caller]
    pub fn closure(&mut self, captures: &[Id]) -> Id {
        self.step(|t| {
            let captures = t.get_all(captures)?;
            t.closures.push(None);
            let ty = t.types.record(Record::Closure(t.closures.len() - 1), captures.iter().map(|it| ("", it.ty)));
            t.assemble(ty, captures)
        })
    }

    /// Refuses a captured variable that holds a reference, since it could be reassigned while the closure lives.
    #[track_caller]
    pub fn expect_stable_capture(&mut self, variable: Id, name: &str) {
        self.attempt(|t| {
            if !t.types.layout(t.get(variable)?.ty).has_references {
                return Ok(());
            }
            t.refuse(format_args!(
                "a stored closure captures `{name}`, a `mut` variable that holds a reference; write `move`, or pass \
                 the closure straight to a function"
            ))
        });
    }

    /// Gives a closure its body.
    #[track_caller]
    pub fn define_closure<F>(&mut self, closure: Id, parameters: &[Describe], trace: F)
    where
        F: Fn(&mut Tracer, &[Id]) -> Id + Copy,
    {
        let trace: Rc<TraceClosure<'_>> = Rc::new(trace);
        // SAFETY: this only erases lifetimes, so it is sound if the closure holds no borrow. It is `Copy`, so dropping
        // it runs no code. Only the macros call this, with a `move` closure inside a traced version, which itself
        // captures nothing (see `conjure`). So the closure holds only copies of that function's locals. Those are
        // `Val`s, ids and labels, which are plain numbers, and the closure's own parameters shadow the tracer and the
        // slice of ids. Its only lifetimes are in the `PhantomData` of each `Val`.
        let trace = unsafe { std::mem::transmute::<Rc<TraceClosure<'_>>, Rc<TraceClosure<'static>>>(trace) };
        self.keep_closure(closure, parameters, trace);
    }

    #[track_caller]
    fn keep_closure(&mut self, closure: Id, parameters: &[Describe], trace: Rc<TraceClosure<'static>>) {
        self.attempt(|t| {
            let number = t.closure_number(&t.get(closure)?)?;
            let parameters = parameters.iter().map(|describe| describe(&mut t.types)).collect();
            t.closures[number] = Some(ClosureBody { parameters, trace });
            Ok(())
        });
    }

    fn closure_number(&self, closure: &Operand) -> Traced<usize> {
        match *self.types.shape(closure.ty) {
            Shape::Record(Record::Closure(number), _) => Ok(number),
            _ => self.mismatch("this call"),
        }
    }

    /// Calls the closure behind any number of references.
    #[track_caller]
    pub fn call_closure(&mut self, closure: Id, args: &[Id]) -> Id {
        self.step(|t| t.invoke_closure(t.get(closure)?, t.get_all(args)?))
    }

    pub(crate) fn invoke_closure(&mut self, closure: Operand, args: impl IntoIterator<Item = Operand>) -> Traced {
        let closure = self.peeled(closure)?;
        let Some(body) = self.closures[self.closure_number(&closure)?].clone() else {
            return self.mismatch("this call");
        };
        let parameters = [None].into_iter().chain(body.parameters.iter().copied().map(Some));
        self.enter(&CLOSURE, parameters, [closure].into_iter().chain(args), &*body.trace)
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
