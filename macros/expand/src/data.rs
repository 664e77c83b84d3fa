//! Structs and statics, and the derives that structs and enums share.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Fields, Generics, Ident, ItemStatic, ItemStruct, Member, Meta};
use syn::{Result, StaticMutability, Token, Type, Visibility, WherePredicate, parse_quote};

use super::names::{Origin, Private, last_name, private, silence, type_name};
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

/// The head of `DeviceType::__describe`, which ends with the user's own `Deref` and `Clone`, if the type has them.
pub(super) fn describe_method(description: TokenStream) -> TokenStream {
    let p = private();
    quote! {
        #[inline]
        fn __describe(__falx_types: &mut #p::Types) -> #p::Ty {
            use #p::NotImplemented as _;
            const { assert!(!#p::Probe::<Self>::HAS_DROP, "kernels never run `Drop`, so their types cannot have it") };
            let __falx_ty = #description;
            __falx_types.with_methods(__falx_ty, [#p::Probe::<Self>::deref(), #p::Probe::<Self>::deref_mut(), #p::Probe::<Self>::own_clone()])
        }
    }
}

/// Implements `DeviceType` for a struct. `description` is an expression for its `Ty`.
pub(super) fn device_type(name: &Ident, generics: &Generics, fields: &Fields, description: TokenStream) -> TokenStream {
    let (p, silence, members) = (private(), silence(), fields.members().collect::<Vec<Member>>());
    let (types, describe) = (fields.iter().map(|field| &field.ty), describe_method(with_privacy(description, fields)));
    let (parameters, arguments, clause) = generics.split_for_impl();
    // A closure cannot pass between the host and a kernel.
    let packing = if bounds::closures(generics).is_empty() {
        quote! {
            const __PACKED: usize = 0 #(+ <#types as #p::DeviceType>::__PACKED)*;

            #[inline]
            fn __pack(&self, __falx_out: &mut #p::Packed) {
                #(#p::DeviceType::__pack(&self.#members, __falx_out);)*
            }

            #[inline]
            fn __unpack(__falx_bytes: &mut &[u8]) -> ::core::option::Option<Self> {
                ::core::option::Option::Some(Self { #(#members: #p::DeviceType::__unpack(__falx_bytes)?),* })
            }
        }
    } else {
        quote!(const __PACKED: usize = 0; fn __pack(&self, _: &mut #p::Packed) {})
    };
    quote!(#silence impl #parameters #p::DeviceType for #name #arguments #clause { #packing #describe })
}

/// Adds to the expression for a struct's `Ty` where each field that is not public can be seen.
fn with_privacy(description: TokenStream, fields: &Fields) -> TokenStream {
    let restricted = fields.members().zip(fields).filter_map(|(member, field)| {
        let (name, path): (String, Vec<String>) = match &field.vis {
            Visibility::Public(_) => return None,
            Visibility::Restricted(to) => {
                (member_name(&member), to.path.segments.iter().map(|it| it.ident.to_string()).collect())
            }
            Visibility::Inherited => (member_name(&member), Vec::new()),
        };
        Some(quote!((#name, &[#(#path),*])))
    });
    quote!({ let __falx_ty = #description; __falx_types.with_privacy(__falx_ty, ::core::module_path!(), &[#(#restricted),*]) })
}

fn describe(ty: &Type, closures: &[String]) -> TokenStream {
    let p = Private(ty.span());
    if closures.contains(&type_name(ty)) {
        return quote_spanned!(ty.span()=> #p::Types::closure::<#ty>);
    }
    quote_spanned!(ty.span()=> #p::Types::of::<#ty>)
}

/// A `&[(&str, Describe)]`.
pub(super) fn describe_fields(fields: &Fields, generics: &Generics) -> Result<TokenStream> {
    if let Some(condition) = fields.iter().flat_map(|field| &field.attrs).find(|it| it.path().is_ident("cfg")) {
        return refuse(condition, "`#[device]` cannot follow `#[cfg]` on a field; put it on the whole type");
    }
    let closures = bounds::closures(generics);
    let (names, describes) =
        (fields.members().map(|it| member_name(&it)), fields.iter().map(|it| describe(&it.ty, &closures)));
    Ok(quote!(&[#((#names, #describes)),*]))
}

/// Adds to the expression for a type's `Ty` whether `clone` can go field by field.
pub(super) fn with_cloning(
    description: TokenStream,
    attributes: &[Attribute],
    generics: &Generics,
    origin: Origin,
) -> TokenStream {
    let (p, is_derived) = (private(), listed(attributes, "derive").iter().any(|derive| derive == "Clone"));
    let is_traceable = match (origin, is_derived) {
        (Origin::Library, _) => return description,
        (_, true) if generics.type_params().next().is_none() => {
            quote!(#p::is_same_item(<Self>::clone, <Self as ::core::clone::Clone>::clone))
        }
        (_, true) => return description,
        (_, false) => quote!(#p::Probe::<Self>::is_copy()),
    };
    quote!({ let __falx_ty = #description; __falx_types.cloned_by_field(__falx_ty, #is_traceable) })
}

/// Implements the mirror of each trait that `attributes` derive. `parts` makes the `Overload` of a comparison. The types are
/// those of the fields that the comparisons and `Default` look at.
pub(super) fn derived(
    (name, generics, attributes): (&Ident, &Generics, &[Attribute]),
    compared: &[&Type],
    defaulted: &[&Type],
    origin: Origin,
    parts: impl Fn(&TokenStream) -> Option<TokenStream>,
) -> TokenStream {
    const TRAITS: [(&str, &str, &str, &[&str]); 4] = [
        ("PartialEq", "cmp", "", &[]),
        ("PartialOrd", "cmp", "PartialEq", &["partial_cmp"]),
        ("Ord", "cmp", "PartialOrd", &["cmp", "min", "max", "clamp"]),
        ("Default", "default", "", &["default"]),
    ];
    let (p, silence, derives, mut all) = (private(), silence(), listed(attributes, "derive"), TokenStream::new());
    for (derive, module, inherited, methods) in
        TRAITS.into_iter().filter(|it| derives.iter().any(|derive| derive == it.0))
    {
        let [derive, module] = [derive, module].map(|name| Ident::new(name, Span::call_site()));
        let (mirror, standard) = (quote!(#p::mirrors::#derive), quote!(::core::#module::#derive));
        let Some(overload) = (if derive == "Default" { Some(quote!(#p::Overload::Builtin)) } else { parts(&mirror) })
        else {
            continue;
        };
        // Without `for<'any>`, a bound that does not hold would be an error. With it, the `impl` just does not apply.
        let mut generics = bounds::extended(generics);
        let (needs, asked) =
            (&mut generics.make_where_clause().predicates, if derive == "Default" { defaulted } else { compared });
        needs.extend(asked.iter().map(|ty| -> WherePredicate { parse_quote!(for<'any> #ty: #mirror) }));
        needs.push(parse_quote!(Self: #standard));
        if !inherited.is_empty() {
            let inherited = Ident::new(inherited, Span::call_site());
            needs.push(parse_quote!(for<'any> Self: #p::mirrors::#inherited));
        }
        let names = methods.iter().map(|name| Ident::new(name, Span::call_site()));
        let hidden = (origin == Origin::User && !methods.is_empty()).then(|| {
            let tests = names.map(|name| match name == "partial_cmp" {
                true => quote!(!#p::is_same_comparison::<Self, _, _, _>(<Self>::#name, <Self as #standard>::#name)),
                false => quote!(!#p::is_same_item(<Self>::#name, <Self as #standard>::#name)),
            });
            quote!(#[inline] fn is_hidden(method: &str) -> bool { #((method == #methods && #tests))||* })
        });
        let (parameters, arguments, clause) = generics.split_for_impl();
        all.extend(quote! {
            #silence
            impl #parameters #mirror for #name #arguments #clause {
                #[inline]
                fn overload() -> #p::Overload { #overload }
                #hidden
            }
        });
    }
    all
}

/// The `Overload` that compares these fields one after another.
pub(super) fn by_field(fields: &Fields, mirror: &TokenStream) -> TokenStream {
    let (p, types) = (private(), fields.iter().map(|field| &field.ty));
    quote!(#p::Overload::Parts(::std::vec![#(<#types as #mirror>::overload()),*]))
}

/// What `#[device]` adds to a struct.
pub(super) fn structure(item: &ItemStruct, origin: Origin) -> Result<TokenStream> {
    let (name, fields) = (&item.ident, describe_fields(&item.fields, &item.generics)?);
    let description = quote!(__falx_types.structure(::core::any::type_name::<Self>(), #fields));
    let description = with_cloning(description, &item.attrs, &item.generics, origin);
    let is_element = listed(&item.attrs, "derive").iter().any(|derive| derive == "Element");
    let device_type =
        (!is_element).then(|| device_type(name, &bounds::extended(&item.generics), &item.fields, description));
    let types: Vec<&Type> = item.fields.iter().map(|field| &field.ty).collect();
    let derived = derived((name, &item.generics, &item.attrs), &types, &types, origin, |mirror| {
        Some(by_field(&item.fields, mirror))
    });
    let constructor = super::parameter::constructor(item);
    Ok(quote!(#device_type #derived #constructor))
}

/// `#[device] static`.
pub(super) fn table(item: &ItemStatic) -> Result<TokenStream> {
    require_full_feature_set(&item.static_token, "`#[device] static`", "use a `const`")?;
    if let StaticMutability::Mut(token) = &item.mutability {
        return refuse(token, "statics in kernels cannot change; pass a buffer, as `&mut [T]` or `&[Atomic<T>]`");
    }
    let (p, describe) = (private(), describe(&item.ty, &[]));
    Ok(quote!(#item const _: #p::Describe = #describe;))
}
