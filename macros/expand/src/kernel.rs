//! `#[kernel]`: the function that makes a launch, the host version, and the traced version.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, ItemFn, Lifetime, Pat, PatType, Result, ReturnType, Type, parse_quote};

use super::function::{TracedFn, no_host, traced_attributes};
use super::names::{Origin, Private, bare_type, free_traced_name, private, silence, type_name};
use super::{bounds, refuse};

pub(super) fn is_item(ty: &Type) -> bool {
    matches!(type_name(ty).as_str(), "Item" | "NdItem")
}

/// A `&'static Definition`.
pub(super) fn definition(name: &str, at: Span, fast_math: bool, parameters: &[String]) -> TokenStream {
    let (p, place) = (private(), quote_spanned!(at=> file: ::core::file!(), line: ::core::line!()));
    quote!(&#p::Definition { name: #name, #place, fast_math: #fast_math, parameters: &[#(#parameters),*] })
}

/// The trait that a parameter's arguments implement.
fn argument_trait(ty: &Type, lifetime: &Lifetime) -> Result<TokenStream> {
    let p = Private(ty.span());
    if is_item(ty) {
        return refuse(ty, "the work-item must be the kernel's first parameter");
    }
    if bounds::mentions(quote!(#ty), &|name| name == "impl" || name == "dyn" || name == "fn") {
        return refuse(ty, "a kernel takes plain data, not code; give it a type parameter with a `#[device]` trait");
    }
    let Type::Reference(reference) = bare_type(ty) else { return Ok(quote_spanned!(p.0=> #p::ValueArgument<#ty>)) };
    let target = &reference.elem;
    let is_atomic = matches!(bare_type(target), Type::Slice(slice) if type_name(&slice.elem) == "Atomic");
    let name = match (bare_type(target), type_name(target).as_str(), reference.mutability.is_some()) {
        (_, _, false) if is_atomic => quote_spanned!(p.0=> AtomicArgument),
        (_, _, true) if is_atomic => return refuse(ty, "atomics are shared; write `&[Atomic<T>]`"),
        (_, "Reducer", true) => quote_spanned!(p.0=> ReducerArgument),
        (_, "Reducer", false) => return refuse(ty, "a reducer changes as it combines; write `&mut Reducer<T, Op>`"),
        (Type::Slice(_), _, false) | (_, "Grid", false) => quote_spanned!(p.0=> ReadArgument),
        (Type::Slice(_), _, true) | (_, "Grid", true) => quote_spanned!(p.0=> WriteArgument),
        _ => {
            return refuse(
                ty,
                "a kernel can borrow only a slice, a `Grid` or a `Reducer`; pass this by value, or as a slice of one element",
            );
        }
    };
    Ok(quote_spanned!(p.0=> #p::#name<#lifetime, #target>))
}

fn parameter_name(parameter: &PatType, position: usize) -> Ident {
    match &*parameter.pat {
        Pat::Ident(binding) => binding.ident.clone(),
        other => Ident::new(&format!("argument_{position}"), Span::mixed_site().located_at(other.span())),
    }
}

pub(super) fn expand(options: TokenStream, item: &ItemFn) -> Result<TokenStream> {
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
    let traits = arguments.iter().map(|it| argument_trait(&it.ty, &lifetime)).collect::<Result<Vec<TokenStream>>>()?;
    let texts: Vec<String> = names.iter().map(|name| name.unraw().to_string()).collect();
    let definition = definition(&name.unraw().to_string(), name.span(), fast_math, &texts);

    let traced = TracedFn::new(&item.sig, &[], Origin::User)?;
    let (traced_name, turbofish) = (free_traced_name(Span::call_site()), bounds::turbofish(&item.sig.generics));
    let (signature, body) = (traced.signature(&traced_name), traced.body(block, &no_host())?);
    let mut generics = traced.generics.clone();
    generics.params.insert(0, parse_quote!(#lifetime));
    let (clause, dummies) = (&generics.where_clause, parameters.iter().map(|_| quote!(#p::never())));

    let (documentation, others): (Vec<_>, Vec<_>) = item
        .attrs
        .iter()
        .partition(|attribute| ["doc", "deprecated", "must_use"].iter().any(|name| attribute.path().is_ident(name)));
    let mut host = item.sig.clone();
    host.ident = Ident::new("host", name.span());
    let (silence, hide) = (silence(), traced_attributes(&[]));
    let summary = format!("The kernel [`{name}`](fn@{name}) as plain Rust.");
    Ok(quote! {
        #(#documentation)*
        #[allow(unreachable_code, nonstandard_style, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        #visibility fn #name #generics(#(#names: impl #traits),*) -> ::falx::Launch<#lifetime, #index> #clause {
            #p::launch(
                #definition,
                #p::Val::function(if false { #p::like(&#name::#traced_name #turbofish(#(#dummies),*)) } else { #p::Val::NONE }),
                [#(<_ as #traits>::bind(#names)),*],
            )
        }

        #[doc = #summary]
        #silence
        #[allow(missing_debug_implementations, missing_copy_implementations)]
        #visibility enum #name {}

        impl #name {
            /// Runs one work-item on the host.
            #[allow(dead_code, clippy::too_many_arguments, clippy::missing_panics_doc)]
            #(#others)*
            #visibility #host #block

            #hide
            #signature #body
        }
    })
}
