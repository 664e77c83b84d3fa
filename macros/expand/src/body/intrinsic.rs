//! The macros that only the device library has. Those that call the tracer take whatever type their context wants.
//!
//! | macro | gives |
//! |---|---|
//! | `native!(build, args..)` | what `build` emits |
//! | `host!(expr)` | a constant that the host evaluates while it traces |
//! | `forward!(overload, "name", args..)` | the result of the method of that name |
//! | `model!(parts..)` | a value of a type whose real fields are private. See `Model` in `falx` |
//! | `parts!(value)` | a mutable reference to the parts of such a value, to be matched as a tuple and not stored in one |

use proc_macro2::{Ident, Span};
use quote::{quote, quote_spanned};
use syn::{Expr, Result};

use super::capture::Use;
use super::{Lower, Want};
use crate::names::private;

pub(super) const LIBRARY_MACROS: [&str; 5] = ["native", "host", "forward", "model", "parts"];

impl Lower {
    pub(super) fn intrinsic(&mut self, at: Span, name: &str, arguments: &[Expr], want: &Want) -> Result<Ident> {
        let p = private();
        let ty = match want {
            Want::Type(ty) => ty.clone(),
            Want::Value | Want::Tested(_) => self.unknown(at),
            Want::Effects => self.keep(at, quote!(#p::Val::<()>::NONE)),
        };
        let describe = Self::describe(&ty);
        match (name, arguments) {
            ("native", [build, arguments @ ..]) => {
                let values = self.values(arguments)?;
                Ok(self.trace(at, &ty, "native", quote!(#build, #describe, &[#(#values.id),*])))
            }
            ("forward", [overload, method, arguments @ ..]) => {
                let (values, escape) = (self.values(arguments)?, self.escape(want));
                Ok(self.trace(at, &ty, "forward", quote!(#overload, #method, &[#(#values.id),*], #escape)))
            }
            ("model", parts) => {
                let values = self.values(parts)?;
                self.infer(at, quote_spanned!(at=> #p::fits(#p::parts_of(#ty), (#(*#values,)*))));
                Ok(self.trace(at, &ty, "tuple", quote!(#describe, "", &[#(#values.id),*])))
            }
            ("parts", [whole]) => {
                let whole = self.place(whole, Use::Inside)?;
                let parts = self.type_of(at, quote_spanned!(at=> #p::dummy(#p::parts_mut(#whole.peeled()))));
                self.emit(quote!(#p::same(#ty, #parts);));
                Ok(self.trace(at, &parts, "parts", quote!(#whole.id)))
            }
            ("host", [expr]) => {
                let value = self.keep_call(at, "constant_value", quote_spanned!(at=> &(#expr)));
                self.emit(quote!(#p::same(#ty, #value);));
                Ok(value)
            }
            _ => Err(syn::Error::new(at, "this macro takes other arguments")),
        }
    }
}
