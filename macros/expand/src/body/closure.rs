//! Closures. The tracer keeps the traced version of each body, and runs it at every call.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ExprClosure, Pat, Result, ReturnType};

use super::Lower;
use crate::names::{Private, private};
use crate::refuse;

/// A closure whose body is not emitted yet, because the types of its parameters may come from the call that takes it.
pub(super) struct Closure {
    /// The variable that holds its id.
    pub id: Ident,
    /// A closure with the same signature that never runs, from which rustc infers types.
    pub dummy: TokenStream,
    /// The statement that defines the body.
    pub definition: TokenStream,
    /// The `mut` variables that it borrows.
    borrowed: Vec<Ident>,
}

pub(crate) fn check_closure(closure: &ExprClosure) -> Result<()> {
    if closure.asyncness.is_some() || closure.constness.is_some() || closure.lifetimes.is_some() {
        return refuse(&closure.inputs_begin, "a closure in a kernel is a plain one, or a `move` one");
    }
    Ok(())
}

impl Lower {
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

        let (outer, first) = (self.locals.len(), self.mentions.len());
        let (body, ()) = self.nested(|lower| {
            lower.frame(&parameters, result.clone(), false, |lower, want| lower.expression(&closure.body, want))
        })?;
        let mut captured: Vec<(Ident, bool)> = Vec::new();
        for (name, index) in self.mentions[first..].iter().filter(|(_, index)| index.is_none_or(|index| index < outer))
        {
            // Two variables of one name may come from different macros, and then both are in scope.
            let is_unique = self.locals.iter().filter(|local| local.name == *name).count() <= 1;
            if !(is_unique && captured.iter().any(|(seen, _)| seen == name)) {
                captured.push((name.clone(), index.is_some_and(|index| self.locals[index].is_mutable)));
            }
        }
        let (owned, borrowed): (Vec<_>, Vec<_>) = captured.into_iter().partition(|_| closure.capture.is_some());
        let owned: Vec<Ident> = owned.into_iter().map(|(name, _)| name).collect();
        let borrowed = borrowed.into_iter().filter_map(|(name, is_mutable)| is_mutable.then_some(name)).collect();

        let (id, ids) = (self.keep_call(at, "closure", quote!(&[#(#owned.id),*])), self.temporary(Span::call_site()));
        let types: Vec<&Ident> = parameters.iter().map(|(_, ty)| ty).collect();
        let names: Vec<Ident> = types.iter().map(|ty| self.temporary(ty.span())).collect();
        let (output, describes) = (&closure.output, types.iter().map(|ty| Self::describe(ty)));
        let (fields, positions) = (0..owned.len() as isize, 1..=types.len());
        let dummy = quote_spanned! {at=>
            move |#(#names #annotations),*| #output { #p::never(); #(#p::same(#types, #p::like(&#names));)* #p::dummy(#result) }
        };
        let definition = self.tracer_call(
            at,
            "define_closure",
            quote! {
                #id,
                &[#(#describes),*],
                move |#cx, #ids| {
                    #(let #owned = #p::Val::with(#owned, #cx.position(#ids[0], #fields));)*
                    #(let #types = #p::Val::with(#types, #ids[#positions]);)*
                    #body
                }
            },
        );
        Ok(Closure { id, dummy, definition: quote!(#definition;), borrowed })
    }

    /// A closure that is not passed straight to a function, and so may outlive changes to what it borrows.
    pub(super) fn stored_closure(&mut self, closure: &ExprClosure) -> Result<Ident> {
        let (at, Closure { id, dummy, definition, borrowed }) = (closure.inputs_begin.span, self.closure(closure)?);
        for name in borrowed {
            let (p, text) = (Private(name.span()), name.to_string());
            self.emit(quote_spanned!(name.span()=> #p::a_stored_closure_needs_move_for_this(#name);));
            self.emit_call(at, "expect_stable_capture", quote!(#name.id, #text));
        }
        let (p, ty) = (private(), self.type_of(at, dummy));
        self.emit(definition);
        Ok(self.keep(at, quote!(#p::Val::with(#ty, #id))))
    }
}
