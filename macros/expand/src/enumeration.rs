//! What `#[device]` adds to an enum.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Fields, ItemEnum, Member, Result, Type};

use super::data::{by_field, derived, describe_fields, describe_method, listed, with_cloning};
use super::names::{Origin, private, silence};
use super::{bounds, refuse};

pub(super) fn expand(item: &ItemEnum, origin: Origin) -> Result<TokenStream> {
    let has_fields = item.variants.iter().any(|variant| !matches!(variant.fields, Fields::Unit));
    let is_plain = !has_fields && !item.variants.is_empty() && item.generics.params.is_empty();
    let (body, description) = if is_plain { discriminant(item)? } else { variants(item)? };
    let describe = describe_method(with_cloning(description, &item.attrs, &item.generics, origin));

    let (p, silence, name, generics) = (private(), silence(), &item.ident, bounds::extended(&item.generics));
    let types: Vec<&Type> = item.variants.iter().flat_map(|variant| &variant.fields).map(|field| &field.ty).collect();
    // The tracer orders variants with fields by their position.
    let is_renumbered = item.variants.iter().any(|variant| variant.discriminant.is_some());
    let derived = derived((name, &item.generics, &item.attrs), &types, &[], origin, |mirror| {
        let each = item.variants.iter().map(|variant| by_field(&variant.fields, mirror));
        match is_plain {
            true => Some(quote!(#p::Overload::Builtin)),
            false if is_renumbered && !mirror.to_string().ends_with("PartialEq") => None,
            false => Some(quote!(#p::Overload::Parts(::std::vec![#(#each),*]))),
        }
    });
    let (parameters, arguments, clause) = generics.split_for_impl();
    Ok(quote!(#silence impl #parameters #p::DeviceType for #name #arguments #clause { #body #describe } #derived))
}

/// The packing and the description of an enum that has no fields, and so is held as its discriminant.
fn discriminant(item: &ItemEnum) -> Result<(TokenStream, TokenStream)> {
    let representation = listed(&item.attrs, "repr");
    if representation.iter().any(|it| it.ends_with("128")) {
        return refuse(&item.ident, "the discriminant of an enum in a kernel has at most 64 bits");
    }
    let (p, signed) = (private(), !representation.iter().any(|it| it == "u64" || it == "usize"));
    let variants: Vec<&Ident> = item.variants.iter().map(|variant| &variant.ident).collect();
    let conditions: Vec<TokenStream> = (item.variants.iter())
        .map(|variant| {
            variant.attrs.iter().filter(|it| it.path().is_ident("cfg")).map(ToTokens::to_token_stream).collect()
        })
        .collect();
    let packing = quote! {
        const __PACKED: usize = 8;

        #[inline]
        fn __pack(&self, __falx_out: &mut #p::Packed) {
            #p::DeviceType::__pack(&match self { #(#conditions Self::#variants => Self::#variants as i64,)* }, __falx_out);
        }

        #[inline]
        fn __unpack(__falx_bytes: &mut &[u8]) -> ::core::option::Option<Self> {
            match <i64 as #p::DeviceType>::__unpack(__falx_bytes)? {
                #(#conditions __falx_tag if __falx_tag == Self::#variants as i64 => ::core::option::Option::Some(Self::#variants),)*
                _ => ::core::option::Option::None,
            }
        }
    };
    Ok((packing, quote!(__falx_types.discriminant(::core::any::type_name::<Self>(), #signed))))
}

/// The same for any other enum. It is packed as a tag and then every variant, with zeros for all but one.
fn variants(item: &ItemEnum) -> Result<(TokenStream, TokenStream)> {
    if let Some(condition) = item.variants.iter().flat_map(|it| &it.attrs).find(|it| it.path().is_ident("cfg")) {
        return refuse(condition, "`#[device]` cannot follow `#[cfg]` on this variant; put it on the whole enum");
    }
    if !bounds::closures(&item.generics).is_empty() {
        return refuse(&item.generics, "an enum in a kernel cannot hold a closure; put the closure in a struct");
    }
    let (p, mut described, mut packs, mut unpacks) = (private(), Vec::new(), Vec::new(), Vec::new());
    let sizes = item.variants.iter().map(|variant| {
        let types = variant.fields.iter().map(|field| &field.ty);
        quote!(0 #(+ <#types as #p::DeviceType>::__PACKED)*)
    });
    let sizes: Vec<TokenStream> = sizes.collect();
    for (k, variant) in item.variants.iter().enumerate() {
        let (name, members) = (&variant.ident, variant.fields.members().collect::<Vec<Member>>());
        let (text, fields) = (name.unraw().to_string(), describe_fields(&variant.fields, &item.generics)?);
        let names: Vec<Ident> = (0..members.len()).map(|k| format_ident!("__falx_{k}")).collect();
        described.push(quote!((#text, #fields)));
        packs.push(quote! {
            Self::#name { #(#members: ref #names),* } => {
                __falx_out.variant(&__falx_sizes, #k, |__falx_out| { #(#p::DeviceType::__pack(#names, __falx_out);)* });
            }
        });
        unpacks.push(quote!((#k, mut __falx_bytes) => Self::#name { #(#members: #p::DeviceType::__unpack(&mut __falx_bytes)?),* },));
    }
    let count = sizes.len();
    let packing = quote! {
        const __PACKED: usize = #p::Packed::size_of_enum(&[#(#sizes),*]);

        #[inline]
        fn __pack(&self, __falx_out: &mut #p::Packed) {
            let __falx_sizes: [usize; #count] = [#(#sizes),*];
            match *self { #(#packs)* }
        }

        #[inline]
        fn __unpack(__falx_bytes: &mut &[u8]) -> ::core::option::Option<Self> {
            ::core::option::Option::Some(match #p::Packed::read_variant(&[#(#sizes),*], __falx_bytes)? {
                #(#unpacks)*
                _ => return ::core::option::Option::None,
            })
        }
    };
    Ok((packing, quote!(__falx_types.enumeration(::core::any::type_name::<Self>(), &[#(#described),*]))))
}
