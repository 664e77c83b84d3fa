//! Internal to Falx, with no promise of stability: the procedural macros, which `falx` re-exports and documents.
//!
//! Each macro keeps the user's code as plain Rust and writes a *twin* beside it, which builds IR when it runs. All
//! the work is in `expand`, which knows nothing of the compiler, so that tests and fuzzers can call it.

mod expand;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "documented where `falx` exports it")]
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::kernel(options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where `falx` exports it")]
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::device(options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where `falx` exports it")]
#[proc_macro_derive(Element)]
pub fn element(item: TokenStream) -> TokenStream {
    expand::element(item.into()).into()
}

#[expect(missing_docs, reason = "documented where `falx` exports it")]
#[proc_macro]
pub fn lambda(closure: TokenStream) -> TokenStream {
    expand::lambda(closure.into()).into()
}

/// Gives twins to methods that already exist on the host. `impl Name<T> for Type { .. }` becomes a trait and its
/// implementation, with twins alone. In it, `native!(build, args..)` calls the tracer directly.
#[proc_macro_attribute]
pub fn library(_options: TokenStream, item: TokenStream) -> TokenStream {
    expand::library(item.into()).into()
}
