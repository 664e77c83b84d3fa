//! Calls of functions, methods, constructors and closures.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprMethodCall, ExprPath, Lit, Result, Token, parse_quote_spanned};

use super::callee::Kind;
use super::capture::Use;
use super::place::{Mutability, single_name};
use super::{Lower, Outcome, Want};
use crate::names::{Origin, Private, bare, is_capitalised, is_none, private, traced_name_of, variant_name};
use crate::refuse;
use crate::swizzles::is_swizzle;

/// Arguments that have been evaluated.
#[derive(Default)]
struct Arguments {
    ids: Vec<TokenStream>,
    /// For each argument, an expression of the same type that never runs.
    dummies: Vec<TokenStream>,
    /// The bodies of closure arguments. They are emitted after the call has given types to their parameters.
    definitions: TokenStream,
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
                Expr::Path(path) if self.may_be_constructor(path) => {
                    let value = self.constructor_or_constant(path);
                    (quote!(#value.id), quote_spanned!(arg.span()=> *#value))
                }
                _ => self.value(arg).map(|value| (quote!(#value.id), quote_spanned!(arg.span()=> *#value)))?,
            };
            all.ids.push(id);
            all.dummies.push(dummy);
        }
        Ok(all)
    }

    /// Whether `path` is written as a variant or a struct is, and not as a constant is.
    fn may_be_constructor(&self, path: &ExprPath) -> bool {
        let Some(last) = path.path.segments.last().map(|last| &last.ident) else { return false };
        let is_variable = single_name(path).is_some_and(|name| self.is_variable(name));
        !is_variable && !is_none(&path.path) && is_capitalised(last) && last.to_string().contains(char::is_lowercase)
    }

    /// Emits a call to the traced version whose type `traced` has.
    fn invoke(&mut self, at: Span, traced: &Ident, args: Arguments, want: &Want) -> Ident {
        let (p, ids, escape) = (Private(at), args.ids, self.escape(want));
        self.emit(args.definitions);
        let call = self.tracer_call(at, "call", quote_spanned!(at=> #p::Val::function(#traced), &[#(#ids),*], #escape));
        self.keep(at, quote_spanned!(at=> #p::Val::returns(#traced, #call)))
    }

    pub(super) fn call(&mut self, call: &ExprCall, want: &Want) -> Result<Ident> {
        let path = match bare(&call.func) {
            Expr::Path(path) if !single_name(path).is_some_and(|name| self.is_local(name)) => path,
            other => return self.closure_call(other, call, want),
        };
        if path.path.segments.last().is_some_and(|last| is_capitalised(&last.ident)) {
            return self.construct(path, call, want);
        }
        let (callee, args) = (self.resolve(path)?, self.arguments(&call.args)?);
        let (at, p, version, dummies) = (callee.name.span(), private(), &callee.traced, &args.dummies);
        let traced = self.type_of(at, quote_spanned!(at=> #version(#(#dummies),*)));
        let host = if let Kind::Associated = callee.kind {
            traced.clone()
        } else {
            // The call tells rustc the generic arguments of the function item. Were the item kept in a variable, a
            // closure would not take its signature from the item's bounds.
            let item = self.unknown(at);
            self.infer(at, quote_spanned!(at=> #p::gives(#traced, #p::typed(#item, #path)(#(#dummies),*)); #item))
        };
        self.check_callee(&callee, &traced, &host);
        Ok(self.invoke(at, &traced, args, want))
    }

    /// A tuple struct, or a variant like one.
    fn construct(&mut self, callee: &ExprPath, call: &ExprCall, want: &Want) -> Result<Ident> {
        let (at, parts) = (callee.span(), self.values(&call.args)?);
        let value =
            self.aggregate(at, quote_spanned!(at=> #callee(#(*#parts),*)), &variant_name(&callee.path), &parts, want);
        // This compiles only for a constructor, so a capitalised function is not mistaken for one.
        self.type_of(at, quote_spanned!(at=> if let #callee(..) = *#value {}));
        Ok(value)
    }

    fn closure_call(&mut self, callee: &Expr, call: &ExprCall, want: &Want) -> Result<Ident> {
        let (at, closure, args) = (callee.span(), self.place(callee, Use::Inside)?, self.values(&call.args)?);
        let (ty, escape) = (self.type_of(at, quote_spanned!(at=> (*#closure)(#(*#args),*))), self.escape(want));
        Ok(self.trace(at, &ty, "call_closure", quote!(#closure.id, &[#(#args.id),*], #escape)))
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall, want: &Want) -> Result<Outcome> {
        if let Some(expansion) = self.expectation(call)? {
            return self.expression(&expansion, want);
        }
        let (at, p) = (call.method.span(), Private(call.method.span()));
        if ["collect", "to_vec", "to_owned", "to_string"].iter().any(|name| call.method == name) {
            return refuse(
                &call.method,
                "kernels cannot allocate; fill an array, as with `std::array::from_fn`, or a buffer",
            );
        }
        let traced = self.unknown(at);
        let (mutability, is_only_use) = (Mutability::OfReceiver(traced.clone()), self.is_only_use(&call.receiver));
        let place = self.place_with(&call.receiver, Use::Inside, &mutability)?;
        let receiver = self.keep_call(at, "receiver", quote!(#p::Val::function(#traced), #place.id, #is_only_use));

        let mut args = self.arguments(&call.args)?;
        args.ids.insert(0, quote!(#receiver));
        let (method, generics, dummies) = (traced_name_of(&call.method), &call.turbofish, &args.dummies);
        let (version, lookup) = (self.temporary(at), quote_spanned!(at=> (*#place).#method #generics(#(#dummies),*)));
        // The check uses the result of the lookup directly, so that rustc skips it where the lookup fails.
        let check = self.is_unchecked(&place, &call.method).then(|| self.not_hidden(&place, &call.method, &version));
        let found = self.infer(at, quote_spanned!(at=> let #version = #lookup; #check #p::like(&#version)));
        self.emit(quote_spanned!(at=> #p::same(#traced, #found);));
        if check.is_some() {
            self.check_host_has(&found, &call.method);
        }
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
        Ok(Outcome::Value(self.invoke(at, &traced, args, want)))
    }

    /// Rewrites `x.expect("..")`, since strings are not values in a kernel.
    fn expectation(&mut self, call: &ExprMethodCall) -> Result<Option<Expr>> {
        let (at, p, method) = (call.method.span(), private(), &call.method);
        let (true, Some(Expr::Lit(syn::ExprLit { lit: Lit::Str(message), .. }))) =
            (method == "expect", call.args.first().map(bare))
        else {
            return Ok(None);
        };
        let (value, [held, inner]) = (self.value(&call.receiver)?, [(); 2].map(|()| self.temporary(at)));
        self.bind_value(&parse_quote_spanned!(at=> #held), &value)?;
        self.check_not_hidden(&held, method, quote!(#p::hiding::by_value(#held.peeled().peeled().peeled())));
        Ok(Some(parse_quote_spanned! {at=>
            match #held.__success() { ::core::option::Option::Some(#inner) => #inner, _ => panic!("{}", #message) }
        }))
    }
}
