//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Result, Type, WherePredicate, parse_quote};

use super::data::{device_type, listed, member_name, with_cloning};
use super::names::{Origin, Private, silence};
use super::refuse;

pub(super) fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        return refuse(
            &item.ident,
            "only a struct can be an `Element`, since every bit pattern must be valid; store an integer, and convert it",
        );
    };
    let (silence, name, representation) = (silence(), &item.ident, listed(&item.attrs, "repr"));
    let has = |word: &str| representation.iter().any(|it| it == word);
    if has("packed") || !(has("C") || has("transparent")) {
        return refuse(name, "an `Element` needs a fixed, aligned layout; give it `#[repr(C)]`, without `packed`");
    }
    let types: Vec<&Type> = data.fields.iter().map(|field| &field.ty).collect();
    if types.is_empty() {
        return refuse(name, "an `Element` needs at least one field");
    }

    let mut generics = item.generics.clone();
    let type_names = item.generics.type_params().map(|param| &param.ident);
    let needs = type_names.map(|ty| -> WherePredicate { parse_quote!(#ty: ::falx::Element) });
    generics.make_where_clause().predicates.extend(needs);
    let fields = data.fields.members().zip(&types).map(|(member, ty)| {
        let (text, p) = (member_name(&member), Private(ty.span()));
        let describe = quote_spanned!(ty.span()=> #p::Types::of::<#ty>);
        quote!((#text, ::core::mem::offset_of!(Self, #member), #describe))
    });
    let description = quote!(
        __falx_types.padded_element(::core::any::type_name::<Self>(), ::core::mem::size_of::<Self>(), &[#(#fields),*])
    );
    let description = with_cloning(description, &[parse_quote!(#[derive(Clone)])], &item.generics, Origin::User);
    // This compiles only if every field is an element too.
    let has_bool = types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as ::falx::Element>::__HAS_BOOL));
    let device_type = device_type(name, &generics, &data.fields, description);
    let (parameters, arguments, clause) = generics.split_for_impl();
    Ok(quote! {
        #device_type

        #silence
        unsafe impl #parameters ::falx::Element for #name #arguments #clause {
            const __HAS_BOOL: bool = #(#has_bool)||*;
        }
    })
}
