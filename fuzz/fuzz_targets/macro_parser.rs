//! The macros never panic, and what they make of Rust is Rust:
//! `cargo fuzz run --sanitizer none macro_parser fuzz/corpus/macro_parser fuzz/seeds/macro_parser -- -max_len=1500`.
#![no_main]

use falx_macros_expand as expand;
use proc_macro2::TokenStream;
use syn::parse::Parse;

fn assert_parses<T: Parse>(name: &str, input: &TokenStream, output: TokenStream) {
    if let Err(error) = syn::parse2::<T>(output.clone()) {
        panic!("`{name}` made something that is not Rust ({error})\nfrom: {input}\nmade: {output}");
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(input) = text.parse::<TokenStream>() else { return };
    let items = [
        ("kernel", expand::kernel(TokenStream::new(), input.clone())),
        ("device", expand::device(TokenStream::new(), input.clone())),
        ("Element", expand::element(input.clone())),
    ];
    // An attribute macro repeats input that it refuses, so its output need parse only if the input is an item.
    if syn::parse2::<syn::Item>(input.clone()).is_ok() {
        items.into_iter().for_each(|(name, output)| assert_parses::<syn::File>(name, &input, output));
    }
    let (closure, item) = (expand::lambda(input.clone()), quote::quote! { fn k(it: Item) {} });
    assert_parses::<syn::Block>("lambda", &input, quote::quote! {{ #closure }});
    assert_parses::<syn::File>("kernel, as options", &input, expand::kernel(input.clone(), item));
    expand::closure(input.clone());
    expand::library(input);
});
