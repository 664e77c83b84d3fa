//! Emits code that fails to compile if a plain trait hides a device method. See `src/kernel/hiding.rs` in `falx`.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

use super::Lower;
use crate::names::{Origin, Private, hidden};

/// How many types a search may go through: three references, or two and an array, and then the method's own type.
const STEPS: usize = 4;

impl Lower {
    /// Checks that the host has the function of which `traced` is the traced version.
    pub(super) fn check_host_has(&mut self, traced: &Ident, method: &Ident) {
        if self.origin == Origin::User {
            let p = Private(method.span());
            self.emit(quote_spanned! {method.span()=>
                #p::hiding::host_has(#traced);
                if false {
                    (*#traced).float_receiver().__float_in_scope();
                }
            });
        }
    }

    /// Checks that on the host `place.method(..)` resolves to the method of which `traced` is the traced version.
    pub(super) fn check_traced_not_hidden(&mut self, place: &Ident, method: &Ident, traced: &Ident) {
        let at = method.span();
        // `std` forwards these two from a reference to its target, so the host calls the same method as the kernel.
        let is_forwarded = method == "cmp" || method == "partial_cmp";
        let start = if is_forwarded { quote_spanned!(at=> #place.peeled().peeled().peeled()) } else { quote!(#place) };
        self.check_search(method, quote_spanned!(at=> (*#traced).search::<NoOtherMethodMayComeFirst, _>(#start)));
        self.check_host_has(traced, method);
    }

    /// Checks a method of `std` that has no traced version. `receiver` is a `Val` that says how it takes `self`.
    pub(super) fn check_not_hidden(&mut self, place: &Ident, method: &Ident, receiver: TokenStream) {
        let (at, p) = (method.span(), Private(method.span()));
        self.check_search(
            method,
            quote_spanned!(at=> #p::hiding::search::<NoOtherMethodMayComeFirst, _, _>(#place, #receiver)),
        );
    }

    fn check_search(&mut self, method: &Ident, search: TokenStream) {
        if self.origin != Origin::User {
            return;
        }
        let (at, p) = (method.span(), Private(method.span()));
        let [a, b, c, rest] = ["a", "b", "c", "rest"].map(|name| hidden(name, at));
        let step = quote_spanned! {at=>
            let (#a, #b, #c, #rest) = #rest.next_step();
            let _: [NoOtherMethodMayComeFirst; 3] = [(*#a).#method(), (*#b).#method(), (*#c).#method()];
        };
        let steps = std::iter::repeat_n(step, STEPS);
        self.emit(quote_spanned! {at=>
            if false {
                use #p::hiding::{Onward as _, Unsized as _};
                struct NoOtherMethodMayComeFirst;
                impl NoOtherMethodMayComeFirst {
                    fn #method(self) -> Self { self }
                }
                trait APlainTraitMustNotHideADeviceMethod: Sized {
                    fn #method(self) -> NoOtherMethodMayComeFirst { NoOtherMethodMayComeFirst }
                }
                impl<T> APlainTraitMustNotHideADeviceMethod for T {}
                #p::never();
                let #rest = #search;
                #(#steps)*
                #p::hiding::a_method_cannot_be_called_through_so_many_references(#rest);
            }
        });
    }
}
