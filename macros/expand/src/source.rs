//! What the user's source file says outside the item that a macro was given.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree};

/// The text of the file that `at` lies in.
fn text_of(at: Span) -> Option<String> {
    let path = proc_macro::is_available().then(|| at.unwrap().local_file())??;
    std::fs::read_to_string(path).ok()
}

/// The tokens of the file that `at` lies in. They all have the span of the macro's call.
pub(super) fn file_of(at: Span) -> Option<TokenStream> {
    text_of(at)?.parse().ok()
}

/// Whether the file that `at` lies in has a `macro_rules!` of this name.
pub(super) fn defines_macro(at: Span, name: &str) -> bool {
    let mut found = false;
    // Searching the text first spares most files from being parsed.
    if text_of(at).is_some_and(|text| text.contains(&format!("! {name}"))) {
        each_scope(file_of(at).unwrap_or_default(), &mut |tokens| {
            found |= tokens.windows(3).any(|three| is_word(&three[0], "macro_rules") && is_word(&three[2], name));
        });
    }
    found
}

/// Whether `name` can only mean a function at the top of its file which lacks `#[device]`.
pub(super) fn is_unmarked_function(name: &syn::Ident) -> bool {
    let (text, name) = (text_of(name.span()).unwrap_or_default(), name.to_string());
    // Searching the text first spares most files from being parsed.
    let Some((before, _)) = ["(", "<"].iter().find_map(|next| text.split_once(&format!("fn {name}{next}"))) else {
        return false;
    };
    if before.rsplit('\n').take(3).any(|line| line.contains("device")) {
        return false;
    }
    let Ok(file) = syn::parse_file(&text) else { return false };
    let is_harmless = |it: &syn::Attribute| ["doc", "inline", "must_use"].iter().any(|known| it.path().is_ident(known));
    let is_unmarked =
        |item: &Item| matches!(item, Item::Fn(it) if it.sig.ident == name && it.attrs.iter().all(is_harmless));
    // A definition or an import inside any braces might hide it.
    let (mut scopes, mut is_hidden) = (0, false);
    each_scope(file.to_token_stream(), &mut |tokens| {
        scopes += 1;
        let mut paths = imports(tokens).into_iter().filter(|path| path[..] != ["super", "*"] && path[0] != "falx");
        is_hidden |= scopes > 1
            && (defines_function(tokens, &name)
                || paths.any(|path| path.last().is_some_and(|it| *it == name || it == "*")));
    });
    !is_hidden && file.items.iter().any(is_unmarked)
}

fn defines_function(tokens: &[TokenTree], name: &str) -> bool {
    tokens.windows(2).any(|pair| is_word(&pair[0], "fn") && is_word(&pair[1], name))
}

/// The paths that the `use` items among `tokens` import. A glob ends with `*`, and a renamed one is its new name.
fn imports(tokens: &[TokenTree]) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for start in (0..tokens.len()).filter(|&at| is_word(&tokens[at], "use")) {
        let tree = tokens[start + 1..].iter().take_while(|token| !is_mark(token, ';')).cloned().collect();
        syn::parse2(tree).iter().for_each(|tree| imported_paths(tree, &[], &mut paths));
    }
    paths
}

/// Calls `visit` with the tokens of `file`, and then with those inside each pair of braces.
pub(super) fn each_scope(file: TokenStream, visit: &mut impl FnMut(&[TokenTree])) {
    let tokens: Vec<TokenTree> = file.into_iter().collect();
    visit(&tokens);
    for token in tokens {
        if let TokenTree::Group(group) = token
            && group.delimiter() == Delimiter::Brace
        {
            each_scope(group.stream(), visit);
        }
    }
}

pub(super) fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(name) if name == word)
}

pub(super) fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// The module of `std` from which the file imports `name`, unless it also defines a function of that name.
pub(super) fn standard_module_of(name: &syn::Ident) -> Option<String> {
    let (text, mut paths, mut is_defined) = (name.to_string(), Vec::new(), false);
    each_scope(file_of(name.span())?, &mut |tokens| {
        is_defined |= defines_function(tokens, &text);
        paths.extend(imports(tokens));
    });
    let module = paths.into_iter().find_map(|path| match &path[..] {
        [root, module, last] if (root == "std" || root == "core") && *last == text => Some(module.clone()),
        _ => None,
    });
    module.filter(|_| !is_defined)
}

fn imported_paths(tree: &UseTree, prefix: &[String], out: &mut Vec<Vec<String>>) {
    match tree {
        UseTree::Path(path) => imported_paths(&path.tree, &[prefix, &[path.ident.to_string()]].concat(), out),
        UseTree::Name(name) => out.push([prefix, &[name.ident.to_string()]].concat()),
        UseTree::Group(group) => group.items.iter().for_each(|item| imported_paths(item, prefix, out)),
        UseTree::Rename(it) => out.push(vec![it.rename.to_string()]),
        UseTree::Glob(_) => out.push([prefix, &["*".into()]].concat()),
    }
}
