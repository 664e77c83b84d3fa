//! Closures, and functions as values.
//!
//! A closure is a record of what it captures, and its type names its body. rustc gives a closure's type no traits, so
//! [`Types::closure`](super::Types::closure) can describe it only once a value of it has been seen.

use std::any::TypeId;
use std::rc::Rc;

use falx_ir::{Type, Value};
use smallvec::SmallVec;

use super::call::{Frame, Item};
use super::tracer::Held;
use super::types::Record;
use super::typing::Val;
use super::{Describe, Escape, Function, Id, Operand, Shape, Traced, Tracer, Ty};

/// How a closure's body uses a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// It copies or moves the whole value.
    Value,
    /// It only reads, as from an element or through a reference.
    Look,
    /// It borrows or changes something in or behind the place, or calls a method on it.
    Inside,
    /// It borrows the place itself, or assigns to it.
    Address,
}

/// A use of a variable, with the fields on the way from the variable to the place that is used.
pub type Usage<'a> = (Use, &'a [&'static str]);

/// How a closure holds one variable or field.
#[derive(Clone, Debug)]
enum Capture {
    Value,
    Reference,
    /// It holds some fields separately, and leaves the others to the code round it.
    Fields(Ty, Vec<(&'static str, Capture)>),
}

/// Traces a call, given the place of the closure, the arguments and the call's `Escape`.
type Call = dyn Fn(&mut Tracer, Operand, Vec<Operand>, Escape) -> Traced;

/// What the tracer knows of one type of closure.
#[derive(Clone, Default)]
pub(super) struct Closure {
    captures: Rc<[Capture]>,
    call: Option<Rc<Call>>,
    /// Whether a place that it borrows has since been assigned to.
    is_stale: bool,
}

/// A place that a closure holds by reference although rustc may have moved it in, because the body calls a method on it.
/// Only in that case can the place be assigned to, or end, while the closure lives.
#[derive(Clone, Copy)]
pub(super) struct Borrowed {
    closure: Ty,
    base: Value,
    bytes: Option<(u64, u64)>,
}

const NEEDS_MOVE: &str = "a closure takes a variable that is replaced or ends before the call; write `move`";

impl Tracer {
    /// Captures `place` as rustc would for these uses, and adds what the closure holds to `held`.
    fn capture(
        &mut self,
        place: Operand,
        uses: &[Usage<'_>],
        is_move: bool,
        held: &mut Vec<(Operand, Option<Operand>)>,
    ) -> Traced<Capture> {
        if let Shape::Record(Record::Struct(_) | Record::Tuple, fields) = self.types.shape(place.ty).clone()
            && uses.iter().all(|(_, path)| fields.iter().any(|field| path.first() == Some(&field.name)))
        {
            let mut captures = Vec::new();
            for name in fields.iter().map(|field| field.name) {
                let inner: Vec<Usage<'_>> =
                    uses.iter().filter(|it| it.1[0] == name).map(|&(kind, path)| (kind, &path[1..])).collect();
                if !inner.is_empty() {
                    let field = self.field_named(place.clone(), name)?;
                    captures.push((name, self.capture(field, &inner, is_move, held)?));
                }
            }
            return Ok(Capture::Fields(place.ty, captures));
        }
        let (has, layout) = (|wanted: Use| uses.iter().any(|it| it.0 == wanted), self.types.layout(place.ty));
        let is_borrowed = match self.types.target(place.ty) {
            _ if is_move => false,
            Some(_) => uses.iter().any(|&(kind, path)| kind == Use::Address && path.is_empty()),
            // Nothing can change what a closure only reads, so a copy will do. It is avoided only for its size.
            None => {
                has(Use::Address)
                    || has(Use::Inside)
                    || !(has(Use::Value) || layout.has_references || layout.leaves <= 1)
            }
        };
        if !is_borrowed {
            held.push((place, None));
            return Ok(Capture::Value);
        }
        let may_be_moved = self.types.scalar(place.ty).is_none() && (has(Use::Inside) || has(Use::Value));
        held.push((self.reference(place.clone(), true)?, may_be_moved.then_some(place)));
        Ok(Capture::Reference)
    }

    /// The range of bytes that a place takes in its memory, if that is known.
    fn bytes_of(&mut self, place: &Operand) -> Traced<(Value, Option<(u64, u64)>)> {
        let address = self.address(place.clone(), false)?;
        let start = self.b.kernel.values.bits(address.offset);
        Ok((address.base, start.map(|start| (start, start.saturating_add(self.types.layout(place.ty).bytes)))))
    }

    /// Makes the closure that is written at `site`. [`define_closure`](Self::define_closure) gives it a body.
    #[track_caller]
    pub fn closure(&mut self, site: TypeId, is_move: bool, variables: &[(Id, &[Usage<'_>])]) -> Id {
        self.step(|t| {
            let mut held = Vec::new();
            let each = variables.iter().map(|&(variable, uses)| t.capture(t.get(variable)?, uses, is_move, &mut held));
            let captures = each.collect::<Traced<Rc<[Capture]>>>()?;
            let ty = t.types.record(Record::Closure(site), held.iter().map(|it| ("", it.0.ty)));
            t.closures.insert(ty, Closure { captures, ..Closure::default() });
            for place in held.iter().filter_map(|it| it.1.as_ref()) {
                let (base, bytes) = t.bytes_of(place)?;
                t.borrowed.push(Borrowed { closure: ty, base, bytes });
            }
            t.assemble(ty, held.into_iter().map(|it| it.0))
        })
    }

    /// Notes that `place` is assigned to.
    pub(super) fn note_assignment(&mut self, place: &Operand) -> Traced<()> {
        if self.borrowed.is_empty() {
            return Ok(());
        }
        let (base, bytes) = self.bytes_of(place)?;
        let overlaps =
            |it: &&Borrowed| it.base == base && it.bytes.zip(bytes).is_none_or(|(a, b)| a.0 < b.1 && b.0 < a.1);
        for borrowed in self.borrowed.iter().filter(overlaps) {
            self.closures.entry(borrowed.closure).or_default().is_stale = true;
        }
        Ok(())
    }

    /// Refuses a result that holds a closure which borrows a variable of the function that returns it.
    pub(super) fn end_borrows(&mut self, first: usize, result: Ty) -> Traced<()> {
        let ends = |it: &Borrowed| self.b.kernel.memory(it.base).is_some() && self.types.holds(result, it.closure);
        if self.borrowed[first..].iter().any(ends) {
            return self.refuse(NEEDS_MOVE);
        }
        self.borrowed.truncate(first);
        Ok(())
    }

    /// The operand through which a body sees a captured variable. `fields` are those of the closure.
    fn captured(&mut self, capture: &Capture, fields: &mut impl Iterator<Item = Operand>) -> Traced {
        match capture {
            Capture::Fields(ty, captures) => {
                let each = captures.iter().map(|(name, capture)| Ok((*name, self.captured(capture, fields)?)));
                Ok(Operand { ty: *ty, held: Held::Fields(each.collect::<Traced<_>>()?), borrows: None })
            }
            _ => match (fields.next(), capture) {
                (Some(field), Capture::Value) => Ok(field),
                (Some(field), _) => self.follow(&field),
                (None, _) => self.mismatch("this closure"),
            },
        }
    }

    /// Gives a closure its body, which takes the captured variables and then the arguments. `result` describes what it
    /// returns, unless that is a closure.
    #[track_caller]
    pub fn define_closure<F>(
        &mut self,
        closure: Id,
        is_library: bool,
        parameters: &[Describe],
        result: &[Describe],
        trace: F,
    ) where
        F: Fn(&mut Tracer, &[Id]) -> Id + Copy,
    {
        let trace: Rc<Body<'_>> = Rc::new(trace);
        // SAFETY: this only erases lifetimes, so it is sound if the closure holds no borrow. It is `Copy`, so dropping
        // it runs no code. Only the macros call this, with a `move` closure inside a traced version, which itself
        // captures nothing (see `conjure`). So the closure holds only copies of that function's locals. Those are
        // `Val`s, ids and labels, which are plain numbers, and the closure's own parameters shadow the tracer and the
        // slice of ids. Its only lifetimes are in the `PhantomData` of each `Val`.
        let trace = unsafe { std::mem::transmute::<Rc<Body<'_>>, Rc<Body<'static>>>(trace) };
        self.keep_closure(closure, is_library, parameters.to_vec(), result, trace);
    }

    #[track_caller]
    fn keep_closure(
        &mut self,
        closure: Id,
        is_library: bool,
        parameters: Vec<Describe>,
        result: &[Describe],
        trace: Rc<Body<'static>>,
    ) {
        self.attempt(|t| {
            let (closure, described) = (t.get(closure)?, parameters.clone());
            let call = move |t: &mut Self, closure: Operand, args: Vec<Operand>, escape: Escape| {
                let captures = Rc::clone(&t.closures[&closure.ty].captures);
                let mut fields = t.parts_of(closure)?.into_iter();
                let mut given =
                    captures.iter().map(|it| t.captured(it, &mut fields)).collect::<Traced<Vec<Operand>>>()?;
                for (arg, describe) in args.into_iter().zip(&described) {
                    let ty = describe(&mut t.types);
                    given.push(t.coerced(arg, ty)?);
                }
                t.enter(Frame { function: None, is_library, escape }, given, &*trace)
            };
            t.closures.entry(closure.ty).or_default().call = Some(Rc::new(call));
            if result.iter().all(|&describe| t.types.if_known(describe).is_some()) {
                return Ok(());
            }
            let parameters = parameters.iter().map(|describe| describe(&mut t.types)).collect();
            t.discover(closure, parameters)
        });
    }

    /// Traces a call that never runs, so that the closures which the call returns are seen before their types are needed.
    fn discover(&mut self, closure: Operand, parameters: Vec<Ty>) -> Traced<()> {
        // The builder would skip a branch on a constant. The passes remove one on a variable.
        let never = self.b.constant(Type::Bool, 0);
        let never = self.cell(never).get(self);
        self.when(never, |t| {
            let args = parameters.into_iter().map(|ty| t.anything(ty)).collect::<Traced<Vec<Operand>>>()?;
            t.invoke_closure(closure, args).map(drop)
        })
    }

    /// Records that a closure has the Rust type `F`.
    pub fn closure_of_type<F>(&mut self, ty: Val<F>, closure: Id) -> Val<F> {
        if let Ok(closure) = self.get(closure) {
            self.types.bind(typeid::of::<F>(), closure.ty);
        }
        ty.with(closure)
    }

    fn without_captures(&mut self, item: TypeId, call: Rc<Call>) -> Traced {
        let ty = self.types.record(Record::Closure(item), []);
        self.types.bind(item, ty);
        self.closures.insert(ty, Closure { call: Some(call), ..Closure::default() });
        self.assemble(ty, [])
    }

    /// A function as a value. `has_opaque_result` says that what it returns may hold a closure.
    #[track_caller]
    pub fn function_value(&mut self, item: Item, function: &'static Function, has_opaque_result: bool) -> Id {
        self.step(|t| {
            let value =
                t.without_captures(item.id, Rc::new(move |t, _, args, escape| t.invoke_with(function, args, escape)))?;
            if has_opaque_result {
                let parameters: Option<Vec<Ty>> = t.parameters_of(function).into_iter().collect();
                parameters.into_iter().try_for_each(|parameters| t.discover(value.clone(), parameters))?;
            }
            Ok(value)
        })
    }

    /// A closure that calls `function` with `captures` and then its own arguments.
    pub(crate) fn bound_function(&mut self, function: &'static Function, captures: Vec<Operand>) -> Traced {
        let ty = self.types.record(Record::Closure((function.id)()), captures.iter().map(|it| ("", it.ty)));
        let call = move |t: &mut Self, closure: Operand, args: Vec<Operand>, escape: Escape| {
            let captures = t.parts_of(closure)?;
            t.invoke_with(function, captures.into_iter().chain(args), escape)
        };
        self.closures.insert(ty, Closure { call: Some(Rc::new(call)), ..Closure::default() });
        self.assemble(ty, captures)
    }

    /// The constructor of a tuple struct or of a variant, as a value. `name` is that of its type, `item`.
    #[track_caller]
    pub(super) fn constructor_value(&mut self, item: TypeId, name: &'static str, result: Describe) -> Id {
        let without_generics = |name: &str| {
            let mut depth = 0;
            let outside = |c: &char| {
                depth += i32::from(*c == '<') - i32::from(*c == '>');
                depth == 0 && *c != '>'
            };
            name.replace("->", "").chars().filter(outside).collect::<String>()
        };
        self.step(|t| {
            let (ty, path) = (result(&mut t.types), without_generics(name.trim_end_matches("::{{constructor}}")));
            let (owner, last) = path.rsplit_once("::").unwrap_or_default();
            let position = match *t.types.shape(ty) {
                Shape::Record(Record::Struct(made), _) if without_generics(made) == path => None,
                Shape::Record(Record::Enum(made), _) if without_generics(made) == owner => t.variant_named(ty, last)?,
                _ => {
                    return t.refuse(format_args!(
                        "`{name}` is taken for a constructor; start its name with a small letter"
                    ));
                }
            };
            let call = move |t: &mut Self, _, args: Vec<Operand>, _| match position {
                Some(position) => t.variant_of(ty, position, args),
                None => t.assemble(ty, args),
            };
            t.without_captures(item, Rc::new(call))
        })
    }

    /// Calls the closure behind any number of references.
    #[track_caller]
    pub fn call_closure(&mut self, closure: Id, args: &[Id], escape: Escape) -> Id {
        self.step(|t| t.invoke_closure_with(t.get(closure)?, t.get_all(args)?, escape))
    }

    pub(crate) fn invoke_closure(&mut self, closure: Operand, args: impl IntoIterator<Item = Operand>) -> Traced {
        self.invoke_closure_with(closure, args.into_iter().collect(), Escape::None)
    }

    fn invoke_closure_with(&mut self, closure: Operand, args: SmallVec<[Operand; 3]>, escape: Escape) -> Traced {
        let closure = self.peeled(closure)?;
        match self.closures.get(&closure.ty).cloned() {
            Some(Closure { is_stale: true, .. }) => self.refuse(NEEDS_MOVE),
            Some(Closure { call: Some(call), .. }) => call(self, closure, args.into_vec(), escape),
            _ => self.mismatch("this call"),
        }
    }
}

/// Traces a body, given the ids of what it takes.
pub(super) type Body<'a> = dyn Fn(&mut Tracer, &[Id]) -> Id + 'a;
