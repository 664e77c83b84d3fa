//! Internal to Falx, with no promise of stability: its macros, as functions from tokens to tokens. None of them panics.
//! Input that they do not support becomes a compile error.

extern crate proc_macro;

mod body;
mod bounds;
mod data;
mod element;
mod enumeration;
mod function;
mod grouping;
mod kernel;
mod lambda;
mod library;
mod macro_rules;
mod methods;
mod mirror;
mod names;
mod parameter;
mod source;
mod standard;
mod swizzles;
mod unroll;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Error, Item, Result};

use self::grouping::made_visible;
use self::names::Origin;
use self::unroll::without_unroll;

const FULL_FEATURE_SET: bool = cfg!(feature = "full-feature-set");

/// Refuses `what` unless the `full-feature-set` feature is on.
fn require_full_feature_set(at: &impl ToTokens, what: &str, instead: &str) -> Result<()> {
    if FULL_FEATURE_SET {
        return Ok(());
    }
    refuse(at, format!("{what} needs the `full-feature-set` feature of falx; turn that on, or {instead}"))
}

fn refuse<T>(at: &impl ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, message))
}

/// Keeps the item after an error, so that the editor and the code that uses the item can still resolve it.
fn or_keep(item: TokenStream, expansion: Result<TokenStream>) -> TokenStream {
    let expansion = expansion.unwrap_or_else(|error| [error.into_compile_error(), item.clone()].into_iter().collect());
    without_unroll(item, expansion)
}

pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let item = made_visible(item);
    let expansion = syn::parse2(item.clone()).and_then(|item| match item {
        Item::Fn(function) => Ok(kernel::expand(options, &function)),
        other => refuse(&other, "`#[kernel]` goes on a free function; mark other items `#[device]`"),
    });
    or_keep(item, expansion)
}

pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    let item = made_visible(item);
    let expansion = syn::parse2(item.clone()).and_then(|item| {
        let origin = match options.to_string().as_str() {
            "" => Origin::User,
            "library" => Origin::Library,
            _ => return refuse(&options, "`#[device]` takes no options; `fast_math` goes on the kernel"),
        };
        match item {
            Item::Fn(item) => function::free(&item, origin),
            Item::Impl(item) => methods::implementation(item, origin),
            Item::Trait(item) => methods::definition(item, origin),
            Item::Struct(item) => data::structure(&item, origin).map(|impls| quote!(#item #impls)),
            Item::Enum(item) => enumeration::expand(&item, origin).map(|impls| quote!(#item #impls)),
            Item::Static(item) => data::table(&item),
            Item::Const(item) => refuse(&item.const_token, "kernels can use any `const`; remove `#[device]`"),
            other => refuse(&other, "`#[device]` goes on a `fn`, `impl`, `trait`, `struct`, `enum` or `static`"),
        }
    });
    or_keep(item, expansion)
}

pub fn element(item: TokenStream) -> TokenStream {
    syn::parse2(made_visible(item)).and_then(|item| element::expand(&item)).unwrap_or_else(Error::into_compile_error)
}

pub fn lambda(closure: TokenStream) -> TokenStream {
    let expansion = lambda::lambda(made_visible(closure.clone())).unwrap_or_else(Error::into_compile_error);
    without_unroll(closure, expansion)
}

pub fn closure(closure: TokenStream) -> TokenStream {
    let expansion = lambda::closure(made_visible(closure.clone())).unwrap_or_else(Error::into_compile_error);
    without_unroll(closure, expansion)
}

pub fn library(item: TokenStream) -> TokenStream {
    syn::parse2(item).and_then(library::expand).unwrap_or_else(Error::into_compile_error)
}

pub fn for_swizzles(each: TokenStream) -> TokenStream {
    swizzles::for_each(&each)
}
