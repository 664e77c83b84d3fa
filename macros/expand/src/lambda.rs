//! `lambda!` and `closure!`: code with no name, to which a launch passes the variables that it captures.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, Pat, PatType, Result, ReturnType, Type, parse_quote};

use super::body::{self, Code, Returns};
use super::kernel::definition;
use super::names::{Private, bare, hidden, nested_pairs, private, silence};
use super::parameter::is_item;
use super::{refuse, require_full_feature_set};

fn parse(tokens: TokenStream, name: &str, example: &str, instead: &str) -> Result<ExprClosure> {
    let expr: Expr = syn::parse2(tokens)?;
    let Expr::Closure(closure) = bare(&expr) else {
        return refuse(&expr, format!("`{name}!` takes a closure, as in `{name}!({example})`"));
    };
    require_full_feature_set(&closure.inputs_begin, &format!("`{name}!`"), instead)?;
    body::check_closure(closure).map(|()| closure.clone())
}

/// A closure with its captures.
struct Expansion {
    /// The statements that make the variables below.
    statements: TokenStream,
    /// The variable that holds a closure with the same signature, which is never called.
    host: Ident,
    /// An expression for its `&'static Function`.
    function: TokenStream,
    names: Vec<String>,
    arguments: Vec<TokenStream>,
}

/// The traced version takes the `typed` parameters and the captures, and the latter first if `captures_first`.
fn expand(closure: &ExprClosure, typed: &[&PatType], returns: Returns, captures_first: bool) -> Result<Expansion> {
    let bound =
        typed.iter().enumerate().map(|(k, it)| ((*it.pat).clone(), hidden(format_args!("argument_{k}"), it.span())));
    let (p, bound): (_, Vec<(Pat, Ident)>) = (private(), bound.collect());
    let Code { tracer, imports, tokens, captures } = body::lambda(&bound, returns, &closure.body)?;

    let types: Vec<Ident> =
        captures.iter().enumerate().map(|(k, it)| hidden(format_args!("type_{k}"), it.span())).collect();
    let [inferred, arguments] = [quote!(captured), quote!(Capture::bind)].map(|function| {
        let call = |name: &Ident| {
            let p = Private(name.span());
            quote_spanned!(name.span()=> #p::#function(&#name))
        };
        captures.iter().map(call).collect::<Vec<TokenStream>>()
    });
    let kinds: Vec<Ident> = (0..captures.len()).map(|k| hidden(format_args!("kind_{k}"), Span::call_site())).collect();
    // Each parameter's type, and the pattern that binds it.
    let own = typed.iter().zip(&bound).map(|(it, (_, name))| {
        let ty = &it.ty;
        (quote!(#p::Val::<#ty>::NONE), quote!(#name))
    });
    let captured = types.iter().zip(&kinds).zip(&captures);
    let captured =
        captured.map(|((ty, kind), name)| (quote!(#p::Captured(#ty, #kind)), quote!(#p::Captured(#name, _))));
    let mut all: Vec<(TokenStream, TokenStream)> = own.chain(captured).collect();
    all.rotate_left(if captures_first { typed.len() } else { 0 });
    let (parameters, names) = (nested_pairs(all.iter().map(|it| &it.0)), nested_pairs(all.iter().map(|it| &it.1)));

    let [host, traced] = ["host", "traced"].map(|name| hidden(name, Span::call_site()));
    let (inputs, output, body, result, silence) =
        (&closure.inputs, &closure.output, &closure.body, body::result(), silence());
    let dummies = typed.iter().map(|_| quote!(#p::never()));
    let result_type = match returns {
        Returns::Unit => quote!(#p::Val::<()>::NONE),
        _ => quote!(if false { #p::like(&#host(#(#dummies),*)) } else { #p::Val::NONE }),
    };
    let statements = quote! {
        #(let #p::Captured(#types, #kinds) = #inferred;)*
        // rustc checks this copy as it would a kernel's: borrows, mutability and lints.
        let #host = move |#inputs| #output {
            #(let #captures = #p::dummy(#types);)*
            #body
        };
        #silence
        let #traced = {
            #imports
            let #result = #result_type;
            #p::traced_fn::<false, _, _, _, _>(#p::Val::<()>::NONE, #result, #parameters, |#tracer, #result, #names| { #tokens })
        };
    };
    let names = captures.iter().map(|name| name.unraw().to_string()).collect();
    Ok(Expansion { statements, host, function: quote!(#p::TracedFn::function(#traced)), names, arguments })
}

pub(super) fn closure(tokens: TokenStream) -> Result<TokenStream> {
    let closure =
        parse(tokens, "closure", "|x: f32| 2.0 * x", "give the kernel a type parameter with a `#[device]` trait")?;
    let typed = closure.inputs.iter().map(|input| match input {
        Pat::Type(typed) => Ok(typed),
        other => refuse(other, "a parameter of a `closure!` needs its type written, as in `|x: f32|`"),
    });
    let Expansion { statements, host, function, names, arguments } =
        expand(&closure, &typed.collect::<Result<Vec<&PatType>>>()?, Returns::Other, true)?;
    let p = private();
    Ok(quote!({ #statements #p::closure(#p::like(&#host), #function, &[#(#names),*], [#(#arguments),*]) }))
}

pub(super) fn lambda(tokens: TokenStream) -> Result<TokenStream> {
    let closure = parse(tokens, "lambda", "|it: Item| ...", "write a `#[kernel]` function")?;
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
    let Expansion { statements, function, names, arguments, .. } =
        expand(&closure, item.as_slice(), Returns::Unit, false)?;
    let definition = definition("lambda", closure.inputs_begin.span, false, &names);
    Ok(quote!({ #statements #p::launch::<#index, _>(#definition, #function, [#(#arguments),*]) }))
}
