//! Calls of functions, methods, constructors and closures.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Expr, ExprCall, ExprMethodCall, ExprPath, Lit, PathSegment, RangeLimits, Result, Token, parse_quote_spanned,
};

use super::looping::is_iterator;
use super::place::single_name;
use super::{Lower, Outcome, Want};
use crate::names::{
    Origin, Private, bare, free_traced_name, is_capitalised, is_option_variant, private, traced_name_of,
};
use crate::refuse;
use crate::swizzles::is_swizzle;

const PRIMITIVES: [&str; 15] =
    ["i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "f16", "bf16", "f32", "f64", "bool"];

/// Arguments that have been evaluated.
#[derive(Default)]
struct Arguments {
    ids: Vec<TokenStream>,
    /// For each argument, an expression of the same type that never runs.
    dummies: Vec<TokenStream>,
    /// The bodies of closure arguments. They are emitted after the call has given types to their parameters.
    definitions: TokenStream,
}

/// What to write instead of a function of `std` that kernels lack.
fn advice(owner: &str, name: &str) -> Option<&'static str> {
    Some(match (owner, name) {
        ("Vec" | "Box" | "String" | "Rc" | "Arc" | "HashMap", _) => {
            "kernels cannot allocate; use an array, local memory or a buffer"
        }
        ("" | "Result", "Ok" | "Err") => "kernels have no `Result`; use `Option`",
        ("Default", "default") => "kernels cannot call `Default`; write the value, or name it with a `const`",
        ("" | "mem", "size_of" | "align_of") => "the host can work this out; write it inside `const { .. }`",
        ("mem", "transmute") => "kernels are safe code; use `to_bits`, `from_bits` or `as`",
        _ => return None,
    })
}

impl Lower {
    fn arguments(&mut self, args: &Punctuated<Expr, Token![,]>) -> Result<Arguments> {
        let mut all = Arguments::default();
        for arg in args {
            let (id, dummy) = match bare(arg) {
                Expr::Closure(closure) => {
                    let closure = self.closure(closure)?;
                    all.definitions.extend(closure.definition);
                    let id = closure.id;
                    (quote!(#id), closure.dummy)
                }
                _ => self.value(arg).map(|value| (quote!(#value.id), quote_spanned!(arg.span()=> *#value)))?,
            };
            all.ids.push(id);
            all.dummies.push(dummy);
        }
        Ok(all)
    }

    /// Emits a call to the traced version whose type `traced` has.
    fn invoke(&mut self, at: Span, traced: &Ident, args: Arguments) -> Ident {
        let (p, ids) = (private(), args.ids);
        self.emit(args.definitions);
        let call = self.tracer_call(at, "call", quote!(#p::Val::function(#traced), &[#(#ids),*]));
        self.keep(at, quote!(#p::Val::returns(#traced, #call)))
    }

    pub(super) fn call(&mut self, call: &ExprCall, want: &Want) -> Result<Ident> {
        let callee = match bare(&call.func) {
            Expr::Path(path) if !single_name(path).is_some_and(|name| self.is_local(name)) => path,
            other => return self.closure_call(other, call),
        };
        let mut segments = callee.path.segments.iter().rev().map(|segment| &segment.ident);
        let (Some(name), owner) = (segments.next(), segments.next()) else {
            return refuse(callee, "this names no function");
        };
        let (at, owner_name) = (name.span(), owner.map(Ident::to_string).unwrap_or_default());
        if let Some(advice) = advice(&owner_name, &name.to_string()) {
            return refuse(callee, advice);
        }
        if is_capitalised(name) {
            return self.construct(callee, call, want);
        }

        let args = self.arguments(&call.args)?;
        let (mut path, dummies, p) = (callee.clone(), &args.dummies, private());
        if callee.qself.is_some() || owner.is_some_and(is_capitalised) || PRIMITIVES.contains(&owner_name.as_str()) {
            path.path.segments.iter_mut().rev().take(1).for_each(|last| last.ident = traced_name_of(name));
            let traced = self.type_of(at, quote_spanned!(at=> #path(#(#dummies),*)));
            self.check_host_has(&traced, name);
            return Ok(self.invoke(at, &traced, args));
        }
        let generics =
            path.path.segments.last_mut().map(|last| std::mem::take(&mut last.arguments)).unwrap_or_default();
        let is_standard = matches!(
            (owner_name.as_str(), name.to_string().as_str()),
            ("mem", "swap" | "replace") | ("cmp", "min" | "max") | ("array", "from_fn")
        );
        if is_standard {
            path = parse_quote_spanned!(at=> #p::standard::#name);
        } else if owner_name == "glam" {
            path = parse_quote_spanned!(at=> #p::glam_constructors::#name);
        }
        path.path.segments.push(PathSegment { ident: free_traced_name(at), arguments: generics });
        let traced = self.type_of(at, quote_spanned!(at=> #path(#(#dummies),*)));

        // The function and its traced version are in different namespaces, so a plain function may hide only one.
        let (item, result) = (self.temporary(at), quote!(#p::Val::returns(#traced, #p::Id::NONE)));
        let host = self.infer(
            at,
            quote_spanned! {at=>
                let #item = #callee;
                #p::same(#result, #p::like(&#item(#(#dummies),*)));
                #p::like(&#item)
            },
        );
        if is_standard {
            let module = owner.into_iter();
            self.infer(at, quote_spanned!(at=> #p::fits(#host, ::core::#(#module)*::#name)));
        } else {
            self.emit_call(at, "expect_host", quote!(#p::Val::function(#traced), #p::Val::item(#host)));
        }
        Ok(self.invoke(at, &traced, args))
    }

    /// `Some(..)`, or a tuple struct.
    fn construct(&mut self, callee: &ExprPath, call: &ExprCall, want: &Want) -> Result<Ident> {
        let (at, parts) = (callee.span(), self.values(&call.args)?);
        // The `if let` below compiles only for a constructor, so a capitalised function is not mistaken for one.
        let made = quote_spanned!(at=> #callee(#(*#parts),*));
        let value = match &parts[..] {
            [payload] if is_option_variant(&callee.path, "Some") => self.option(at, made, Some(payload), want),
            _ => self.aggregate(at, made, &parts, want),
        };
        self.type_of(at, quote_spanned!(at=> if let #callee(..) = *#value {}));
        Ok(value)
    }

    fn closure_call(&mut self, callee: &Expr, call: &ExprCall) -> Result<Ident> {
        let (at, closure, args) = (callee.span(), self.place(callee)?, self.values(&call.args)?);
        let ty = self.type_of(at, quote_spanned!(at=> (*#closure)(#(*#args),*)));
        Ok(self.trace(at, &ty, "call_closure", quote!(#closure.id, &[#(#args.id),*])))
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall, want: &Want) -> Result<Outcome> {
        if let Some(expansion) = self.shorthand(call)? {
            return self.expression(&expansion, want);
        }
        let (at, p) = (call.method.span(), Private(call.method.span()));
        if is_iterator(&call.receiver) || is_iterator(&Expr::MethodCall(call.clone())) {
            return refuse(
                &call.method,
                "in a kernel an iterator can only be the head of a `for` loop; write the loop, with a `let mut` for its result",
            );
        }
        if ["clone", "to_vec", "to_owned", "to_string"].iter().any(|name| call.method == name) {
            return refuse(
                &call.method,
                "kernels cannot allocate or call `Clone`; derive `Copy` and use the value, or `*` a reference",
            );
        }
        let (place, traced) = (self.place(&call.receiver)?, self.unknown(at));
        let receiver = self.keep_call(at, "receiver", quote!(#p::Val::function(#traced), #place.id));

        let mut args = self.arguments(&call.args)?;
        args.ids.insert(0, quote!(#receiver));
        let (method, generics, dummies) = (traced_name_of(&call.method), &call.turbofish, &args.dummies);
        let found = self.type_of(at, quote_spanned!(at=> (*#place).#method #generics(#(#dummies),*)));
        self.emit(quote!(#p::same(#traced, #found);));
        self.check_traced_not_hidden(&place, &call.method, &found);
        if call.method == "cast" && dummies.is_empty() {
            // The host finds `Scalar::cast` only where that trait is imported. This makes any other `cast` ambiguous.
            let method = &call.method;
            self.infer(at, quote_spanned!(at=> use ::falx::Scalar as _; #p::fits(#p::Val::returns(#traced, #p::Id::NONE), (*#place).#method #generics())));
        }
        if self.origin == Origin::User && is_swizzle(&call.method.to_string()) && dummies.is_empty() {
            // The same holds for glam's swizzles.
            let method = &call.method;
            self.infer(at, quote_spanned!(at=> use #p::glam_swizzles::*; #p::fits(#p::Val::returns(#traced, #p::Id::NONE), (*#place).#method #generics())));
        }
        Ok(Outcome::Value(self.invoke(at, &traced, args)))
    }

    /// Rewrites `range.contains(..)` and `option.expect("..")`, since ranges and strings are not values in a kernel.
    fn shorthand(&mut self, call: &ExprMethodCall) -> Result<Option<Expr>> {
        let (at, p, method) = (call.method.span(), private(), &call.method);
        let [b, x] = [(); 2].map(|()| self.temporary(at));
        Ok(Some(match (bare(&call.receiver), call.args.first().map(bare)) {
            (Expr::Range(syn::ExprRange { start: Some(start), limits, end: Some(end), .. }), Some(argument))
                if method == "contains" =>
            {
                let a = self.evaluate_into_variable(start)?;
                let range = self.type_of(at, quote_spanned!(at=> *#a #limits *#a));
                self.check_not_hidden(&range, method, quote!(#p::hiding::by_reference(#range)));
                let below = if matches!(limits, RangeLimits::Closed(_)) { quote!(<=) } else { quote!(<) };
                parse_quote_spanned!(at=> match (#end, #argument) { (#b, #x) => #a <= *#x && *#x #below #b })
            }
            (receiver, Some(Expr::Lit(syn::ExprLit { lit: Lit::Str(message), .. }))) if method == "expect" => {
                let option = self.evaluate_into_variable(receiver)?;
                self.check_not_hidden(
                    &option,
                    method,
                    quote!(#p::hiding::by_value(#option.peeled().peeled().peeled())),
                );
                parse_quote_spanned!(at=> match #option { ::core::option::Option::Some(#x) => #x, _ => panic!("{}", #message) })
            }
            _ => return Ok(None),
        }))
    }

    /// Evaluates `expr` now, and returns a name by which code that is lowered later can use the value.
    fn evaluate_into_variable(&mut self, expr: &Expr) -> Result<Ident> {
        let (value, name) = (self.value(expr)?, self.temporary(expr.span()));
        self.bind_value(&parse_quote_spanned!(expr.span()=> #name), &value).map(|()| name)
    }
}
