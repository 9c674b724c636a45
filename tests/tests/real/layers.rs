//! The architecture's tables of modules are true: they have every module, and none imports a later one.

use std::path::{Path, PathBuf};

/// The modules in the first column of the table with this heading, in order.
fn listed(heading: &str) -> Vec<String> {
    let page = include_str!("../../../docs/architecture.md");
    let rows = page.lines().skip_while(|line| !line.starts_with(heading)).skip(2).take_while(|line| !line.is_empty());
    let names = rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2));
    names.map(|name| name.trim_end_matches('/').trim_end_matches(".rs").to_owned()).collect()
}

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// The first word of each path that follows `crate::` in the code of a file.
fn imports(file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let code = Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//"))).join(" ");
    let word = |path: &str| {
        path.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap().to_owned()
    };
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(word).collect()
}

#[test]
fn no_module_imports_one_that_the_architecture_lists_after_it() {
    for package in ["overlay", "node"] {
        let modules = listed(&format!("| In `{package}/src/`"));
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../{package}/src"));
        let lib = std::fs::read_to_string(root.join("lib.rs")).unwrap();
        // A name that the crate's root exports stands for the module that it comes from.
        let home = |name: &str| {
            let mut exports = lib.split("\npub use ").skip(1).map(|rest| rest.split(';').next().unwrap());
            let export = exports.find(|export| export.split([':', ',', ' ', '{', '}', '\n']).any(|word| word == name));
            export.map_or(name, |export| export.trim_start_matches("self::").split("::").next().unwrap()).to_owned()
        };
        let place = |name: &str| modules.iter().position(|module| module == name);
        for file in files_in(root.clone()).iter().filter(|file| file.extension().is_some_and(|kind| kind == "rs")) {
            let top = Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap()).file_stem().unwrap();
            if top == "lib" || top == "main" {
                continue;
            }
            let own = place(top.to_str().unwrap()).unwrap_or_else(|| panic!("the architecture does not list {top:?}"));
            for name in imports(file).iter().filter(|name| !name.is_empty()) {
                assert!(place(name).or_else(|| place(&home(name))) <= Some(own), "{file:?} imports {name}");
            }
        }
    }
}
