//! Internal to Falx, with no promise of stability: the procedural macros, which `falx` re-exports and documents.
//!
//! Each macro keeps the user's code as plain Rust, and writes beside it a *traced version*, which builds IR when it
//! runs. The work is in `falx-macros-expand`, an ordinary library, so that a fuzzer can call it.

use falx_macros_expand as expand;
use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::kernel(options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::device(options.into(), item.into()).into()
}

#[proc_macro_derive(Element)]
pub fn element(item: TokenStream) -> TokenStream {
    expand::element(item.into()).into()
}

#[proc_macro]
pub fn lambda(closure: TokenStream) -> TokenStream {
    expand::lambda(closure.into()).into()
}

#[proc_macro]
pub fn closure(closure: TokenStream) -> TokenStream {
    expand::closure(closure.into()).into()
}

/// Adds traced versions of methods that already exist on the host. `impl Name<T> for Type { .. }` becomes a trait of
/// those and its implementation. On a function, a struct or an enum it adds what `#[device]` would, and drops the item.
#[proc_macro_attribute]
pub fn library(_options: TokenStream, item: TokenStream) -> TokenStream {
    expand::library(item.into()).into()
}

/// Passes the names of all swizzles to the macro that it is given.
#[proc_macro]
pub fn for_swizzles(each: TokenStream) -> TokenStream {
    expand::for_swizzles(each.into()).into()
}
