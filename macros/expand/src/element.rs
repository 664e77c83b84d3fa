//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Result, Type, WherePredicate, parse_quote};

use super::data::{device_type, listed, member_name};
use super::names::{Private, bare_type, silence};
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
    let padding = if item.generics.params.is_empty() {
        let message = format!(
            "`{name}` has padding, so it cannot be an `Element`; reorder its fields, or add one to fill the gap"
        );
        quote_spanned! {name.span()=>
            const _: () = assert!(::core::mem::size_of::<#name>() == #(::core::mem::size_of::<#types>())+*, #message);
        }
    } else if has("align") || types.iter().any(|ty| innermost(ty) != innermost(types[0])) {
        return refuse(
            &item.generics,
            "a generic `Element` could have padding; give every field one type, or arrays of it, and no `align`",
        );
    } else {
        TokenStream::new()
    };

    let mut generics = item.generics.clone();
    let type_names = item.generics.type_params().map(|param| &param.ident);
    let needs = type_names.map(|ty| -> WherePredicate { parse_quote!(#ty: ::falx::Element) });
    generics.make_where_clause().predicates.extend(needs);
    let fields = data.fields.members().zip(&types).map(|(member, ty)| {
        let (text, p) = (member_name(&member), Private(ty.span()));
        let describe = quote_spanned!(ty.span()=> #p::describe_element::<#ty>);
        quote!((#text, ::core::mem::offset_of!(Self, #member), #describe))
    });
    let description = quote!(__falx_types.element(::core::any::type_name::<Self>(), &[#(#fields),*]));
    let device_type = device_type(name, &generics, &data.fields, description);
    let (parameters, arguments, clause) = generics.split_for_impl();
    Ok(quote! {
        #padding
        #device_type

        #silence
        unsafe impl #parameters ::falx::Element for #name #arguments #clause {}
    })
}

/// The element type of any number of nested arrays, as text.
fn innermost(ty: &Type) -> String {
    match bare_type(ty) {
        Type::Array(array) => innermost(&array.elem),
        ty => ty.to_token_stream().to_string(),
    }
}
