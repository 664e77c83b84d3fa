//! `#[device]` on an `impl` or a trait.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, ImplItem, ImplItemFn, ItemImpl, ItemTrait, Path, PathArguments, ReceiverKind, Result};
use syn::{Signature, TraitItem, Type, Visibility, parse_quote};

use super::function::{TracedFn, no_host, traced_attributes};
use super::names::{Origin, Private, bare_type, hidden, last_name, private, silence, traced_name_of, type_name};
use super::{bounds, refuse};

fn methods(item: &ItemImpl) -> Result<Vec<&ImplItemFn>> {
    let mut methods = Vec::new();
    for member in &item.items {
        match member {
            ImplItem::Fn(method) => methods.push(method),
            ImplItem::Const(_) | ImplItem::Type(_) => {}
            other => {
                return refuse(other, "`#[device]` cannot see into a macro; put `#[device] impl` inside the macro");
            }
        }
    }
    Ok(methods)
}

fn is_generic(signature: &Signature) -> bool {
    signature.generics.params.iter().any(|param| !matches!(param, GenericParam::Lifetime(_)))
        || bounds::mentions(signature.inputs.to_token_stream(), &|name| name == "impl")
}

/// Refuses a method that a method in `std`'s prelude would hide on the host, but not in a kernel. rustc tries `self`,
/// then `&self`, then `&mut self`.
fn check_name(signature: &Signature) -> Result<()> {
    const BY_VALUE: [&str; 5] = ["min", "max", "clamp", "into", "try_into"];
    const BY_REFERENCE: [&str; 8] = ["eq", "ne", "lt", "le", "gt", "ge", "cmp", "partial_cmp"];
    let name = &signature.ident;
    let is_one_of = |names: &[&str]| names.iter().any(|taken| name == taken);
    let is_hidden = signature.receiver().is_some_and(|receiver| match receiver.kind {
        ReceiverKind::Value => false,
        ReceiverKind::Reference(_, _, None) => is_one_of(&BY_VALUE),
        _ => is_one_of(&BY_VALUE) || is_one_of(&BY_REFERENCE),
    });
    if is_hidden {
        return refuse(
            name,
            format!(
                "a trait of `std` has a method `{name}` that would be called in place of this one; take `self` by value, or rename it"
            ),
        );
    }
    Ok(())
}

pub(super) fn implementation(mut item: ItemImpl, origin: Origin) -> Result<TokenStream> {
    let needs = bounds::needs(&item.generics);
    let implemented = item.trait_.as_ref().map(|(path, _)| path.clone());
    if let Some(path) = &implemented {
        if let Some(mirror) = bounds::mirror(path) {
            return operator(&item, path, &mirror, origin).map(|versions| quote!(#item #versions));
        }
        if origin == Origin::User {
            check_trait(&item, path)?;
        }
    }

    let (p, mut versions) = (private(), Vec::<ImplItem>::new());
    for method in methods(&item)? {
        check_name(&method.sig)?;
        let traced = TracedFn::new(&method.sig, if implemented.is_some() { &[] } else { &needs }, origin)?;
        let (name, visibility, attributes) = (&method.sig.ident, &method.vis, traced_attributes(&method.attrs));
        // Generic methods are checked here. The macro that the trait exports checks the others.
        let check = implemented.as_ref().filter(|_| is_generic(&method.sig)).map(|path| {
            let (host, generics, p) =
                (hidden("host", name.span()), bounds::turbofish(&method.sig.generics), Private(name.span()));
            let call = traced.call(&host);
            quote_spanned! {name.span()=>
                let #host = <Self as #path>::#name #generics;
                #p::a_plain_method_must_not_hide_a_device_traits(<Self>::#name #generics, #host);
                #call
            }
        });
        let (signature, body) = (traced.signature(&traced_name_of(name)), traced.body(&method.block, &no_host())?);
        versions.push(ImplItem::Verbatim(quote!(#attributes #visibility #signature { #check #body })));
    }
    if let Some(path) = &implemented {
        let (mut checks, attributes) = (path.clone(), traced_attributes(&[]));
        checks.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
        let check = quote_spanned!(path.span()=> #checks!(#p::a_plain_method_must_not_hide_a_device_traits, #path););
        if origin == Origin::User {
            versions.push(ImplItem::Verbatim(quote!(#attributes fn device_checks() { #check })));
        }
        item.generics.make_where_clause().predicates.extend(needs);
    }
    item.items.extend(versions);
    Ok(item.into_token_stream())
}

fn check_trait(item: &ItemImpl, path: &Path) -> Result<()> {
    let instead = match last_name(path).as_str() {
        "Index" | "IndexMut" | "Deref" | "DerefMut" => "write a method that returns the reference",
        "Iterator" | "IntoIterator" => "write a `next` method, and call it in a `while let` loop",
        "From" | "Into" | "TryFrom" | "Default" | "Clone" => "write an associated function or a `const`",
        "Eq" | "Ord" => "mark `impl PartialEq` and `impl PartialOrd`, which the operators call",
        "Drop" | "Debug" | "Display" | "Copy" => "remove `#[device]`",
        _ => "",
    };
    if !instead.is_empty() {
        return refuse(path, format!("of the traits in `std`, kernels can call only the operators; {instead}"));
    }
    let ty = bare_type(&item.self_ty);
    if let Type::Reference(_) = ty {
        return refuse(
            &item.self_ty,
            "a device trait cannot be implemented for a reference, since a plain method could hide it unseen; \
             implement it for the type itself, with `&self`",
        );
    }
    if item.generics.type_params().any(|param| param.ident == type_name(ty)) {
        return refuse(
            &item.self_ty,
            "a device trait cannot have a blanket `impl`, since a plain method could hide it unseen; implement it for \
             each type, or write a generic function",
        );
    }
    Ok(())
}

fn operator(item: &ItemImpl, path: &Path, mirror: &Path, origin: Origin) -> Result<TokenStream> {
    let (p, mut entries, mut checks) = (private(), Vec::new(), Vec::new());
    // The checks make sure that the trait is the one in `std`, and not just named like it.
    let operator = mirror.segments.last();
    let module = if last_name(path).starts_with("Partial") { quote!(cmp) } else { quote!(ops) };
    for method in methods(item)? {
        let (name, traced) = (&method.sig.ident, TracedFn::new(&method.sig, &[], origin)?.expression(&method.block)?);
        let text = name.to_string();
        entries.push(quote!((#text, #p::TracedFn::function(#traced))));
        checks.push(quote!(#p::same(#p::like(&<Self as #path>::#name), #p::like(&<Self as ::core::#module::#operator>::#name));));
    }
    let (generics, ty, attributes) = (bounds::extended(&item.generics), &item.self_ty, traced_attributes(&[]));
    let clause = &generics.where_clause;
    Ok(quote! {
        #attributes
        impl #generics #mirror for #ty #clause {
            fn overload() -> #p::Overload {
                #(#checks)*
                #p::Overload::Methods(::std::vec![#(#entries),*])
            }
        }
    })
}

pub(super) fn definition(mut item: ItemTrait, origin: Origin) -> Result<TokenStream> {
    let needs = bounds::needs(&item.generics);
    let (mut versions, mut plain) = (Vec::<TraitItem>::new(), Vec::new());
    for member in &mut item.items {
        match member {
            TraitItem::Fn(method) => {
                check_name(&method.sig)?;
                let traced = TracedFn::new(&method.sig, &needs, origin)?;
                let (signature, attributes) =
                    (traced.signature(&traced_name_of(&method.sig.ident)), traced_attributes(&method.attrs));
                let body = match &method.default {
                    Some(block) => traced.body(block, &no_host()).map(|body| quote!({ #body }))?,
                    None => quote!(;),
                };
                versions.push(TraitItem::Verbatim(quote!(#attributes #signature #body)));
                if !is_generic(&method.sig) && !method.attrs.iter().any(|it| it.path().is_ident("cfg")) {
                    plain.push(method.sig.ident.clone());
                }
            }
            TraitItem::Type(associated) => {
                associated.colon_token.get_or_insert_default();
                associated.bounds.extend(bounds::for_value(&associated.bounds));
            }
            TraitItem::Const(_) => {}
            other => {
                return refuse(other, "`#[device]` cannot see into a macro; put `#[device] trait` inside the macro");
            }
        }
    }
    let attributes = traced_attributes(&[]);
    item.items.extend(versions);
    item.items.push(TraitItem::Verbatim(quote!(#attributes fn device_checks() {})));
    item.colon_token.get_or_insert_default();
    item.supertraits.extend(bounds::for_value(&item.supertraits));

    // A macro with the trait's name lets each `impl` check that `Type::method` is the trait's method, and not a plain
    // one that the host would call instead. That includes the methods that the `impl` leaves to their defaults.
    let mut hasher = DefaultHasher::new();
    format!("{} {:?}", item.to_token_stream(), Span::call_site()).hash(&mut hasher);
    let (name, checks, silence) = (&item.ident, format_ident!("__falx_checks_{:x}", hasher.finish()), silence());
    let (export, visibility): (_, Visibility) = match &item.vis {
        Visibility::Public(_) => (quote!(#[macro_export]), item.vis.clone()),
        _ => (quote!(), parse_quote!(pub(crate))),
    };
    Ok(quote! {
        #item

        #[doc(hidden)]
        #silence
        #export
        macro_rules! #checks {
            ($same:path, $implemented:path) => { #($same(<Self>::#plain, <Self as $implemented>::#plain);)* };
        }

        #[doc(hidden)]
        #silence
        #visibility use #checks as #name;
    })
}

/// Expands `#[library] impl Name<..> for Type`. If the host has a method for only some of those types, or for none,
/// `#[on_host(..)]` on the method names the condition.
pub(super) fn library(item: &ItemImpl) -> Result<TokenStream> {
    let Some((path, _)) = &item.trait_ else {
        return refuse(&item.self_ty, "name the trait that will hold the traced versions");
    };
    if let Some(mirror) = bounds::mirror(path) {
        return operator(item, path, &mirror, Origin::Library);
    }
    let (mut declarations, mut definitions) = (Vec::new(), Vec::new());
    for method in methods(item)? {
        let mut traced = TracedFn::new(&method.sig, &[], Origin::Library)?;
        if let Some(attribute) = method.attrs.iter().find(|attribute| attribute.path().is_ident("on_host")) {
            let (p, condition) = (private(), attribute.parse_args::<Path>()?);
            traced.condition = quote!(#p::hiding::#condition);
        }
        let (signature, body) =
            (traced.signature(&traced_name_of(&method.sig.ident)), traced.body(&method.block, &no_host())?);
        definitions.push(quote!(#signature { #body }));
        declarations.push(signature);
    }
    let (generics, ty, attributes) = (bounds::extended(&item.generics), &item.self_ty, traced_attributes(&item.attrs));
    let is_sized = !matches!(bare_type(ty), Type::Slice(_)) && type_name(ty) != "Grid";
    let (name, clause, sized) =
        (format_ident!("{}", last_name(path)), &generics.where_clause, is_sized.then(|| quote!(: Sized)));
    Ok(quote! {
        #attributes
        pub trait #name #generics #sized #clause {
            #(#declarations;)*
        }

        #attributes
        impl #generics #path for #ty #clause {
            #(#definitions)*
        }
    })
}
