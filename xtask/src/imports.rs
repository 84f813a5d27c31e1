//! Checks that the files of each crate import each other without cycles.

use crate::cargo::{cargo, workspace_dir};
use crate::process::Run;
use anyhow::{Context, Result, ensure};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};

/// Names, from a crate's root or as they are written.
type ItemPath = Vec<String>;

pub fn check() -> Result<()> {
    let metadata = cargo("metadata --format-version 1 --no-deps").read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("cargo named no packages")?;
    let targets = packages.iter().filter_map(|package| package["targets"].as_array()).flatten();
    let mut cycles = Vec::new();
    for target in targets.filter(|target| target["kind"][0] != "test") {
        let root = Path::new(target["src_path"].as_str().context("a target has no source")?);
        cycles.extend(Crate::read(root)?.cycles());
    }
    ensure!(cycles.is_empty(), "these files import each other:\n{}", cycles.join("\n"));
    Ok(())
}

#[derive(Default)]
struct Crate(BTreeMap<ItemPath, Module>);

/// What one file declares and mentions, outside the modules that it has inline, such as tests.
#[derive(Default)]
struct Module {
    file: PathBuf,
    children: Vec<String>,
    /// What `use` brings into scope, by its name there.
    imports: BTreeMap<String, ItemPath>,
    paths: Vec<ItemPath>,
}

impl Crate {
    fn read(root: &Path) -> Result<Self> {
        let (mut modules, mut unread) = (BTreeMap::new(), vec![(ItemPath::new(), root.to_owned())]);
        while let Some((name, file)) = unread.pop() {
            let syntax = syn::parse_file(&fs::read_to_string(&file)?)
                .with_context(|| format!("cannot parse {}", file.display()))?;
            let mut module = Module { file, ..Module::default() };
            module.visit_file(&syntax);
            for child in &module.children {
                let name = [&name[..], std::slice::from_ref(child)].concat();
                let stem = root.with_file_name(name.join("/"));
                let mut files = [stem.with_extension("rs"), stem.join("mod.rs")].into_iter();
                unread.extend(files.find(|file| file.exists()).map(|file| (name, file)));
            }
            modules.insert(name, module);
        }
        Ok(Self(modules))
    }

    /// The module of this crate that defines what `path` names within `module`.
    fn definer(&self, module: &[String], path: &[String]) -> Option<&ItemPath> {
        let mut names = path.iter().peekable();
        let mut at = module.to_vec();
        let first = path.first()?;
        if !["crate", "self", "super"].contains(&&**first)
            && !self.0[module].children.contains(first)
        {
            return None;
        }
        while let Some(name) = names.next() {
            let here = self.0.get(&at)?;
            match &**name {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if names.peek().is_some() && here.children.contains(name) => {
                    at.push(name.clone())
                }
                _ if here.imports.contains_key(name) => {
                    return self.definer(&at, &here.imports[name]);
                }
                _ if here.children.contains(name) => at.push(name.clone()),
                _ => break,
            }
        }
        self.0.get_key_value(&at).map(|(name, _)| name)
    }

    /// For each cycle, a line for each of its files with those of the cycle that it imports.
    fn cycles(&self) -> Vec<String> {
        let mut graph = DiGraphMap::<&ItemPath, ()>::new();
        for (name, module) in &self.0 {
            let definers = module.paths.iter().filter_map(|path| self.definer(name, path));
            graph.extend(definers.filter(|other| *other != name).map(|other| (name, other)));
        }
        let describe = |mut cycle: Vec<&ItemPath>| {
            cycle.sort();
            let line = |&name: &&ItemPath| {
                let others = graph.neighbors(name).filter(|other| cycle.contains(other));
                let others: Vec<_> =
                    others.map(|other| format!("::{}", other.join("::"))).collect();
                let file = &self.0[name].file;
                let file = file.strip_prefix(workspace_dir()).unwrap_or(file);
                format!("  {} uses {}\n", file.display(), others.join(", "))
            };
            cycle.iter().map(line).collect()
        };
        kosaraju_scc(&graph).into_iter().filter(|files| files.len() > 1).map(describe).collect()
    }
}

impl Module {
    fn add_use(&mut self, mut path: ItemPath, tree: &syn::UseTree) {
        let (last, name) = match tree {
            syn::UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.add_use(path, &inner.tree);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(name) => (&name.ident, &name.ident),
            syn::UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        path.push(last.to_string());
        self.imports.insert(name.to_string(), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.content.is_none() {
            self.children.push(module.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(ItemPath::new(), &item.tree);
    }

    /// `pub(super)` names a module without using it.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths
                .push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycles(files: &[(&str, &str)]) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        Crate::read(&dir.path().join("lib.rs")).unwrap().cycles()
    }

    #[test]
    fn a_child_may_use_a_sibling_but_not_its_parent() {
        let (root, b) = ("mod a; mod b; pub use b::B; struct P(a::A);", "pub struct B;");
        assert!(cycles(&[("lib.rs", root), ("a.rs", "use crate::B;"), ("b.rs", b)]).is_empty());
        for a in ["use super::P;", "fn f(_: crate::P) {}"] {
            assert_eq!(cycles(&[("lib.rs", root), ("a.rs", a), ("b.rs", b)]).len(), 1, "{a}");
        }
    }
}
