//! Emits code that fails to compile if a plain trait hides a device method. See `src/kernel/hiding.rs` in `falx`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::Lower;
use crate::names::{Origin, Private, hidden, private, traced_name_of};

/// How many types a search may go through: three references, or two and an array, and then the method's own type.
const STEPS: usize = 4;

/// The module that [`Lower::imports`] defines.
fn lookup(at: Span) -> Ident {
    Ident::new("__falx_lookup", at)
}

impl Lower {
    /// Imports the traits of the device library, and defines those that check the methods which the body calls.
    pub(super) fn imports(&self) -> TokenStream {
        let (p, lookup) = (private(), lookup(Span::call_site()));
        let names: Vec<Ident> = self.methods.iter().filter_map(|name| syn::parse_str(name).ok()).collect();
        if names.is_empty() {
            return quote!(use #p::methods::*;);
        }
        let traced = names.iter().map(traced_name_of);
        quote! {
            use #p::methods::*;
            use #lookup::NoSuchMethod as _;
            mod #lookup {
                pub struct NoOtherMethodMayComeFirst;
                impl NoOtherMethodMayComeFirst {
                    #(pub fn #names(self) -> Self { self })*
                }
                pub trait APlainTraitMustNotHideADeviceMethod: Sized {
                    #(fn #names(self) -> NoOtherMethodMayComeFirst { NoOtherMethodMayComeFirst })*
                }
                impl<T> APlainTraitMustNotHideADeviceMethod for T {}

                // No type has this trait. It gives rustc a bound to report where a traced version is missing.
                pub trait NoSuchMethod {
                    #(fn #traced(&mut self) {})*
                }
                impl<T: ?Sized + #p::HasMethods<()>> NoSuchMethod for T {}
            }
        }
    }

    /// Checks that the host has the function of which `traced` is the traced version.
    pub(super) fn check_host_has(&mut self, traced: &Ident, method: &Ident) {
        if self.origin == Origin::User {
            let p = Private(method.span());
            self.methods.insert(method.to_string());
            self.emit(quote_spanned! {method.span()=>
                #p::hiding::host_has(#traced);
                if false {
                    (*#traced).float_receiver().__float_in_scope();
                }
            });
        }
    }

    /// Whether this is the first call of `method` on `place`, or `place` is no variable.
    pub(super) fn is_unchecked(&mut self, place: &Ident, method: &Ident) -> bool {
        let mut named = self.locals.iter_mut().filter(|local| local.name == *place);
        let (Some(local), None) = (named.next(), named.next()) else { return true };
        let is_new = !local.checked.contains(method);
        local.checked.extend(is_new.then(|| method.clone()));
        is_new
    }

    /// Code that checks that on the host `place.method(..)` resolves to the method whose traced version is `version`.
    pub(super) fn not_hidden(&mut self, place: &Ident, method: &Ident, version: &Ident) -> TokenStream {
        let (at, lookup) = (method.span(), lookup(method.span()));
        self.search(method, quote_spanned!(at=> #version.search::<#lookup::NoOtherMethodMayComeFirst, _>(#place)))
    }

    /// Checks a method of `std` that has no traced version. `receiver` is a `Val` that says how it takes `self`.
    pub(super) fn check_not_hidden(&mut self, place: &Ident, method: &Ident, receiver: TokenStream) {
        let (at, p, lookup) = (method.span(), Private(method.span()), lookup(method.span()));
        let check = self.search(
            method,
            quote_spanned!(at=> #p::hiding::search::<#lookup::NoOtherMethodMayComeFirst, _, _>(#place, #receiver)),
        );
        self.emit(quote!(if false { #p::never(); #check }));
    }

    fn search(&mut self, method: &Ident, search: TokenStream) -> TokenStream {
        if self.origin != Origin::User {
            return TokenStream::new();
        }
        self.methods.insert(method.to_string());
        let (at, p, lookup) = (method.span(), Private(method.span()), lookup(method.span()));
        let [a, b, c, rest] = ["a", "b", "c", "rest"].map(|name| hidden(name, at));
        let step = quote_spanned! {at=>
            let (#a, #b, #c, #rest) = #rest.next_step();
            let _: [#lookup::NoOtherMethodMayComeFirst; 3] = [(*#a).#method(), (*#b).#method(), (*#c).#method()];
        };
        let steps = std::iter::repeat_n(step, STEPS);
        quote_spanned! {at=>
            {
                use #p::hiding::{DeadEnd as _, Onward as _, Unsized as _};
                use #lookup::APlainTraitMustNotHideADeviceMethod as _;
                let #rest = #search;
                #(#steps)*
                #p::hiding::a_method_cannot_be_called_through_so_many_references(#rest);
            }
        }
    }
}
