//! Structs, enums and statics.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Fields, Generics, Ident, ItemEnum, ItemStatic, ItemStruct, Member, Meta};
use syn::{Result, StaticMutability, Token, Type, WherePredicate, parse_quote};

use super::names::{Private, last_name, private, silence};
use super::{bounds, refuse, require_full_feature_set};

/// The words in every `#[name(..)]`.
pub(super) fn listed(attributes: &[Attribute], name: &str) -> Vec<String> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    let words = lists.filter_map(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok());
    words.flatten().map(|word| last_name(word.path())).collect()
}

pub(super) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// Implements `DeviceType` for a struct. `description` is the body of `__describe`.
pub(super) fn device_type(name: &Ident, generics: &Generics, fields: &Fields, description: TokenStream) -> TokenStream {
    let (p, silence, members) = (private(), silence(), fields.members().collect::<Vec<Member>>());
    let types = fields.iter().map(|field| &field.ty);
    let (parameters, arguments, clause) = generics.split_for_impl();
    quote! {
        #silence
        impl #parameters #p::DeviceType for #name #arguments #clause {
            const __PACKED: usize = 0 #(+ <#types as #p::DeviceType>::__PACKED)*;

            fn __describe(__falx_types: &mut #p::Types) -> #p::Ty {
                const { assert!(!::core::mem::needs_drop::<Self>(), "kernels never run `Drop`, so their types cannot have it") };
                #description
            }

            fn __pack(&self, __falx_out: &mut #p::Packed) {
                #(#p::DeviceType::__pack(&self.#members, __falx_out);)*
            }

            fn __unpack(__falx_bytes: &mut &[u8]) -> ::core::option::Option<Self> {
                ::core::option::Option::Some(Self { #(#members: #p::DeviceType::__unpack(__falx_bytes)?),* })
            }
        }
    }
}

fn describe(ty: &Type) -> TokenStream {
    let p = Private(ty.span());
    quote_spanned!(ty.span()=> #p::Types::of::<#ty>)
}

/// Calls `each` with the mirror trait of each comparison that `attributes` derive, and joins the results.
fn derived(attributes: &[Attribute], each: impl Fn(TokenStream) -> TokenStream) -> TokenStream {
    let (p, derives) = (private(), listed(attributes, "derive"));
    let traits = [("PartialEq", quote!(#p::operators::PartialEq)), ("PartialOrd", quote!(#p::operators::PartialOrd))];
    traits.into_iter().filter(|(name, _)| derives.iter().any(|it| it == name)).map(|(_, path)| each(path)).collect()
}

/// `#[device] struct`.
pub(super) fn structure(item: &ItemStruct) -> Result<TokenStream> {
    if let Some(condition) = item.fields.iter().flat_map(|field| &field.attrs).find(|it| it.path().is_ident("cfg")) {
        return refuse(condition, "`#[device]` cannot follow `#[cfg]` on a field; put it on the whole struct");
    }
    let (p, silence, name, generics) = (private(), silence(), &item.ident, bounds::extended(&item.generics));
    let (names, describes) =
        (item.fields.members().map(|it| member_name(&it)), item.fields.iter().map(|it| describe(&it.ty)));
    let description = quote!(__falx_types.structure(::core::any::type_name::<Self>(), &[#((#names, #describes)),*]));
    let is_element = listed(&item.attrs, "derive").iter().any(|derive| derive == "Element");
    let device_type = (!is_element).then(|| device_type(name, &generics, &item.fields, description));

    let comparisons = derived(&item.attrs, |mirror| {
        let types: Vec<&Type> = item.fields.iter().map(|field| &field.ty).collect();
        let (mut generics, standard) = (generics.clone(), mirror.clone().into_iter().last());
        // Without `for<'any>`, a bound that does not hold would be an error. With it, the `impl` just does not apply.
        let needs = types.iter().map(|ty| -> WherePredicate { parse_quote!(for<'any> #ty: #mirror) });
        generics.make_where_clause().predicates.extend(needs.chain([parse_quote!(Self: ::core::cmp::#standard)]));
        let (parameters, arguments, clause) = generics.split_for_impl();
        quote! {
            #silence
            impl #parameters #mirror for #name #arguments #clause {
                fn overload() -> #p::Overload {
                    #p::Overload::Parts(::std::vec![#(<#types as #mirror>::overload()),*])
                }
            }
        }
    });
    let constructor = super::parameter::constructor(item);
    Ok(quote!(#item #device_type #comparisons #constructor))
}

/// `#[device] enum`.
pub(super) fn enumeration(item: &ItemEnum) -> Result<TokenStream> {
    if let Some(variant) = item.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        return refuse(
            &variant.fields,
            "enums in kernels have no fields; use `Option`, or a struct that holds a field-less enum and the data",
        );
    }
    let representation = listed(&item.attrs, "repr");
    if item.variants.is_empty()
        || !item.generics.params.is_empty()
        || representation.iter().any(|it| it.ends_with("128"))
    {
        return refuse(&item.ident, "an enum in a kernel has at least one variant, no generics and at most 64 bits");
    }
    let signed = !representation.iter().any(|it| it == "u64" || it == "usize");
    let (p, silence, name) = (private(), silence(), &item.ident);
    let variants: Vec<&Ident> = item.variants.iter().map(|variant| &variant.ident).collect();
    let conditions: Vec<TokenStream> = (item.variants.iter())
        .map(|variant| {
            variant.attrs.iter().filter(|it| it.path().is_ident("cfg")).map(ToTokens::to_token_stream).collect()
        })
        .collect();
    let comparisons = derived(&item.attrs, |mirror| quote!(impl #mirror for #name {}));
    Ok(quote! {
        #item

        #silence
        impl #p::DeviceType for #name {
            const __PACKED: usize = 8;

            fn __describe(__falx_types: &mut #p::Types) -> #p::Ty {
                __falx_types.enumeration(::core::any::type_name::<Self>(), #signed)
            }

            fn __pack(&self, __falx_out: &mut #p::Packed) {
                #p::DeviceType::__pack(&match self { #(#conditions Self::#variants => Self::#variants as i64,)* }, __falx_out);
            }

            fn __unpack(__falx_bytes: &mut &[u8]) -> ::core::option::Option<Self> {
                match <i64 as #p::DeviceType>::__unpack(__falx_bytes)? {
                    #(#conditions __falx_tag if __falx_tag == Self::#variants as i64 => ::core::option::Option::Some(Self::#variants),)*
                    _ => ::core::option::Option::None,
                }
            }
        }

        #comparisons
    })
}

/// `#[device] static`.
pub(super) fn table(item: &ItemStatic) -> Result<TokenStream> {
    require_full_feature_set(&item.static_token, "`#[device] static`", "use a `const`")?;
    if let StaticMutability::Mut(token) = &item.mutability {
        return refuse(token, "statics in kernels cannot change; pass a buffer, as `&mut [T]` or `&[Atomic<T>]`");
    }
    let (p, describe) = (private(), describe(&item.ty));
    Ok(quote!(#item const _: #p::Describe = #describe;))
}
