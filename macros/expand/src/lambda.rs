//! `lambda!`: a kernel with no name, whose parameters are the variables that it captures.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Pat, Result, ReturnType, Type, parse_quote};

use super::body::{self, Code};
use super::kernel::definition;
use super::names::{Private, bare, hidden, nested_pairs, private, silence};
use super::parameter::is_item;
use super::{refuse, require_full_feature_set};

pub(super) fn expand(tokens: TokenStream) -> Result<TokenStream> {
    let expr: Expr = syn::parse2(tokens)?;
    let Expr::Closure(closure) = bare(&expr) else {
        return refuse(&expr, "`lambda!` takes a closure, as in `lambda!(|it: Item| ...)`");
    };
    require_full_feature_set(&closure.inputs_begin, "`lambda!`", "write a `#[kernel]` function")?;
    body::check_closure(closure)?;
    if let ReturnType::Type(_, ty) = &closure.output {
        return refuse(ty, "a kernel returns nothing; write its result through an accessor");
    }
    let item = match closure.inputs.iter().collect::<Vec<&Pat>>()[..] {
        [] => None,
        [Pat::Type(typed)] if is_item(&typed.ty) => Some(typed),
        _ => {
            return refuse(
                &closure.inputs,
                "a `lambda!` takes only its work-item, with the type written, as in `|it: Item|`; it captures the rest",
            );
        }
    };
    let (p, index): (_, Type) = (private(), item.map_or(parse_quote!(()), |item| (*item.ty).clone()));
    let bound: Vec<(Pat, Ident)> = item.iter().map(|it| ((*it.pat).clone(), hidden("item", it.span()))).collect();
    let Code { tracer, tokens, captures } = body::lambda(&bound, &closure.body)?;

    let types: Vec<Ident> =
        captures.iter().enumerate().map(|(k, it)| hidden(format_args!("type_{k}"), it.span())).collect();
    let [inferred, arguments] = [quote!(captured), quote!(Capture::bind)].map(|function| {
        let call = |name: &Ident| {
            let p = Private(name.span());
            quote_spanned!(name.span()=> #p::#function(&#name))
        };
        captures.iter().map(call).collect::<Vec<TokenStream>>()
    });
    let parameters = item.iter().map(|_| quote!(#p::Val::<#index>::NONE)).chain(types.iter().map(|it| quote!(#it)));
    let (parameters, names) = (nested_pairs(parameters), nested_pairs(bound.iter().map(|it| &it.1).chain(&captures)));
    let texts: Vec<String> = captures.iter().map(|name| name.unraw().to_string()).collect();
    let definition = definition("lambda", closure.inputs_begin.span, false, &texts);
    let (inputs, host, traced, silence) =
        (&closure.inputs, &closure.body, hidden("traced", Span::call_site()), silence());
    Ok(quote!({
        #(let #types = #inferred;)*
        // rustc checks this copy as it would a kernel's: borrows, mutability and lints.
        let _ = |#inputs| {
            #(let #captures = #p::dummy(#types);)*
            #host
        };
        #silence
        let #traced = {
            use #p::methods::*;
            #p::traced_fn::<false, (), _, _, _>(#p::Val::<()>::NONE, #parameters, |#tracer, #names| { #tokens })
        };
        #p::launch::<#index, _>(#definition, #p::TracedFn::function(#traced), [#(#arguments),*])
    }))
}
