//! No crate of the repository has an import cycle between its top-level modules.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// For each top-level module, the others that it uses, each with one file and name that shows the use.
type Imports = BTreeMap<String, BTreeMap<String, String>>;

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

/// Every identifier, however deeply it is nested.
fn words(tokens: &[TokenTree]) -> Vec<String> {
    let of = |token: &TokenTree| match token {
        TokenTree::Group(group) => words(&self::tokens(group.stream())),
        TokenTree::Ident(word) => vec![word.to_string()],
        _ => Vec::new(),
    };
    tokens.iter().flat_map(of).collect()
}

/// The first segment of a path, or of each path in a list in braces, with whether more segments follow.
fn heads(path: &[TokenTree]) -> Vec<(String, bool)> {
    match path.first() {
        Some(TokenTree::Ident(name)) => vec![(name.to_string(), is(path.get(1), ":"))],
        Some(TokenTree::Group(list)) => tokens(list.stream()).split(|it| is(Some(it), ",")).flat_map(heads).collect(),
        _ => Vec::new(),
    }
}

/// The names that code `depth` modules below the crate's root takes from the root, through `crate` or `super`. Unit
/// tests may use any layer, and `$crate` in a macro is a use by the macro's caller.
fn names_from_root(code: &[TokenTree], depth: usize) -> Vec<(String, bool)> {
    let mut names = Vec::new();
    for (at, token) in code.iter().enumerate() {
        let before = |count: usize| code.get(at.wrapping_sub(count));
        if let TokenTree::Group(group) = token {
            let is_module = group.delimiter() == Delimiter::Brace && is(before(2), "mod");
            if !(is_module && is(before(1), "tests")) {
                names.extend(names_from_root(&tokens(group.stream()), depth + usize::from(is_module)));
            }
        } else if !is(before(1), "$") && !is(before(3), "super") {
            let is_step = |step: &[TokenTree], word| is(step.first(), word) && is(step.get(1), ":");
            let supers = code[at..].chunks(3).take_while(|step| is_step(step, "super")).count();
            if is_step(&code[at..], "crate") || supers == depth {
                names.extend(heads(&code[at + 3 * supers.max(1)..]));
            }
        }
    }
    names
}

/// `files` has the path within `src`, and the text, of each file of a crate.
fn imports(files: &[(PathBuf, String)]) -> Imports {
    let parse = |text: &str| tokens(text.parse().unwrap());
    let module_of = |path: &Path| path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs").to_owned();
    let (roots, files): (Vec<_>, Vec<_>) = files.iter().partition(|it| ["lib", "main"].contains(&&*module_of(&it.0)));
    let modules: BTreeSet<String> = files.iter().map(|(path, _)| module_of(path)).collect();

    // The module that each of the root's re-exports comes from.
    let mut origins = BTreeMap::<String, String>::new();
    for item in
        roots.iter().flat_map(|root| parse(&root.1).split(|it| is(Some(it), ";")).map(Vec::from).collect::<Vec<_>>())
    {
        let Some(start) = item.iter().position(|token| is(Some(token), "use")) else { continue };
        let mut path = words(&item[start + 1..]).into_iter().skip_while(|word| word == "self" || word == "crate");
        let Some(module) = path.next().filter(|first| modules.contains(first)) else { continue };
        origins.extend(path.map(|name| (name, module.clone())));
        for (_, text) in files.iter().filter(|(path, _)| is(item.last(), "*") && module_of(path) == module) {
            let kinds = ["const", "enum", "fn", "static", "struct", "trait", "type"];
            let code = parse(text);
            let items = code.windows(2).filter(|pair| kinds.iter().any(|kind| is(pair.first(), kind)));
            origins.extend(items.map(|pair| (pair[1].to_string(), module.clone())));
        }
    }

    let mut imports = Imports::new();
    for (path, text) in files {
        let (from, depth) = (module_of(path), path.iter().count() - usize::from(path.ends_with("mod.rs")));
        for (name, has_more) in names_from_root(&parse(text), depth) {
            // A macro may have the name of a module.
            let (module, origin) = (modules.get(&name), origins.get(&name));
            if let Some(to) = if has_more { module.or(origin) } else { origin.or(module) }.filter(|to| **to != from) {
                imports.entry(from.clone()).or_default().insert(to.clone(), format!("{} uses {name}", path.display()));
            }
        }
    }
    imports
}

/// The imports that lie on a cycle.
fn cycles(imports: &Imports) -> Vec<String> {
    let reaches = |from: &String, goal: &String| {
        let (mut pending, mut seen) = (vec![from], BTreeSet::new());
        while let Some(module) = pending.pop() {
            pending.extend(imports.get(module).into_iter().flat_map(BTreeMap::keys).filter(|&next| seen.insert(next)));
        }
        seen.contains(goal)
    };
    let edges = imports.iter().flat_map(|(from, used)| used.iter().map(move |(to, example)| (from, to, example)));
    edges.filter(|(from, to, _)| reaches(to, from)).map(|(from, to, why)| format!("{from} -> {to}: {why}")).collect()
}

/// Every file under a folder, except in build folders and hidden ones.
fn walk(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let wanted = entries.filter(|it| it.file_name() != "target" && !it.file_name().to_string_lossy().starts_with('.'));
    wanted.flat_map(|it| if it.file_type().unwrap().is_dir() { walk(&it.path()) } else { vec![it.path()] }).collect()
}

fn imports_of(source: &Path) -> Imports {
    let read = |path: PathBuf| (path.strip_prefix(source).unwrap().to_owned(), fs::read_to_string(&path).unwrap());
    let files = walk(source).into_iter().filter(|path| path.extension().is_some_and(|it| it == "rs"));
    imports(&files.map(read).collect::<Vec<_>>())
}

#[test]
fn no_crate_has_a_cycle_between_its_top_level_modules() {
    let manifests = walk(Path::new(env!("CARGO_MANIFEST_DIR"))).into_iter().filter(|it| it.ends_with("Cargo.toml"));
    let mut found = Vec::new();
    for source in manifests.map(|manifest| manifest.with_file_name("src")).filter(|source| source.is_dir()) {
        // The files of a crate with no folders are one unit, like the files within one folder.
        if fs::read_dir(&source).unwrap().any(|entry| entry.unwrap().path().is_dir()) {
            found.extend(cycles(&imports_of(&source)).iter().map(|edge| format!("{}: {edge}", source.display())));
        }
    }
    assert!(found.is_empty(), "these imports lie on cycles:\n{}", found.join("\n"));
}

#[test]
fn each_layer_of_falx_uses_only_those_below_it() {
    let layers = ["kernel", "device", "data", "launch", "queue", "graph", "native", "algorithms"];
    let imports = imports_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(imports["queue"].contains_key("launch"), "the scan has missed a known import");
    for (level, layer) in layers.iter().enumerate() {
        for (used, example) in imports.get(*layer).into_iter().flatten() {
            assert!(!layers[level..].contains(&used.as_str()), "`{layer}` may not use `{used}`, but {example}");
        }
    }
}

#[test]
fn a_cycle_is_found_through_super_and_through_the_roots_re_exports() {
    let files = [
        ("lib.rs", "pub use a::{Thing}; pub use self::c::*;"),
        ("a/mod.rs", "use super::b::B;"),
        ("b/inner.rs", "fn f() { super::super::Globbed::new(); } use super::a;"),
        ("c.rs", "pub struct Globbed; use crate::{Thing, d::D}; mod tests { use crate::e::E; }"),
        ("d.rs", "/// crate::a\n macro_rules! m { () => { $crate::a::f() } }"),
        ("e.rs", "use crate::c::Globbed;"),
    ];
    let found = cycles(&imports(&files.map(|(path, text)| (path.into(), text.into()))));
    assert_eq!(found, ["a -> b: a/mod.rs uses b", "b -> c: b/inner.rs uses Globbed", "c -> a: c.rs uses Thing"]);
}
