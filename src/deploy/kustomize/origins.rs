//! From each line of a build back to the file and line where it was written.
//!
//! kustomize's own origin annotations give no lines and no patches, and make a build several times
//! slower. So an object is found by its kind and name, which may have gained a prefix or a suffix,
//! and a rule by its content.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::diagnostic::{Form, Location};
use crate::yaml::{self, Chunk, Node, Value};

pub(crate) struct WrittenFile<'a> {
    pub at: Location,
    /// Otherwise it is a patch, or a kustomization with patches inline.
    pub is_resource: bool,
    pub text: Cow<'a, str>,
}

/// An object, as far as is needed to recognise it.
struct Outline {
    kind: String,
    name: String,
    namespace: String,
    line: u32,
    /// It stands inside a wrapper.
    is_nested: bool,
    digest: u64,
    rules: Vec<Rule>,
    /// Of a binding's role and subjects.
    names: Vec<String>,
}

struct Rule {
    digest: u64,
    first_line: u32,
    last_line: u32,
}

#[derive(Default)]
struct Written {
    /// By kind and name.
    objects: HashMap<String, HashMap<String, Vec<(Location, Outline)>>>,
    patched_rules: HashMap<u64, Location>,
    patched_names: HashMap<String, Location>,
}

/// `text` is the build. What cannot be traced is put down to `kustomization`.
pub(crate) fn trace<'a>(
    text: &str,

    sources: impl Iterator<Item = WrittenFile<'a>>,
    kustomization: &Location,
) -> BTreeMap<u32, Location> {
    let mut written = Written::default();
    for file in sources {
        if file.is_resource {
            for object in outlines(&file.text) {
                let of_kind = written.objects.entry(object.kind.clone()).or_default();
                of_kind
                    .entry(object.name.clone())
                    .or_default()
                    .push((file.at.on(object.line), object));
            }
        } else {
            written.add_patches(&file.text, &file.at, 0, true);
        }
    }
    let untraced = yaml::split(text)
        .into_iter()
        .filter(|chunk| !is_worth_tracing(chunk));
    let mut origins: BTreeMap<u32, Location> = untraced
        .map(|chunk| (chunk.first_line, kustomization.clone()))
        .collect();
    for object in outlines(text) {
        let Some((at, original)) = written.original_of(&object) else {
            // One that is nested and was not found is put down to what holds it.
            if !object.is_nested {
                origins.insert(object.line, kustomization.clone());
            }
            continue;
        };
        let patched = || at.in_form(Form::Patched);
        let mut added = object
            .names
            .iter()
            .filter(|name| !original.names.iter().any(|own| name.contains(own.as_str())));
        let whole = match added.next() {
            Some(name) => written
                .patched_names
                .get(name)
                .cloned()
                .unwrap_or_else(patched),
            None => at.clone(),
        };
        origins.insert(object.line, whole.clone());
        let own_rules: HashMap<u64, u32> = original
            .rules
            .iter()
            .rev()
            .map(|rule| (rule.digest, rule.first_line))
            .collect();
        for rule in &object.rules {
            let origin = match own_rules.get(&rule.digest) {
                Some(&line) => at.on(line),
                None => written
                    .patched_rules
                    .get(&rule.digest)
                    .cloned()
                    .unwrap_or_else(patched),
            };
            origins.insert(rule.first_line, origin);
            origins.insert(rule.last_line + 1, whole.clone());
        }
    }
    origins
}

impl Written {
    fn original_of(&self, built: &Outline) -> Option<&(Location, Outline)> {
        let by_name = self.objects.get(&built.kind)?;
        let longest_part = || {
            let parts = by_name
                .iter()
                .filter(|(name, _)| built.name.contains(name.as_str()));
            parts
                .max_by_key(|(name, _)| (name.len(), *name))
                .map(|(_, objects)| objects)
        };
        // A patch may have replaced the name.
        let only = || {
            if by_name.len() == 1 {
                by_name.values().next()
            } else {
                None
            }
        };
        let candidates = by_name
            .get(&built.name)
            .or_else(longest_part)
            .or_else(only)?;
        candidates.iter().rev().max_by_key(|(_, own)| {
            (
                own.digest == built.digest,
                own.namespace == built.namespace,
                own.names == built.names,
            )
        })
    }

    /// `text` starts after line `offset` of the file `at`.
    fn add_patches(&mut self, text: &str, at: &Location, offset: u32, may_have_inline: bool) {
        for root in yaml::split(text)
            .iter()
            .filter_map(|chunk| chunk.parse().ok())
        {
            let mut pending = vec![("", &root)];
            while let Some((key, node)) = pending.pop() {
                let place = || at.on(offset + node.line);
                match &node.value {
                    Value::Map(entries) if node.get("verbs").is_none() => {
                        let inner = entries
                            .iter()
                            .filter(|entry| !matches!(&*entry.key, "metadata" | "target"));
                        pending.extend(inner.map(|entry| (&*entry.key, &entry.node)));
                    }
                    Value::Map(_) => _ = self.patched_rules.insert(node.digest(), place()),
                    Value::List(items) => pending.extend(items.iter().map(|item| (key, item))),
                    Value::Text(text)
                        if may_have_inline && text.contains(':') && key.starts_with("patch") =>
                    {
                        self.add_patches(text, at, node.line.saturating_sub(1), false);
                    }
                    Value::Text(text) if matches!(key, "name" | "value") => {
                        _ = self.patched_names.insert(text.to_string(), place())
                    }
                    _ => {}
                }
            }
        }
    }
}

/// These are most of a build, and are hardly ever cited. Then their kustomization is.
fn is_worth_tracing(chunk: &Chunk) -> bool {
    let kinds = [
        "CustomResourceDefinition",
        "DaemonSet",
        "Deployment",
        "Service",
        "ServiceMonitor",
        "StatefulSet",
    ];
    let is_common = |(key, value): &(&str, Option<&str>)| {
        *key == "kind" && value.is_some_and(|kind| kinds.contains(&kind))
    };
    !chunk
        .outline()
        .is_some_and(|headings| headings.iter().any(is_common))
}

fn outlines(text: &str) -> Vec<Outline> {
    let mut objects = Vec::new();
    for chunk in yaml::split(text)
        .iter()
        .filter(|chunk| is_worth_tracing(chunk))
    {
        if let Ok(root) = chunk.parse() {
            objects.push(outline(&root, false));
            add_nested(&root, &mut objects);
        }
    }
    objects
}

fn add_nested(node: &Node, objects: &mut Vec<Outline>) {
    for child in node.children() {
        if child.get("kind").is_some() && child.get("metadata").is_some() {
            objects.push(outline(child, true));
        }
        add_nested(child, objects);
    }
}

fn outline(object: &Node, is_nested: bool) -> Outline {
    let named = object
        .get("roleRef")
        .into_iter()
        .chain(object.items_at("subjects"));
    let mut rules = Vec::new();
    add_rules(object, &mut rules);
    Outline {
        kind: object.text_at(&["kind"]).into(),
        name: object.text_at(&["metadata", "name"]).into(),
        namespace: object.text_at(&["metadata", "namespace"]).into(),
        line: object.line,
        is_nested,
        digest: object.digest(),
        names: named
            .map(|reference| reference.text_at(&["name"]).into())
            .collect(),
        rules,
    }
}

fn add_rules(node: &Node, rules: &mut Vec<Rule>) {
    if node.get("verbs").is_some() {
        rules.push(Rule {
            digest: node.digest(),
            first_line: node.line,
            last_line: last_line(node),
        });
        return;
    }
    for child in node.children() {
        add_rules(child, rules);
    }
}

fn last_line(node: &Node) -> u32 {
    node.children().map(last_line).fold(node.line, u32::max)
}
