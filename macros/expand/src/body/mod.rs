//! Turns the body of a function into the statements of its traced version.
//!
//! Each expression becomes calls to the tracer, in the order in which Rust evaluates it, and a `Val` that carries its
//! type. The user's variables keep their names and their scopes, and hold the `Val` of their place. Syntax that this
//! module does not list is refused. A *dummy* is an expression that has the right type and never runs.

mod branch;
mod call;
mod callee;
mod capture;
mod closure;
mod expression;
mod format;
mod hiding;
mod intrinsic;
mod looping;
mod operator;
mod pattern;
mod place;
mod statement;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Attribute, Block, Expr, Item, Pat, Result, Type};

use self::capture::{Mention, Names, Usage};
pub(super) use self::closure::check_closure;
use super::names::{Origin, Private, bare, hidden, is_capitalised, private};
use super::unroll::is_unroll;
use super::{macro_rules, refuse};

/// How deeply expressions may nest. Past that, rustc and this macro could run out of stack.
const MAX_DEPTH: usize = 400;

/// The statements of a traced version, which end with the id of its result.
pub(super) struct Code {
    /// The variable that holds the tracer.
    pub tracer: Ident,
    /// The items and imports that the statements need.
    pub imports: TokenStream,
    pub tokens: TokenStream,
    /// The host's variables that a `lambda!` names.
    pub captures: Vec<Ident>,
}

/// What `self` is called in a traced version.
pub(super) fn this(at: Span) -> Ident {
    hidden("self", at)
}

/// The variable that holds a `Val` with the type of a traced version's result.
pub(super) fn result() -> Ident {
    hidden("result", Span::call_site())
}

/// What the syntax shows of the result of a function or a closure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Returns {
    Unit,
    /// It may be an `Option`, so its `None`s may go straight to the caller's test. See `Escape` in the tracer.
    Option,
    Closure,
    Other,
}

/// Prepares to lower a body: expands its macros, and checks its attributes.
fn start<'b>(parameters: &[(Pat, Ident)], block: &'b Block, mut lower: Lower) -> Result<(Lower, Cow<'b, Block>)> {
    let patterns = || parameters.iter().map(|(pattern, _)| pattern);
    let block = match lower.origin {
        Origin::User => macro_rules::expand(block, patterns().cloned())?,
        Origin::Library => Cow::Borrowed(block),
    };
    let mut checker = Attributes(Ok(()));
    checker.visit_block(&block);
    let mut names = Names::default();
    patterns().for_each(|pattern| names.visit_pat(pattern));
    names.visit_block(&block);
    lower.used_once = names.used_once();
    checker.0.map(|()| (lower, block))
}

/// The traced version of a function. Each parameter is a pattern, and the variable that holds its argument.
pub(super) fn function(
    parameters: &[(Pat, Ident)],
    returns: Returns,
    output: &Type,
    block: &Block,
    origin: Origin,
) -> Result<Code> {
    let (mut lower, block) = start(parameters, block, Lower::new(origin, None))?;
    let result = lower.keep(output.span(), result().into_token_stream());
    lower.frame(parameters, result, returns, |lower, want| lower.block(&block, want))?;
    Ok(lower.finish())
}

/// The traced version of a `lambda!` or a `closure!`.
pub(super) fn lambda(parameters: &[(Pat, Ident)], returns: Returns, body: &Expr) -> Result<Code> {
    let block = Block { brace_token: <_>::default(), stmts: vec![syn::Stmt::Expr(body.clone(), None)] };
    let (mut lower, block) = start(parameters, &block, Lower::new(Origin::User, Some(Vec::new())))?;
    let result = lower.keep(body.span(), result().into_token_stream());
    lower.frame(parameters, result, returns, |lower, want| lower.block(&block, want))?;
    let mut code = lower.finish();
    let (p, cx, captures, body) = (private(), &code.tracer, &code.captures, &code.tokens);
    code.tokens = quote!(#(let #captures = #p::Val::with(#captures, #cx.bind(#captures.id));)* #body);
    Ok(code)
}

/// Refuses attributes that could change what the code means, since the traced version would not follow them.
pub(super) fn check_attributes(attributes: &[Attribute]) -> Result<()> {
    const HARMLESS: [&str; 9] = ["allow", "expect", "warn", "deny", "forbid", "doc", "inline", "rustfmt", "clippy"];
    let is_harmless = |it: &&Attribute| {
        it.path().segments.first().is_some_and(|first| HARMLESS.iter().any(|name| first.ident == name))
    };
    match attributes.iter().find(|attribute| !is_harmless(attribute)) {
        Some(attribute) if attribute.path().is_ident("unroll") => {
            refuse(attribute, "`#[unroll]` goes on a `for`, `while` or `loop`, and takes no arguments")
        }
        Some(attribute) => {
            refuse(attribute, "only lint attributes work inside a kernel; for `#[cfg]` write `if cfg!(..)`")
        }
        None => Ok(()),
    }
}

struct Attributes(Result<()>);

impl Visit<'_> for Attributes {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        if self.0.is_ok() {
            self.0 = check_attributes(std::slice::from_ref(attribute));
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        let (attributes, head, body) = match expr {
            Expr::ForLoop(it) => (&it.attrs, Some(&it.expr), &it.body),
            Expr::While(it) => (&it.attrs, Some(&it.cond), &it.body),
            Expr::Loop(it) => (&it.attrs, None, &it.body),
            _ => return syn::visit::visit_expr(self, expr),
        };
        attributes.iter().filter(|attribute| !is_unroll(attribute)).for_each(|it| self.visit_attribute(it));
        head.into_iter().for_each(|head| self.visit_expr(head));
        self.visit_block(body);
    }

    fn visit_item(&mut self, _: &Item) {}
}

/// What the enclosing code wants from an expression.
#[derive(Clone)]
enum Want {
    Effects,
    Value,
    /// A value that will be coerced to the type of this `Val`.
    Type(Ident),
    /// A value that is tested at once, with this `Escape` for a `None`.
    Tested(TokenStream),
}

/// The result of lowering an expression.
#[derive(Clone)]
enum Outcome {
    /// The variable that holds its `Val`.
    Value(Ident),
    /// `()`, or a value that is not used.
    Unit,
    /// Its type is `!`.
    Never,
}

struct Local {
    name: Ident,
    /// How many loops, closures and guards were open where it was declared.
    repeats: usize,
    /// The methods that have been called on it, and so need no second check.
    checked: Vec<Ident>,
}

/// Something that `return`, `break` or `continue` can leave.
struct Target {
    kind: TargetKind,
    name: Option<String>,
    /// The label of its end, and whether anything jumps there.
    done: (TokenStream, bool),
    /// The label of the end of a loop's body.
    next: TokenStream,
    /// The slot for its value, and whether any exit has filled it.
    result: (Ident, bool),
}

impl Target {
    fn is_function(&self) -> bool {
        matches!(self.kind, TargetKind::Function(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TargetKind {
    Function(Returns),
    Loop,
    Block,
}

struct Lower {
    origin: Origin,
    cx: Ident,
    out: TokenStream,
    temporaries: usize,
    depth: usize,
    locals: Vec<Local>,
    mentions: Vec<Mention>,
    /// The names of the variables that are used just once, so that their value can be moved and not copied.
    used_once: HashSet<String>,
    /// How many loops, closures and guards are open. Code in any of them may run more than once.
    repeats: usize,
    /// The names of the methods that have been called.
    methods: BTreeSet<String>,
    captures: Option<Vec<Ident>>,
    targets: Vec<Target>,
    /// Whether rustc considers the code that follows unreachable.
    diverged: bool,
}

impl Lower {
    fn new(origin: Origin, captures: Option<Vec<Ident>>) -> Self {
        Self {
            origin,
            cx: hidden("tracer", Span::call_site()),
            out: TokenStream::new(),
            temporaries: 0,
            depth: 0,
            locals: Vec::new(),
            mentions: Vec::new(),
            used_once: HashSet::new(),
            repeats: 0,
            methods: BTreeSet::new(),
            captures,
            targets: Vec::new(),
            diverged: false,
        }
    }

    fn finish(self) -> Code {
        Code { imports: self.imports(), tracer: self.cx, tokens: self.out, captures: self.captures.unwrap_or_default() }
    }

    fn emit(&mut self, tokens: TokenStream) {
        self.out.extend(tokens);
    }

    /// Makes a new name. It has the user's span, hygiene included, or rustc would report errors about it at the
    /// attribute.
    fn temporary(&mut self, at: Span) -> Ident {
        self.temporaries += 1;
        Ident::new(&format!("__falx_{}", self.temporaries), at)
    }

    /// Emits `let temporary = value;`, and returns the name.
    fn keep(&mut self, at: Span, value: TokenStream) -> Ident {
        let name = self.temporary(at);
        self.emit(quote!(let #name = #value;));
        name
    }

    /// Makes a call to the tracer. The tracer takes the source line from the span of the method's name.
    fn tracer_call(&self, at: Span, method: &str, args: TokenStream) -> TokenStream {
        let (cx, method) = (&self.cx, Ident::new(method, at));
        quote_spanned!(at=> #cx.#method(#args))
    }

    /// Emits a call to the tracer as a statement.
    fn emit_call(&mut self, at: Span, method: &str, args: TokenStream) {
        let call = self.tracer_call(at, method, args);
        self.emit(quote!(#call;));
    }

    /// Emits a call to the tracer, and returns the variable that holds its result.
    fn keep_call(&mut self, at: Span, method: &str, args: TokenStream) -> Ident {
        let call = self.tracer_call(at, method, args);
        self.keep(at, call)
    }

    /// Emits a call to the tracer, and returns a `Val` of its result that has the type of `ty`.
    fn trace(&mut self, at: Span, ty: &Ident, method: &str, args: TokenStream) -> Ident {
        let (p, call) = (private(), self.tracer_call(at, method, args));
        self.keep(at, quote!(#p::Val::with(#ty, #call)))
    }

    /// Emits `code` so that it is type-checked and never run, and returns the `Val` that it would give.
    fn infer(&mut self, at: Span, code: TokenStream) -> Ident {
        let p = Private(at);
        self.keep(at, quote_spanned!(at=> if false { #p::never(); #code } else { #p::Val::NONE }))
    }

    /// The type of `expr`, in which `*v` stands for the value or place `v`.
    fn type_of(&mut self, at: Span, expr: TokenStream) -> Ident {
        let p = Private(at);
        self.infer(at, quote_spanned!(at=> #p::like(&(#expr))))
    }

    /// Like [`type_of`](Self::type_of), but coerces `expr` to the wanted type if there is one.
    fn type_as(&mut self, at: Span, expr: TokenStream, want: &Want) -> Ident {
        let p = Private(at);
        match want {
            Want::Type(ty) => self.infer(at, quote_spanned!(at=> #p::fits(#ty, #expr))),
            _ => self.type_of(at, expr),
        }
    }

    /// A type that rustc will infer.
    fn unknown(&mut self, at: Span) -> Ident {
        let p = private();
        self.keep(at, quote!(#p::Val::NONE))
    }

    fn annotated(&mut self, ty: &Type) -> Ident {
        let p = private();
        self.keep(ty.span(), quote!(#p::Val::<#ty>::NONE))
    }

    /// The description of the type of `val`.
    fn describe(val: &Ident) -> TokenStream {
        let (at, p) = (val.span(), Private(val.span()));
        quote_spanned!(at=> #p::describe(#val))
    }

    /// A statement that allocates a variable of the type of `slot`, and rebinds `slot` to that variable.
    fn allocate(&self, slot: &Ident) -> TokenStream {
        let (p, cx, describe) = (private(), &self.cx, Self::describe(slot));
        quote!(let #slot = #p::Val::with(#slot, #cx.slot(#describe));)
    }

    /// Declares the slot in which the paths of a construct leave its value.
    fn result_slot(&mut self, slot: &Ident, want: &Want) {
        let p = private();
        self.emit(match want {
            Want::Type(ty) => quote!(let #slot = #ty;),
            _ => quote!(let #slot = #p::Val::NONE;),
        });
        self.emit(self.allocate(slot));
    }

    /// `slot = value`, with a coercion.
    fn assign(&mut self, at: Span, slot: &Ident, value: &Ident) {
        self.type_as(value.span(), quote_spanned!(value.span()=> *#value), &Want::Type(slot.clone()));
        self.emit_call(at, "write", quote!(#slot.id, #value.id));
    }

    /// Collects the statements that `lower` emits. The variables that it declares end with it.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<(TokenStream, T)> {
        let (outer, locals) = (std::mem::take(&mut self.out), self.locals.len());
        let result = lower(self);
        self.locals.truncate(locals);
        let inner = std::mem::replace(&mut self.out, outer);
        Ok((inner, result?))
    }

    /// Lowers in a scope of its own.
    fn scoped(&mut self, lower: impl FnOnce(&mut Self) -> Result<Outcome>) -> Result<Outcome> {
        let (tokens, outcome) = self.nested(lower)?;
        if let Outcome::Value(value) = &outcome {
            return Ok(Outcome::Value(self.keep(value.span(), quote!({ #tokens #value }))));
        }
        self.emit(quote!({ #tokens }));
        Ok(outcome)
    }

    /// Lowers code that may not run, and returns whether it diverges.
    fn perhaps<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, bool)> {
        let before = std::mem::take(&mut self.diverged);
        let result = lower(self)?;
        Ok((result, std::mem::replace(&mut self.diverged, before)))
    }

    /// Lowers code that may run more than once.
    fn repeatedly<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.repeats += 1;
        let result = lower(self);
        self.repeats -= 1;
        result
    }

    /// Whether `expr` is a variable that nothing else uses, and is evaluated at most once.
    fn is_only_use(&self, expr: &Expr) -> bool {
        let Expr::Path(path) = bare(expr) else { return false };
        place::single_name(path).filter(|name| self.used_once.contains(&name.to_string())).is_some_and(|name| {
            let held = if name == "self" { this(name.span()) } else { name.clone() };
            self.locals.iter().rfind(|local| local.name == held).is_some_and(|local| local.repeats == self.repeats)
        })
    }

    /// Whether `name` is a local, or a variable that a `lambda!` captures.
    fn is_variable(&self, name: &Ident) -> bool {
        self.is_local(name) || (self.captures.is_some() && !is_capitalised(name))
    }

    fn is_local(&self, name: &Ident) -> bool {
        name == "self" || self.locals.iter().any(|local| local.name == *name)
    }

    /// The generated variable that holds the place of the user's variable `name`, or `None` if `name` is no variable.
    fn variable(&mut self, name: &Ident, usage: Usage) -> Result<Option<Ident>> {
        if !self.is_variable(name) {
            return Ok(None);
        }
        let held = if name == "self" { this(name.span()) } else { name.clone() };
        let index = self.locals.iter().rposition(|local| local.name == held);
        if let (None, Some(captures)) = (index, &mut self.captures) {
            if name == "self" {
                return refuse(name, "a `lambda!` cannot capture `self`; copy the fields that it needs into variables");
            }
            if !captures.contains(name) {
                captures.push(name.clone());
            }
        }
        self.mentions.push(Mention { name: held.clone(), local: index, usage });
        Ok(Some(held))
    }

    /// Emits a whole function or closure, ending with the id of its result.
    fn frame(
        &mut self,
        parameters: &[(Pat, Ident)],
        result: Ident,
        returns: Returns,
        body: impl FnOnce(&mut Self, &Want) -> Result<Outcome>,
    ) -> Result<()> {
        let (at, p, cx, is_unit) = (result.span(), private(), self.cx.clone(), returns == Returns::Unit);
        for (pattern, argument) in parameters {
            self.bind_value(pattern, argument)?;
        }
        let label = self.temporary(at);
        let (kind, done, next) = (TargetKind::Function(returns), (quote!(#label), false), TokenStream::new());
        self.targets.push(Target { kind, name: None, done, next, result: (result.clone(), false) });
        let want = if is_unit { Want::Effects } else { Want::Type(result.clone()) };
        let ((tokens, outcome), _) = self.perhaps(|lower| lower.nested(|lower| body(lower, &want)))?;
        let returns_early = self.targets.pop().is_some_and(|target| target.done.1);

        if returns_early {
            self.emit(self.allocate(&result));
            self.emit(quote!(let #label = #cx.open_block();));
        }
        self.emit(tokens);
        let value = match outcome {
            Outcome::Value(_) if is_unit => self.operand_of(Outcome::Unit, at),
            outcome => self.operand_of(outcome, at),
        };
        if returns_early {
            self.assign(at, &result, &value);
            self.emit(quote!(#cx.close(); #cx.take(#result.id)));
        } else if returns == Returns::Closure {
            self.emit(quote!(#p::same(#result, #value); #value.id));
        } else {
            let describe = Self::describe(&result);
            self.emit(quote!(if false { #p::never(); #p::fits(#result, *#value); } #cx.coerce(#value.id, #describe)));
        }
        Ok(())
    }
}
