//! An `impl` of a trait of `std`, which also implements that trait's mirror.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{ImplItem, ImplItemFn, ItemImpl, Path, PathArguments, Result, parse_quote};

use super::function::{Enclosing, TracedFn, traced_attributes};
use super::mirror::module_of;
use super::names::{Origin, Private, last_name, private};
use super::{bounds, refuse};

/// Refuses a provided method that kernels would not call in place of the library's version.
fn check_override(name: &str, method: &ImplItemFn) -> Result<()> {
    let (required, optional): (&str, &[&str]) = match name {
        "Iterator" => ("next", &["size_hint", "nth", "count", "last"]),
        "DoubleEndedIterator" => ("next_back", &["nth_back"]),
        "ExactSizeIterator" => ("len", &[]),
        "Clone" => ("clone", &[]),
        _ => return Ok(()),
    };
    let given = &method.sig.ident;
    if given == required || optional.iter().any(|it| given == it) {
        return Ok(());
    }
    refuse(
        given,
        format!("kernels build `{given}` from `{required}`, and cannot call another version; remove this one"),
    )
}

/// Code that compiles only if no plain method of the type comes before a method of the trait, as it would on the host.
fn hiding_checks(item: &ItemImpl, path: &Path) -> TokenStream {
    let (at, name, p) = (path.span(), last_name(path), Private(path.span()));
    let same = quote_spanned!(at=> #p::a_plain_method_must_not_hide_a_device_traits);
    let source = match path.segments.last().map(|last| &last.arguments) {
        Some(PathArguments::AngleBracketed(list)) => list.args.to_token_stream(),
        _ => quote!(Self),
    };
    let own = |names: &[&str]| -> TokenStream {
        let names = names.iter().map(|name| Ident::new(name, at));
        quote_spanned!(at=> #(#same(<Self>::#names, <Self as #path>::#names);)*)
    };
    match name.as_str() {
        "From" => {
            quote_spanned!(at=> #same(<Self>::from, <Self as #path>::from); #same(<#source>::into, <#source as Into<Self>>::into);)
        }
        "TryFrom" => quote_spanned! {at=>
            #same(<Self>::try_from, <Self as #path>::try_from);
            #same(<#source>::try_into, <#source as ::core::convert::TryInto<Self>>::try_into);
        },
        "Ord" => own(&["cmp", "min", "max", "clamp"]),
        "PartialOrd" => own(&["partial_cmp"]),
        "ExactSizeIterator" => own(&["len"]),
        "DoubleEndedIterator" => own(&["next_back", "nth_back", "rev"]),
        "Into" => own(&["into"]),
        "TryInto" => own(&["try_into"]),
        "AsRef" => own(&["as_ref"]),
        "AsMut" => own(&["as_mut"]),
        "IntoIterator" => own(&["into_iter"]),
        "Default" => own(&["default"]),
        "Clone" => own(&["clone"]),
        // The bounds of this `impl` need not hold. They only let it name the methods that not every iterator has.
        "Iterator" => {
            let (mut generics, ty) = (item.generics.clone(), &item.self_ty);
            let assumed = parse_quote!(for<'any> #ty: ::core::iter::Iterator<Item = &'static ::core::option::Option<u8>> + ::core::clone::Clone);
            generics.make_where_clause().predicates.push(assumed);
            let (clause, checks) = (&generics.where_clause, iterator_checks(at, &same));
            quote!(trait Checks { fn check(); } impl #generics Checks for #ty #clause { fn check() { #checks } })
        }
        _ => TokenStream::new(),
    }
}

fn iterator_checks(at: Span, same: &TokenStream) -> TokenStream {
    let item = quote!(&'static Option<u8>);
    let groups = [
        (
            "next nth count last min max step_by enumerate peekable skip take fuse by_ref flatten cycle copied cloned",
            quote!(),
        ),
        ("zip chain", quote!(::<Self>)),
        ("for_each", quote!(::<fn(#item)>)),
        ("map", quote!(::<(), fn(#item)>)),
        ("inspect", quote!(::<fn(&#item)>)),
        ("min_by_key max_by_key", quote!(::<(), fn(&#item)>)),
        ("filter skip_while take_while find", quote!(::<fn(&#item) -> bool>)),
        ("all any position", quote!(::<fn(#item) -> bool>)),
        ("filter_map map_while find_map", quote!(::<(), fn(#item) -> Option<()>>)),
        ("flat_map", quote!(::<#item, fn(#item) -> #item>)),
        ("min_by max_by", quote!(::<fn(&#item, &#item) -> ::core::cmp::Ordering>)),
        ("fold", quote!(::<(), fn((), #item)>)),
        ("reduce", quote!(::<fn(#item, #item) -> #item>)),
        ("scan", quote!(::<(), (), fn(&mut (), #item) -> Option<()>>)),
        ("sum product", quote!(::<::falx::__private::AnyTotal>)),
    ];
    let each =
        groups.iter().flat_map(|(names, generics)| names.split(' ').map(move |name| (Ident::new(name, at), generics)));
    each.map(|(name, generics)| quote_spanned!(at=> #same(<Self>::#name, <Self as Iterator>::#name #generics);))
        .collect()
}

/// Implements `mirror` with the traced versions of the `impl`'s methods.
pub(super) fn implement(
    item: &ItemImpl,
    path: &Path,
    mirror: &Path,
    methods: &[&ImplItemFn],
    origin: Origin,
) -> Result<TokenStream> {
    let (p, name, mut entries, mut checks) = (private(), last_name(path), Vec::new(), TokenStream::new());
    let enclosing = Enclosing { needs: Vec::new(), closures: bounds::closures(&item.generics) };
    // A user's `impl` then costs nothing to build unless a kernel calls it.
    let inline = (origin == Origin::User).then(|| quote!(#[inline]));
    let (mut own_generics, mut separate) = (syn::Generics::default(), TokenStream::new());
    for method in methods {
        let traced = TracedFn::within(&method.sig, &enclosing, origin)?;
        let (text, version) = (method.sig.ident.to_string(), traced.expression(&method.block));
        let entry = quote!((#text, #p::TracedFn::function(#version)));
        if name == "Iterator" && text != "next" {
            let function = format_ident!("__{}", method.sig.ident.unraw());
            separate
                .extend(quote!(#inline fn #function() -> #p::Overload { #p::Overload::Methods(::std::vec![#entry]) }));
        } else {
            entries.push(entry);
        }
        if matches!(name.as_str(), "Sum" | "Product") {
            own_generics = traced.generics;
        }
    }
    if origin == Origin::User {
        methods.iter().try_for_each(|method| check_override(&name, method))?;
        checks = hiding_checks(item, path);
        // This makes sure that the trait is the one in `std`, and not just named like it.
        let (module, standard) = (module_of(&name).map(|it| Ident::new(it, path.span())), mirror.segments.last());
        let generics = bounds::turbofish(&own_generics);
        for name in methods.iter().take(1).map(|method| &method.sig.ident) {
            checks.extend(quote! {
                #p::same(#p::like(&<Self as #path>::#name #generics), #p::like(&<Self as ::core::#module::#standard>::#name #generics));
            });
        }
    }
    let constants =
        item.items.iter().filter(|member| origin == Origin::Library && matches!(member, ImplItem::Const(_)));
    let (generics, ty, attributes) = (bounds::extended(&item.generics), &item.self_ty, traced_attributes(&item.attrs));
    let (clause, own_clause) = (&generics.where_clause, &own_generics.where_clause);
    Ok(quote! {
        #attributes
        impl #generics #mirror for #ty #clause {
            #(#constants)*
            #separate

            #inline
            fn overload #own_generics() -> #p::Overload #own_clause {
                #checks
                #p::Overload::Methods(::std::vec![#(#entries),*])
            }
        }
    })
}
