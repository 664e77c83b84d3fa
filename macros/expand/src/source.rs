//! What the user's source file says outside the item that a macro was given.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::UseTree;

/// The tokens of the file that `at` lies in. They all have the span of the macro's call.
pub(super) fn file_of(at: Span) -> Option<TokenStream> {
    let path = proc_macro::is_available().then(|| at.unwrap().local_file())??;
    std::fs::read_to_string(path).ok()?.parse().ok()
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
        is_defined |= tokens.windows(2).any(|pair| is_word(&pair[0], "fn") && is_word(&pair[1], &text));
        for start in (0..tokens.len()).filter(|&at| is_word(&tokens[at], "use")) {
            let tree = tokens[start + 1..].iter().take_while(|token| !is_mark(token, ';')).cloned().collect();
            syn::parse2(tree).iter().for_each(|tree| imported_paths(tree, &[], &mut paths));
        }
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
        UseTree::Rename(_) | UseTree::Glob(_) => {}
    }
}
