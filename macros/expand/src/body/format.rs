//! The macros of `std` that kernels have: assertions, panics, printing and `matches!`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprLit, Lit, LitStr, Macro, Result, Token, parse_quote_spanned};

use super::capture::{Usage, Use};
use super::intrinsic::LIBRARY_MACROS;
use super::{Lower, Outcome, Want};
use crate::macro_rules::matches_as_match;
use crate::names::{Origin, Private, bare, last_name, nested_pairs};
use crate::refuse;

/// A format string and its arguments.
struct Format {
    /// The text that goes before and after the formatted string.
    around: [&'static str; 2],
    template: LitStr,
    /// The arguments as `format!` will see them on the host.
    arguments: Vec<TokenStream>,
    /// For each argument that comes from the device, its `Val` and its name in the host's formatting closure.
    values: Vec<(Ident, Ident)>,
}

/// The names between the braces of a format string: `{name}`, and `name$` as a width or a precision.
fn names_in(template: &str) -> Vec<String> {
    let is_name = |c: char| c == '_' || c.is_alphanumeric();
    let mut names = Vec::new();
    for field in template.replace("{{", "").split('{').skip(1).filter_map(|rest| rest.split('}').next()) {
        let (argument, options) = field.split_once(':').unwrap_or((field, ""));
        let counts = options.split('$').rev().skip(1).filter_map(|before| before.rsplit(|c| !is_name(c)).next());
        names.extend(
            [argument.trim()].into_iter().chain(counts.map(|count| count.trim_start_matches('0'))).map(String::from),
        );
    }
    names.sort();
    names.dedup();
    names
}

impl Lower {
    pub(super) fn invocation(&mut self, invocation: &Macro, want: &Want) -> Result<Outcome> {
        let (at, name) = (invocation.path.span(), last_name(&invocation.path));
        let arguments = || -> Result<Vec<Expr>> {
            Ok(invocation.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter().collect())
        };
        match name.as_str() {
            "matches" => return self.expression(&invocation.parse_body_with(matches_as_match)?, want),
            "cfg" | "line" | "column" => return Ok(Outcome::Value(self.constant(invocation))),
            _ if self.origin == Origin::Library && LIBRARY_MACROS.contains(&name.as_str()) => {
                return self.intrinsic(at, &name, &arguments()?, want).map(Outcome::Value);
            }
            // As in a release build, these never run, but they can decide the type of a variable.
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let (code, _) = self.nested(|lower| {
                    lower.perhaps(|lower| lower.assertion(invocation, &name["debug_".len()..], &arguments()?))
                })?;
                self.emit(quote!(if false { #code }));
            }
            "print" | "println" => {
                let format = self.format(at, ["", if name == "println" { "\n" } else { "" }], &arguments()?, "")?;
                self.send(at, "print", &format);
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let (prefix, alone) = match name.as_str() {
                    "panic" => ("", "explicit panic"),
                    "unreachable" => ("entered unreachable code: ", "entered unreachable code"),
                    _ => ("not implemented: ", "not implemented"),
                };
                let format = self.format(at, [prefix, ""], &arguments()?, alone)?;
                self.send(at, "panic", &format);
                self.diverged = true;
                return Ok(Outcome::Never);
            }
            "assert" | "assert_eq" | "assert_ne" => self.assertion(invocation, &name, &arguments()?)?,
            "vec" | "format" => {
                return refuse(&invocation.path, "kernels cannot allocate; use an array, local memory or a buffer");
            }
            "eprint" | "eprintln" | "dbg" | "write" | "writeln" => {
                return refuse(&invocation.path, "kernels print with `println!` or `print!`");
            }
            _ => {
                return refuse(&invocation.path, "kernels cannot expand this macro; write a `#[device] fn`");
            }
        }
        Ok(Outcome::Unit)
    }

    fn assertion(&mut self, invocation: &Macro, name: &str, arguments: &[Expr]) -> Result<()> {
        let at = invocation.path.span();
        let (holds, message, default) = match (name, arguments) {
            ("assert", [condition, message @ ..]) => {
                let text = format!("assertion failed: {}", condition.to_token_stream());
                (self.value(condition)?, message, Format::text(at, &text))
            }
            ("assert_eq" | "assert_ne", [left, right, message @ ..]) => {
                let op: BinOp =
                    if name == "assert_eq" { parse_quote_spanned!(at=> ==) } else { parse_quote_spanned!(at=> !=) };
                let sides = [self.comparand(left)?, self.comparand(right)?];
                let template = format!(
                    "assertion `left {} right` failed, with left {{:?}} and right {{:?}}",
                    op.to_token_stream()
                );
                let mut format = Format { template: LitStr::new(&template, at), ..Format::text(at, "") };
                let holds = self.compare(&op, &sides[0], &sides[1])?;
                sides.into_iter().for_each(|side| format.push(None, side, self.temporary(at)));
                (holds, message, format)
            }
            _ => return refuse(invocation, "this assertion lacks an operand"),
        };
        self.emit_call(at, "open_if", quote!(#holds.id));
        self.emit_call(at, "otherwise", quote!());
        let format =
            if message.is_empty() { default } else { self.perhaps(|lower| lower.format(at, ["", ""], message, ""))?.0 };
        self.send(at, "panic", &format);
        self.emit_call(at, "close", quote!());
        Ok(())
    }

    /// Evaluates the arguments of a formatting macro. `alone` is the text for a macro with no arguments.
    fn format(&mut self, at: Span, around: [&'static str; 2], arguments: &[Expr], alone: &str) -> Result<Format> {
        let Some((first, arguments)) = arguments.split_first() else {
            return Ok(Format { around: ["", around[1]], ..Format::text(at, alone) });
        };
        let Expr::Lit(ExprLit { lit: Lit::Str(template), .. }) = bare(first) else {
            return refuse(first, "in a kernel the format must be a string literal");
        };
        let mut format = Format { around, template: template.clone(), arguments: Vec::new(), values: Vec::new() };
        let mut implicit = names_in(&template.value());
        for argument in arguments {
            let (name, expr) = match argument {
                Expr::Assign(named) => (Some(named.left.to_token_stream()), &*named.right),
                expr => (None, expr),
            };
            implicit.retain(|implicit| name.as_ref().is_none_or(|name| name.to_string() != *implicit));
            if self.is_constant(expr, false) || matches!(bare(expr), Expr::Lit(_)) {
                format.arguments.push(argument.to_token_stream());
            } else {
                format.push(name, self.place(expr, Use::Look)?, self.temporary(at));
            }
        }
        for mut name in implicit.iter().filter_map(|name| syn::parse_str::<Ident>(name).ok()) {
            name.set_span(template.span());
            if let Some(variable) = self.variable(&name, Usage::of(Use::Look))? {
                format.push(Some(name.into_token_stream()), variable, self.temporary(at));
            }
        }
        Ok(format)
    }

    /// Hands the tracer the arguments, and the host code that will format them.
    fn send(&mut self, at: Span, method: &str, format: &Format) {
        let (p, Format { around: [before, after], template, arguments, values }) = (Private(at), format);
        let vals: Vec<&Ident> = values.iter().map(|(val, _)| val).collect();
        let dummies = vals.iter().map(|val| quote_spanned!(val.span()=> *#val.peeled().peeled().peeled()));
        let (ty, names) = (self.type_of(at, nested_pairs(dummies)), nested_pairs(values.iter().map(|(_, name)| name)));
        let text = format!("{before}{}{after}", template.value());
        let formatter = quote!(|#names| [#before, &::std::format!(#template, #(#arguments),*), #after].concat());
        self.emit_call(at, method, quote_spanned!(at=> #p::message(#text, #ty, #formatter), &[#(#vals.id),*]));
    }
}

impl Format {
    fn text(at: Span, text: &str) -> Self {
        let template = LitStr::new(&text.replace('{', "{{").replace('}', "}}"), at);
        Self { around: ["", ""], template, arguments: Vec::new(), values: Vec::new() }
    }

    fn push(&mut self, name: Option<TokenStream>, val: Ident, on_host: Ident) {
        let name = name.into_iter();
        self.arguments.push(quote!(#(#name =)* #on_host));
        self.values.push((val, on_host));
    }
}
