//! The traced version of one function or method.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Block, FnArg, Generics, ItemFn, Pat, ReceiverKind, Result, ReturnType, Safety, Signature, Type};
use syn::{WherePredicate, parse_quote, parse_quote_spanned};

use super::body::{self, Code, Returns};
use super::names::{Origin, Private, bare_type, free_traced_name, hidden, nested_pairs, private, silence, type_name};
use super::{bounds, refuse};

struct Parameter {
    pattern: Pat,
    ty: Type,
    /// The parameter's name in the traced version's signature.
    name: Ident,
    is_closure: bool,
}

/// What a method takes over from the generics of its `impl` or trait.
#[derive(Default)]
pub(super) struct Enclosing {
    /// The extra predicates.
    pub needs: Vec<WherePredicate>,
    /// The type parameters that stand for closures.
    pub closures: Vec<String>,
}

/// The signature of a traced version.
pub(super) struct TracedFn {
    /// The parameters as written, without their patterns.
    inputs: Vec<TokenStream>,
    parameters: Vec<Parameter>,
    output: Type,
    returns: Returns,
    /// Whether the result has the same type as on the host. Each copy of a closure, and each `impl Trait`, has its own.
    has_host_type: bool,
    pub generics: Generics,
    /// How the method takes `self`, as a type from `falx`'s `hiding` module, or `()`.
    receiver: TokenStream,
    /// The condition under which the host has the method, as a type from that module. `()` means always.
    pub condition: TokenStream,
    origin: Origin,
}

fn check_signature(signature: &Signature) -> Result<()> {
    if let Some(token) = &signature.asyncness {
        return refuse(token, "kernels cannot be `async`; await the `Event` that the submit gives");
    }
    if let Safety::Unsafe(token) = &signature.safety {
        return refuse(token, "kernels are safe code, and every access is checked; remove `unsafe`");
    }
    if let Some(abi) = &signature.abi {
        return refuse(abi, "device functions are inlined, so they have no ABI; remove `extern`");
    }
    if let Some(variadic) = &signature.variadic {
        return refuse(variadic, "kernels have no variadic functions; pass a slice");
    }
    match &signature.output {
        ReturnType::Type(_, ty) if matches!(bare_type(ty), Type::Never(_)) => {
            refuse(ty, "a device function cannot return `!`; write `panic!` where it is called")
        }
        _ => Ok(()),
    }
}

impl TracedFn {
    pub fn new(signature: &Signature, origin: Origin) -> Result<Self> {
        Self::within(signature, &Enclosing::default(), origin)
    }

    pub fn within(signature: &Signature, enclosing: &Enclosing, origin: Origin) -> Result<Self> {
        check_signature(signature)?;
        let closures = [bounds::closures(&signature.generics), enclosing.closures.clone()].concat();
        let (mut inputs, mut parameters) = (Vec::new(), Vec::new());
        for (k, input) in signature.inputs.iter().enumerate() {
            match input {
                FnArg::Receiver(receiver) => {
                    body::check_attributes(&receiver.attrs)?;
                    let (token, mutability) = (receiver.self_token, receiver.mutability);
                    let (ty, mutability): (Type, _) = match &receiver.kind {
                        ReceiverKind::Value => (parse_quote_spanned!(token.span=> Self), mutability),
                        ReceiverKind::Reference(and, lifetime, mutable) => {
                            (parse_quote!(#and #lifetime #mutable Self), None)
                        }
                        ReceiverKind::Typed(_, ty) => ((**ty).clone(), mutability),
                        _ => return refuse(receiver, "kernels lack this kind of receiver; take `self` or a reference"),
                    };
                    let (this, name) = (body::this(token.span), token.into());
                    inputs.push(quote!(#token: #ty));
                    parameters.push(Parameter {
                        pattern: parse_quote!(#mutability #this),
                        ty,
                        name,
                        is_closure: false,
                    });
                }
                FnArg::Typed(typed) => {
                    body::check_attributes(&typed.attrs)?;
                    let (name, mut ty) = (hidden(format_args!("parameter_{k}"), typed.ty.span()), (*typed.ty).clone());
                    let is_closure = bounds::bound_type(&mut ty, &closures);
                    inputs.push(quote!(#name: #ty));
                    parameters.push(Parameter { pattern: (*typed.pat).clone(), ty, name, is_closure });
                }
            }
        }
        let mut generics = bounds::extended(&signature.generics);
        generics.make_where_clause().predicates.extend(enclosing.needs.iter().cloned());
        let mut output: Type = match &signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        };
        let is_opaque = bounds::mentions(output.to_token_stream(), &|name| name == "impl");
        let has_closure = bounds::bound_type(&mut output, &closures);
        let returns = match (bare_type(&output), type_name(&output)) {
            (Type::Tuple(tuple), _) if tuple.elems.is_empty() => Returns::Unit,
            (_, name) if name == "Option" => Returns::Option,
            (Type::ImplTrait(opaque), _) if bounds::is_callable(&opaque.bounds) => Returns::Closure,
            (_, name) if closures.contains(&name) => Returns::Closure,
            _ => Returns::Other,
        };
        let (p, has_host_type) = (private(), !is_opaque && !has_closure);
        let receiver = match signature.receiver().map(|_| bare_type(&parameters[0].ty)) {
            None => quote!(()),
            Some(Type::Reference(to)) if to.mutability.is_some() => quote!(#p::hiding::ByMutableReference<Self>),
            Some(Type::Reference(_)) => quote!(#p::hiding::ByReference<Self>),
            Some(_) => quote!(#p::hiding::ByValue<Self>),
        };
        Ok(Self {
            inputs,
            parameters,
            output,
            returns,
            has_host_type,
            generics,
            receiver,
            condition: quote!(()),
            origin,
        })
    }

    /// `fn name(..) -> TracedFn<..>`, with the original's parameters.
    pub fn signature(&self, name: &Ident) -> TokenStream {
        let (Self { inputs, output, has_host_type, generics, receiver, condition, .. }, p) = (self, private());
        let clause = &generics.where_clause;
        quote!(fn #name #generics(#(#inputs),*) -> #p::TracedFn<#output, impl #p::Body, #receiver, #condition, #has_host_type> #clause)
    }

    /// A call of the function item `host` that never runs, from which rustc infers its remaining generic arguments.
    pub fn call(&self, host: &Ident) -> TokenStream {
        let (names, p) = (self.parameters.iter().map(|parameter| &parameter.name), private());
        quote!(if false { #p::never(); #host(#(#names),*); })
    }

    /// The body for [`signature`](Self::signature). `host` is the type of the original function item.
    pub fn body(&self, block: &Block, host: &TokenStream) -> TokenStream {
        let traced = self.value(block, host, |Parameter { name, .. }, p| quote_spanned!(p.0=> #p::like(&#name)));
        let (p, result, output) = (private(), body::result(), &self.output);
        if !bounds::mentions(output.to_token_stream(), &|name| name == "impl") {
            return quote!({ let #result = #p::Val::<#output>::NONE; #p::TracedFn::declared(#traced) });
        }
        // The `return` gives the result the bounds of its `impl Trait`, from which a closure takes its signature.
        quote!({
            let #result = #p::Val::NONE;
            if false { return #p::TracedFn::returning(#result); }
            #p::TracedFn::declared(#traced)
        })
    }

    /// The body for a trait's method that every `impl` must give. Any body needs the sizes of the parameters.
    pub fn placeholder(&mut self) -> TokenStream {
        if self.parameters.iter().map(|it| &it.ty).chain([&self.output]).any(|ty| type_name(ty) == "Self") {
            self.generics.make_where_clause().predicates.push(parse_quote!(Self: ::core::marker::Sized));
        }
        let p = private();
        quote!(#p::TracedFn::<_, #p::NoBody, _, _, _>::returning(#p::Val::NONE))
    }

    /// The traced version as an expression, where the parameters are not in scope.
    pub fn expression(&self, block: &Block) -> TokenStream {
        let traced =
            self.value(block, &no_host(), |Parameter { ty, .. }, p| quote_spanned!(p.0=> #p::Val::<#ty>::NONE));
        let (p, result, output) = (private(), body::result(), &self.output);
        quote!({ let #result = #p::Val::<#output>::NONE; #traced })
    }

    /// A body that kernels cannot have becomes an error in its place, so that callers see nothing else wrong.
    fn value(&self, block: &Block, host: &TokenStream, typed: fn(&Parameter, Private) -> TokenStream) -> TokenStream {
        let (p, result) = (private(), body::result());
        let bound: Vec<(Pat, Ident)> = (self.parameters.iter().enumerate())
            .map(|(k, parameter)| {
                (parameter.pattern.clone(), hidden(format_args!("argument_{k}"), parameter.ty.span()))
            })
            .collect();
        let Code { tracer, imports, tokens, .. } =
            match body::function(&bound, self.returns, &self.output, block, self.origin) {
                Ok(code) => code,
                Err(error) => {
                    let error = error.into_compile_error();
                    return quote!({ #error });
                }
            };
        let wrap = |parameter: &Parameter, inner: TokenStream| {
            if parameter.is_closure { quote!(#p::Opaque(#inner)) } else { inner }
        };
        let types = self.parameters.iter().map(|it| {
            let (p, typed) = (Private(it.ty.span()), typed(it, Private(it.ty.span())));
            if it.is_closure { wrap(it, typed) } else { quote_spanned!(p.0=> #p::device_type(#typed)) }
        });
        let names = self.parameters.iter().zip(&bound).map(|(it, (_, name))| wrap(it, name.to_token_stream()));
        let (types, names, is_library) = (nested_pairs(types), nested_pairs(names), self.origin == Origin::Library);
        quote!({
            #imports
            #p::traced_fn::<#is_library, _, _, _, _>(#host, #result, #types, |#tracer, #result, #names| { #tokens })
        })
    }
}

/// A stand-in for the function item of a method. The tracer compares function items only for free functions.
pub(super) fn no_host() -> TokenStream {
    let p = private();
    quote!(#p::Val::<()>::NONE)
}

/// The attributes of a traced version: the original's `cfg`s, hidden from the docs, and with no lints.
pub(super) fn traced_attributes(original: &[Attribute]) -> TokenStream {
    let (conditions, silence) = (original.iter().filter(|attribute| attribute.path().is_ident("cfg")), silence());
    quote!(#(#conditions)* #[doc(hidden)] #silence)
}

/// `#[device] fn`.
pub(super) fn free(item: &ItemFn, origin: Origin) -> Result<TokenStream> {
    if let Some(receiver) = item.sig.receiver() {
        return refuse(receiver, "`#[device]` goes on the whole `impl` block, not on one method");
    }
    let traced = TracedFn::new(&item.sig, origin)?;
    let (p, name, host) = (private(), &item.sig.ident, hidden("host", Span::call_site()));
    let (generics, call) = (bounds::turbofish(&item.sig.generics), traced.call(&host));
    let body = traced.body(&item.block, &quote!(#p::like(&#host)));
    let namesake = namesake(item, &traced, quote!(let #host = #name #generics; #call #body));
    Ok(quote!(#item #namesake))
}

/// The type that shares a free function's name, and holds its traced version.
pub(super) fn namesake(item: &ItemFn, traced: &TracedFn, body: TokenStream) -> TokenStream {
    let (name, visibility, attributes) = (&item.sig.ident, &item.vis, traced_attributes(&[]));
    let signature = traced.signature(&free_traced_name(Span::call_site()));
    quote! {
        #attributes
        #visibility enum #name {}

        #attributes
        impl #name {
            #visibility #signature { #body }
        }
    }
}
