//! `#[kernel]`: the function that makes a launch, the host version, and the traced version.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, FnArg, ItemFn, Lifetime, Pat, PatType, Result, ReturnType, Type, WherePredicate, parse_quote,
};

use super::function::{TracedFn, no_host, traced_attributes};
use super::names::{Origin, free_traced_name, private, silence};
use super::parameter::{Binder, is_closure, is_item, unzip};
use super::{bounds, refuse};

/// A `&'static Definition`.
pub(super) fn definition(name: &str, at: Span, fast_math: bool, parameters: &[String]) -> TokenStream {
    let (p, place) = (private(), quote_spanned!(at=> file: ::core::file!(), line: ::core::line!()));
    quote!(&#p::Definition { name: #name, #place, fast_math: #fast_math, parameters: &[#(#parameters),*] })
}

fn parameter_name(parameter: &PatType, position: usize) -> Ident {
    match &*parameter.pat {
        Pat::Ident(binding) => binding.ident.clone(),
        other => Ident::new(&format!("argument_{position}"), Span::mixed_site().located_at(other.span())),
    }
}

pub(super) fn expand(options: TokenStream, item: &ItemFn) -> TokenStream {
    let (launcher, traced) = versions(options, item).unwrap_or_else(|error| (refused(error, item), TokenStream::new()));
    let (name, visibility, block) = (&item.sig.ident, &item.vis, &item.block);
    let (documentation, others): (Vec<&Attribute>, Vec<&Attribute>) = item
        .attrs
        .iter()
        .partition(|attribute| ["doc", "deprecated", "must_use"].iter().any(|name| attribute.path().is_ident(name)));
    let mut host = item.sig.clone();
    host.ident = Ident::new("host", name.span());
    let (silence, summary) = (silence(), format!("The kernel [`{name}`](fn@{name}) as plain Rust."));
    quote! {
        #(#documentation)*
        #[allow(unreachable_code, nonstandard_style, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        #launcher

        #[doc = #summary]
        #silence
        #[allow(missing_debug_implementations, missing_copy_implementations)]
        #visibility enum #name {}

        impl #name {
            /// Runs one work-item on the host.
            #[allow(dead_code, clippy::too_many_arguments, clippy::missing_panics_doc)]
            #(#others)*
            #visibility #host #block

            #traced
        }
    }
}

/// The launch function of a kernel that was refused. It takes any arguments, and its return type holds the error,
/// so rustc reports nothing more where it is called.
fn refused(error: Error, item: &ItemFn) -> TokenStream {
    let is_argument = |input: &&FnArg| !matches!(input, FnArg::Typed(typed) if is_item(&typed.ty));
    let inputs = item.sig.inputs.iter().filter(is_argument).map(|_| quote!(_: impl ::core::marker::Sized));
    let (name, visibility, generics) = (&item.sig.ident, &item.vis, &item.sig.generics);
    let mut errors = error.into_iter().map(Error::into_compile_error);
    let (p, first) = (private(), errors.next());
    quote! {
        #visibility fn #name #generics(#(#inputs),*) -> ::falx::Launch<'static, [(); #first]> { #p::never() }
        #(#errors)*
    }
}

/// The function that makes a launch, and the traced version.
fn versions(options: TokenStream, item: &ItemFn) -> Result<(TokenStream, TokenStream)> {
    let fast_math = match options.to_string().as_str() {
        "" => false,
        "fast_math" => true,
        _ => return refuse(&options, "the only option of `#[kernel]` is `fast_math`"),
    };
    if let ReturnType::Type(_, ty) = &item.sig.output {
        return refuse(ty, "a kernel returns nothing; write its result to a `&mut [T]` or a `&mut Reducer<T, Op>`");
    }
    let mut parameters = Vec::new();
    for input in &item.sig.inputs {
        match input {
            FnArg::Typed(typed) => parameters.push(typed),
            FnArg::Receiver(receiver) => {
                return refuse(receiver, "a kernel is a free function; pass `self` as a value");
            }
        }
    }
    let (index, arguments): (Type, _) = match parameters.split_first() {
        Some((first, rest)) if is_item(&first.ty) => ((*first.ty).clone(), rest),
        _ => (parse_quote!(()), &parameters[..]),
    };

    let (p, name, visibility, block) = (private(), &item.sig.ident, &item.vis, &item.block);
    let lifetime = Lifetime::new("'buffers", Span::call_site());
    let names: Vec<Ident> = arguments.iter().enumerate().map(|(k, it)| parameter_name(it, k)).collect();
    let mut binder = Binder::new(&lifetime, Some(&item.sig.generics));
    let bindings = arguments.iter().zip(&names).map(|(it, name)| binder.bind(&it.ty, &quote!(#name)));
    let (types, bound) = unzip(bindings.collect::<Result<_>>()?);
    let texts: Vec<String> = names.iter().map(|name| name.unraw().to_string()).collect();
    let definition = definition(&name.unraw().to_string(), name.span(), fast_math, &texts);

    let traced = TracedFn::new(&item.sig, Origin::User)?;
    let (traced_name, turbofish) = (free_traced_name(Span::call_site()), bounds::turbofish(&item.sig.generics));
    let (signature, body) = (traced.signature(&traced_name), traced.body(block, &no_host()));
    let mut generics = traced.generics.clone();
    generics.params.insert(0, parse_quote!(#lifetime));
    let outlives = binder.outliving.iter().map(|ty| -> WherePredicate { parse_quote!(#ty: #lifetime) });
    generics.make_where_clause().predicates.extend(outlives);
    let dummy = |(parameter, name): (&&PatType, &Ident)| match is_closure(&parameter.ty, &item.sig.generics) {
        true => quote!(#p::closure_of(&#name)),
        false => quote!(#p::never()),
    };
    let item_dummy = (parameters.len() > arguments.len()).then(|| quote!(#p::never()));
    let (clause, dummies) =
        (&generics.where_clause, item_dummy.into_iter().chain(arguments.iter().zip(&names).map(dummy)));

    let launcher = quote! {
        #visibility fn #name #generics(#(#names: #types),*) -> ::falx::Launch<#lifetime, #index> #clause {
            #p::launch(
                #definition,
                #p::Val::function(if false { #p::like(&#name::#traced_name #turbofish(#(#dummies),*)) } else { #p::Val::NONE }),
                [#(#bound),*],
            )
        }
    };
    let hide = traced_attributes(&[]);
    Ok((launcher, quote!(#hide #signature #body)))
}
