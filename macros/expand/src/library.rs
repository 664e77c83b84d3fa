//! `#[library]`, which writes traced versions of what the host already has.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, Item, ItemImpl, Path, Result, Type, TypeParamBound, WherePredicate, parse_quote};

use super::function::{Enclosing, TracedFn, namesake, no_host, traced_attributes};
use super::methods::methods;
use super::names::{Origin, bare_type, last_name, private, traced_name_of, type_name};
use super::{bounds, data, enumeration, refuse, standard};

pub(super) fn expand(item: Item) -> Result<TokenStream> {
    match item {
        Item::Impl(item) => implementation(&item),
        Item::Struct(item) => data::structure(&item, Origin::Library),
        Item::Enum(item) => enumeration::expand(&item, Origin::Library),
        Item::Fn(item) => {
            let traced = TracedFn::new(&item.sig, Origin::Library)?;
            Ok(namesake(&item, &traced, traced.body(&item.block, &no_host())))
        }
        other => refuse(&other, "`#[library]` goes on an `impl`, a `struct`, an `enum` or a `fn`"),
    }
}

/// Takes every bound but `?Sized` out of `generics`, and returns them.
fn take_bounds(generics: &mut Generics) -> Vec<WherePredicate> {
    let mut all: Vec<WherePredicate> = generics.where_clause.take().into_iter().flat_map(|it| it.predicates).collect();
    for parameter in generics.type_params_mut() {
        let relaxes = |bound: &TypeParamBound| quote!(#bound).to_string().starts_with('?');
        let (kept, taken): (bounds::Bounds, bounds::Bounds) =
            std::mem::take(&mut parameter.bounds).into_iter().partition(relaxes);
        let name = &parameter.ident;
        all.push(parse_quote!(#name: #taken));
        parameter.bounds = kept;
    }
    all
}

/// Expands `impl Name<..> for Type` into a trait of traced versions and its implementation. If the host has a method
/// for only some of those types, or for none, `#[on_host(..)]` on the method names the condition.
fn implementation(item: &ItemImpl) -> Result<TokenStream> {
    let Some((path, _)) = &item.trait_ else {
        return refuse(&item.self_ty, "name the trait that will hold the traced versions");
    };
    let is_mirror = path.segments.first().is_some_and(|first| first.ident == "mirrors");
    if let Some(mirror) = if is_mirror { Some(path.clone()) } else { crate::mirror::mirror(path) } {
        return standard::implement(item, path, &mirror, &methods(item)?, Origin::Library);
    }
    let (p, name, ty, attributes) =
        (private(), format_ident!("{}", last_name(path)), &item.self_ty, traced_attributes(&item.attrs));
    let mut generics = bounds::extended(&item.generics);
    let mut enclosing = Enclosing { needs: Vec::new(), closures: bounds::closures(&item.generics) };
    let (mut applies, mut key) = (generics.where_clause.clone(), TokenStream::new());

    // Where a method is missing, rustc gives the message of the one trait whose bound failed. So an `impl` that
    // any type can reach has the same trait as its only bound, and its real bounds go on its methods.
    let is_blanket = item.generics.type_params().any(|parameter| parameter.ident == type_name(ty));
    if is_blanket || ["OptionMethods", "ResultMethods"].iter().any(|it| name == it) {
        let (bounded, marker) = (generics.clone(), format_ident!("{name}Marker"));
        let others = item.generics.type_params().map(|it| &it.ident).filter(|it| **it != type_name(ty));
        let has = quote!(#p::HasMethods<(#marker, #(#p::Val<#others>),*)>);
        key =
            quote!(#attributes #[derive(Debug)] pub struct #marker; #attributes impl #bounded #has for #ty #applies {});
        enclosing.needs = take_bounds(&mut generics);
        applies = Some(parse_quote!(where #ty: #has));
        if let Some(own) = generics.type_params_mut().find(|it| it.ident == type_name(ty) && it.bounds.is_empty()) {
            own.bounds.push(parse_quote!(?Sized));
            enclosing.needs.push(parse_quote!(#ty: Sized));
        }
    }

    let (mut declarations, mut definitions) = (Vec::new(), Vec::new());
    for method in methods(item)? {
        let mut traced = TracedFn::within(&method.sig, &enclosing, Origin::Library)?;
        if let Some(attribute) = method.attrs.iter().find(|attribute| attribute.path().is_ident("on_host")) {
            let condition = attribute.parse_args::<Path>()?;
            traced.condition = quote!(#p::hiding::#condition);
        }
        let (signature, body) =
            (traced.signature(&traced_name_of(&method.sig.ident)), traced.body(&method.block, &no_host()));
        definitions.push(quote!(#signature { #body }));
        declarations.push(signature);
    }
    let is_unsized = matches!(bare_type(ty), Type::Slice(_))
        || type_name(ty) == "Grid"
        || (is_blanket && quote!(#generics).to_string().contains('?'));
    let (clause, sized) = (&generics.where_clause, (!is_unsized).then(|| quote!(: Sized)));
    Ok(quote! {
        #key

        #attributes
        pub trait #name #generics #sized #clause {
            #(#declarations;)*
        }

        #attributes
        impl #generics #path for #ty #applies {
            #(#definitions)*
        }
    })
}
