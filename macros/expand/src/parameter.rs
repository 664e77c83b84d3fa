//! What a launch takes for each type of parameter, and the `argument` function of a struct that holds references.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{GenericArgument, Generics, Index, ItemStruct, Lifetime, Member, PathArguments, Result, Type};
use syn::{TypeReference, Visibility};

use super::names::{Private, bare_type, hidden, is_capitalised, private, silence, type_name};
use super::{bounds, refuse};

const PRIMITIVES: [&str; 16] = [
    "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128",
    "usize",
];
/// Types that a kernel is often declared to borrow by mistake. Any other name may be a struct with an elided lifetime.
const NOT_COMPOSITES: [&str; 8] = ["Atomic", "Box", "Buffer", "Item", "NdItem", "String", "Vec", "str"];

pub(super) fn is_item(ty: &Type) -> bool {
    matches!(type_name(ty).as_str(), "Item" | "NdItem")
}

/// Whether a parameter of a kernel with these generics is a closure.
pub(super) fn is_closure(ty: &Type, generics: &Generics) -> bool {
    match bare_type(ty) {
        Type::ImplTrait(opaque) => bounds::is_callable(&opaque.bounds),
        ty => bounds::closures(generics).contains(&type_name(ty)),
    }
}

/// Whether a reference or a lifetime is written anywhere in a type.
fn borrows(ty: &Type) -> bool {
    struct Find(bool);
    impl VisitMut for Find {
        fn visit_lifetime_mut(&mut self, _: &mut Lifetime) {
            self.0 = true;
        }

        fn visit_type_reference_mut(&mut self, _: &mut TypeReference) {
            self.0 = true;
        }
    }
    let mut find = Find(false);
    find.visit_type_mut(&mut ty.clone());
    find.0
}

/// The `T` of `Option<T>`.
fn payload(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = bare_type(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    if let GenericArgument::Type(payload) = list.args.first()? { Some(payload) } else { None }
}

/// How one parameter gets its argument.
pub(super) struct Binding {
    /// The type that the caller passes.
    pub ty: TokenStream,
    /// An expression that erases the type of what was passed.
    pub argument: TokenStream,
}

/// Makes the bindings of one kernel or struct.
pub(super) struct Binder<'a> {
    /// The lifetime for which the buffers are borrowed.
    lifetime: &'a Lifetime,
    /// The generics of a kernel, whose types may elide lifetimes. It is `None` for a struct.
    kernel: Option<&'a Generics>,
    /// The kernel's type parameters that must outlive `lifetime`.
    pub outliving: Vec<&'a Ident>,
}

impl<'a> Binder<'a> {
    pub fn new(lifetime: &'a Lifetime, kernel: Option<&'a Generics>) -> Self {
        Self { lifetime, kernel, outliving: Vec::new() }
    }

    /// Binds `value`, an expression, to a parameter of the type `ty`.
    pub fn bind(&mut self, ty: &Type, value: &TokenStream) -> Result<Binding> {
        if is_item(ty) {
            return refuse(ty, "the work-item must be the kernel's first parameter");
        }
        if self.kernel.is_some_and(|generics| is_closure(ty, generics)) {
            let (p, lifetime) = (private(), self.lifetime);
            return Ok(Binding {
                ty: quote!(::falx::Closure<#lifetime, #ty>),
                argument: quote!(#p::closure_argument(#value)),
            });
        }
        if bounds::mentions(quote!(#ty), &|name| name == "impl" || name == "dyn" || name == "fn") {
            return refuse(
                ty,
                "a kernel takes code only as `impl Fn(..)`, or as a type parameter with an `Fn` bound or a `#[device]` trait",
            );
        }
        if let Type::Reference(reference) = bare_type(ty) {
            return self.reference(reference, value);
        }
        if let Some(binding) = self.container(ty, value)? {
            return Ok(binding);
        }
        let Some(named) = self.named(ty, borrows(ty)) else {
            return Ok(self.single(ty.span(), "ValueArgument", &quote!(#ty), value));
        };
        let p = private();
        let with_packer =
            quote!(#value, { #[allow(unused_imports)] use #p::NoPacker as _; #p::Packer::<#named>::PACK });
        Ok(self.single(ty.span(), "NamedArgument", &named, &with_packer))
    }

    fn reference(&mut self, reference: &TypeReference, value: &TokenStream) -> Result<Binding> {
        let (target, at) = (&*reference.elem, reference.span());
        if let Some(binding) = self.container(target, value)? {
            return Ok(binding);
        }
        let is_atomic = matches!(bare_type(target), Type::Slice(slice) if type_name(&slice.elem) == "Atomic");
        let may_be_composite = |name: &str| {
            borrows(target) || !(PRIMITIVES.contains(&name) || NOT_COMPOSITES.contains(&name) || name == "Option")
        };
        let name = match (bare_type(target), type_name(target).as_str(), reference.mutability.is_some()) {
            (_, _, false) if is_atomic => "AtomicArgument",
            (_, _, true) if is_atomic => return refuse(reference, "atomics are shared; write `&[Atomic<T>]`"),
            (_, "Reducer", true) => "ReducerArgument",
            (_, "Reducer", false) => {
                return refuse(reference, "a reducer changes as it combines; write `&mut Reducer<T, Op>`");
            }
            (Type::Slice(_), _, false) | (_, "Grid", false) => "ReadArgument",
            (Type::Slice(_), _, true) | (_, "Grid", true) => "WriteArgument",
            (Type::Path(_), name, _) if may_be_composite(name) => {
                let target = self.named(target, true).unwrap_or_else(|| quote!(#target));
                return Ok(self.single(at, "CompositeArgument", &target, value));
            }
            _ => {
                return refuse(
                    reference,
                    "a kernel can borrow only a slice, a `Grid`, a `Reducer` or a struct that holds them; pass this by \
                     value, or as a slice",
                );
            }
        };
        Ok(self.single(at, name, &target.to_token_stream(), value))
    }

    /// Binds an option, an array, a slice or a tuple part by part. Returns `None` for any other type, and for one that
    /// holds no reference.
    fn container(&mut self, ty: &Type, value: &TokenStream) -> Result<Option<Binding>> {
        if !borrows(ty) {
            return Ok(None);
        }
        let (p, part) = (private(), hidden("part", Span::call_site()).to_token_stream());
        let sequence = |each: TokenStream| quote!(#p::sequence_argument(#value, |#part| #each));
        let (ty, argument) = match bare_type(ty) {
            Type::Array(array) => {
                let (Binding { ty, argument }, len) = (self.bind(&array.elem, &part)?, &array.len);
                (quote!([#ty; #len]), sequence(argument))
            }
            Type::Slice(slice) => {
                let Binding { ty, argument } = self.bind(&slice.elem, &part)?;
                (quote!(impl ::core::iter::IntoIterator<Item = #ty>), sequence(argument))
            }
            Type::Tuple(tuple) => {
                let members = (0..).map(Index::from).map(|index| quote!(#value.#index));
                let fields = tuple.elems.iter().zip(members).map(|(ty, member)| self.bind(ty, &member));
                let (types, arguments) = unzip(fields.collect::<Result<_>>()?);
                (quote!((#(#types,)*)), quote!(#p::tuple_argument([#(#arguments),*])))
            }
            _ => {
                let Some(payload) = payload(ty) else { return Ok(None) };
                let Binding { ty, argument } = self.bind(payload, &part)?;
                (quote!(::core::option::Option<#ty>), quote!(#p::option_argument(#value.map(|#part| #argument))))
            }
        };
        Ok(Some(Binding { ty, argument }))
    }

    /// Binds any type that implements the trait `name` for `target`, by calling its `bind` with `inputs`.
    fn single(&self, at: Span, name: &str, target: &TokenStream, inputs: &TokenStream) -> Binding {
        let (p, name, lifetime) = (Private(at), Ident::new(name, at), self.lifetime);
        let bound = quote_spanned!(at=> #p::#name<#lifetime, #target>);
        Binding { ty: quote!(impl #bound), argument: quote!(<_ as #bound>::bind(#inputs)) }
    }

    /// A kernel's type as it can be written in a bound, where no lifetime may be elided. `Matrix` may stand for
    /// `Matrix<'_>`, which only rustc knows. So the type becomes the result of a function, where elision is allowed.
    /// Returns `None` for a field of a struct, and for a type that is made only of numbers and type parameters.
    fn named(&mut self, ty: &Type, holds_references: bool) -> Option<TokenStream> {
        struct Rename<'a>(&'a Lifetime);
        impl VisitMut for Rename<'_> {
            fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
                if lifetime.ident != "static" {
                    lifetime.clone_from(self.0);
                }
            }
        }
        let generics = self.kernel?;
        let parameters = || generics.type_params().map(|param| &param.ident);
        let is_unknown = |name: &Ident| {
            !PRIMITIVES.iter().any(|it| name == it) && !parameters().any(|it| it == name) && name != "Option"
        };
        if !borrows(ty) && !bounds::mentions(quote!(#ty), &is_unknown) {
            return None;
        }
        if holds_references {
            self.outliving.extend(parameters().filter(|it| bounds::mentions(quote!(#ty), &|name| name == *it)));
        }
        let (p, lifetime, mut ty) = (private(), self.lifetime, ty.clone());
        Rename(lifetime).visit_type_mut(&mut ty);
        Some(quote!(#p::Elided<fn(&#lifetime ()) -> #ty>))
    }
}

/// The types and the arguments of some bindings.
pub(super) fn unzip(bindings: Vec<Binding>) -> (Vec<TokenStream>, Vec<TokenStream>) {
    bindings.into_iter().map(|it| (it.ty, it.argument)).unzip()
}

/// The visibility of the least visible field, so that `argument` is no way round a struct's privacy.
fn constructor_visibility(item: &ItemStruct) -> TokenStream {
    let mut narrow = item.fields.iter().map(|field| &field.vis).filter(|it| !matches!(it, Visibility::Public(_)));
    let Some(first) = narrow.next().map(ToTokens::to_token_stream) else { return quote!(pub) };
    if narrow.all(|other| other.to_token_stream().to_string() == first.to_string()) {
        first
    } else {
        TokenStream::new()
    }
}

/// The function `argument`, for a struct that has a lifetime and whose fields could all be parameters of a kernel.
pub(super) fn constructor(item: &ItemStruct) -> Option<TokenStream> {
    if !bounds::closures(&item.generics).is_empty() {
        return None;
    }
    let mut binder = Binder::new(&item.generics.lifetimes().next()?.lifetime, None);
    let (mut inputs, mut arguments, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    for (position, (member, field)) in item.fields.members().zip(&item.fields).enumerate() {
        let is_marker = type_name(&field.ty) == "PhantomData";
        let name = match &member {
            _ if is_marker => quote!(::core::marker::PhantomData),
            Member::Named(name) if !is_capitalised(name) => quote!(#name),
            _ => format_ident!("field_{position}").into_token_stream(),
        };
        let Binding { ty, argument } = binder.bind(&field.ty, &name).ok()?;
        inputs.extend((!is_marker).then(|| quote!(#name: #ty)));
        arguments.push(argument);
        texts.push(quote!(#member).to_string().trim_start_matches("r#").to_owned());
    }
    let (p, silence, name, lifetime) = (private(), silence(), &item.ident, binder.lifetime);
    let (visibility, generics) = (constructor_visibility(item), bounds::extended(&item.generics));
    let (parameters, generic_arguments, clause) = generics.split_for_impl();
    Some(quote! {
        #silence
        impl #parameters #name #generic_arguments #clause {
            /// The argument for a kernel that takes this struct, from an argument for each field.
            #visibility fn argument(#(#inputs),*) -> ::falx::Composite<#lifetime, Self> {
                #p::struct_argument(&[#(#texts),*], [#(#arguments),*])
            }
        }
    })
}
