//! Closures, and functions that are passed by name. The tracer keeps the traced version of each, and runs it at every call.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, ExprPath, Pat, Result, ReturnType};

use super::capture::{Usage, Use};
use super::{Lower, Returns, Want};
use crate::bounds::mentions;
use crate::names::{Origin, Private, bare, private};
use crate::refuse;

/// A closure whose body is not emitted yet, because the types of its parameters may come from the call that takes it.
pub(super) struct Closure {
    /// The variable that holds its id.
    pub id: Ident,
    /// A closure with the same signature that never runs, from which rustc infers types.
    pub dummy: TokenStream,
    /// The statement that defines the body.
    pub definition: TokenStream,
}

pub(crate) fn check_closure(closure: &ExprClosure) -> Result<()> {
    if closure.asyncness.is_some() || closure.constness.is_some() || closure.lifetimes.is_some() {
        return refuse(&closure.inputs_begin, "a closure in a kernel is a plain one, or a `move` one");
    }
    Ok(())
}

impl Lower {
    /// The variables that are mentioned since the mention numbered `first` and were declared before the local numbered
    /// `outer`, with all the uses of each.
    fn captured(&mut self, first: usize, outer: usize, is_move: bool) -> Vec<(Ident, Vec<Usage>)> {
        let is_outer = |local: Option<usize>| local.is_none_or(|index| index < outer);
        let mut captured: Vec<(Ident, Vec<Usage>)> = Vec::new();
        let mentions = || self.mentions[first..].iter().filter(|it| is_outer(it.local));
        for name in mentions().map(|it| &it.name) {
            // Two variables of one name may come from different macros, and then both are in scope.
            let is_unique = self.locals.iter().filter(|local| local.name == *name).count() <= 1;
            if !(is_unique && captured.iter().any(|(seen, _)| seen == name)) {
                captured.push((
                    name.clone(),
                    mentions().filter(|it| it.name == *name).map(|it| it.usage.clone()).collect(),
                ));
            }
        }
        // For a closure round this one, whatever it takes with `move` is simply read.
        self.mentions[first..].iter_mut().filter(|_| is_move).for_each(|it| it.usage.kind = Use::Value);
        captured
    }

    pub(super) fn closure(&mut self, closure: &ExprClosure) -> Result<Closure> {
        check_closure(closure)?;
        let (at, p, cx) = (closure.inputs_begin.span, private(), self.cx.clone());
        let (mut parameters, mut annotations) = (Vec::<(Pat, Ident)>::new(), Vec::new());
        for input in &closure.inputs {
            let (pattern, ty, annotation) = match input {
                Pat::Type(typed) => (
                    &*typed.pat,
                    self.annotated(&typed.ty),
                    [typed.colon_token.to_token_stream(), typed.ty.to_token_stream()],
                ),
                pattern => (pattern, self.unknown(pattern.span()), Default::default()),
            };
            parameters.push((pattern.clone(), ty));
            annotations.push(TokenStream::from_iter(annotation));
        }
        let result = match &closure.output {
            ReturnType::Type(_, ty) => self.annotated(ty),
            ReturnType::Default => self.unknown(at),
        };
        let returns = match bare(&closure.body) {
            Expr::Closure(_) => Returns::Closure,
            body if mentions(body.to_token_stream(), &|name| name == "None") => Returns::Option,
            _ => Returns::Other,
        };

        let (outer, first, is_move) = (self.locals.len(), self.mentions.len(), closure.capture.is_some());
        let (body, ()) = self.repeatedly(|lower| {
            lower.nested(|lower| {
                lower.frame(&parameters, result.clone(), returns, |lower, want| lower.expression(&closure.body, want))
            })
        })?;
        let (captured, uses): (Vec<Ident>, Vec<Vec<Usage>>) = self.captured(first, outer, is_move).into_iter().unzip();
        let id =
            self.keep_call(at, "closure", quote!(#p::site(|| ()), #is_move, &[#((#captured.id, &[#(#uses),*])),*]));

        let ids = self.temporary(Span::call_site());
        let types: Vec<&Ident> = parameters.iter().map(|(_, ty)| ty).collect();
        let names: Vec<Ident> = types.iter().map(|ty| self.temporary(ty.span())).collect();
        let (output, describes) = (&closure.output, types.iter().map(|ty| Self::describe(ty)));
        let describe_result = (returns != Returns::Closure).then(|| Self::describe(&result));
        let (bound, positions, is_library) =
            (captured.iter().chain(types.iter().copied()), 0usize.., self.origin == Origin::Library);
        let rebind = bound.zip(positions).map(|(name, k)| quote!(let #name = #p::Val::with(#name, #ids[#k]);));
        let dummy = quote_spanned! {at=>
            move |#(#names #annotations),*| #output { #p::never(); #(#p::same(#types, #p::like(&#names));)* #p::dummy(#result) }
        };
        let definition = self.tracer_call(
            at,
            "define_closure",
            quote!(#id, #is_library, &[#(#describes),*], &[#describe_result], move |#cx, #ids| { #(#rebind)* #body }),
        );
        Ok(Closure { id, dummy, definition: quote!(#definition;) })
    }

    /// A closure that is not passed straight to a function.
    pub(super) fn stored_closure(&mut self, closure: &ExprClosure, want: &Want) -> Result<Ident> {
        let (at, Closure { id, dummy, definition }) = (closure.inputs_begin.span, self.closure(closure)?);
        let ty = self.type_as(at, dummy, want);
        self.emit(definition);
        Ok(self.keep_call(at, "closure_of_type", quote!(#ty, #id)))
    }

    /// A function or a method that is named and not called.
    pub(super) fn function_value(&mut self, path: &ExprPath) -> Result<Ident> {
        let (at, p, callee) = (path.span(), Private(path.span()), self.resolve(path)?);
        let (host, version) = (self.type_of(at, path.to_token_stream()), &callee.traced);
        let [traced, ty] = [(); 2].map(|()| self.temporary(at));
        self.emit(quote_spanned!(at=> let (#traced, #ty) = #p::traced_like(#host, #version);));
        self.check_callee(&callee, &traced, &host);
        let function = quote!(#p::Val::function(#traced), #p::Val::has_opaque_result(#traced));
        let id = self.keep_call(at, "function_value", quote!(#p::Val::item(#host), #function));
        Ok(self.keep_call(at, "closure_of_type", quote!(#ty, #id)))
    }

    /// An argument such as `Some` or `Colour::Red`, which is either a constructor or a constant.
    pub(super) fn constructor_or_constant(&mut self, path: &ExprPath) -> Ident {
        let (at, p, cx) = (path.span(), Private(path.span()), &self.cx);
        self.keep(at, quote_spanned!(at=> (&#p::Named(&#path)).trace_named(#cx)))
    }
}
