//! A Mermaid graph of subjects, bindings and roles.

use std::collections::{BTreeMap, BTreeSet};

use super::Preface;
use crate::rbac::Identity;
use crate::rbac::authorizer::{Authorizer, Holder};
use crate::text::printable;

/// Nodes have numbers for ids, so the input's text appears only in labels, as entity codes.
fn escaped(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .,/-".contains(c);
    printable(text).chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
}

#[derive(Default)]
struct Graph {
    ids: BTreeMap<String, usize>,
    nodes: String,
    edges: BTreeSet<(usize, &'static str, usize)>,
}

impl Graph {
    fn node(&mut self, (open, close): (&str, &str), kind: &str, name: &str) -> usize {
        let (label, next) = (format!("{open}\"{kind}<br/>{}\"{close}", escaped(name)), self.ids.len());
        *self.ids.entry(label).or_insert_with_key(|label| {
            self.nodes.push_str(&format!("  n{next}{label}\n"));
            next
        })
    }

    fn object(&mut self, id: &Identity) -> usize {
        self.node(
            if id.kind.name().ends_with("Binding") { ("{{", "}}") } else { ("[", "]") },
            id.kind.name(),
            &id.path(),
        )
    }
}

pub fn graph(preface: &Preface, policy: &Authorizer) -> String {
    let mut graph = Graph::default();
    for binding in policy.objects {
        let Some(role) = binding.bound_role() else { continue };
        let through = graph.object(&binding.id);
        for holder in binding.subjects().iter().filter_map(|subject| Holder::of(subject, binding)) {
            let label = holder.to_string();
            let (kind, name) = label.split_once(' ').unwrap_or_default();
            let subject = graph.node(("([", "])"), kind, name);
            graph.edges.insert((subject, "-->", through));
        }
        let role = graph.object(&role);
        graph.edges.insert((through, "-->", role));
    }
    for grant in policy.holdings().flat_map(|holding| holding.grants()).filter(|grant| grant.is_from_input()) {
        let gathering = match grant.binding {
            Some(binding) => binding.bound_role(),
            None => Some(Identity::new(grant.role.id.kind, "", grant.holder.name)),
        };
        if let Some(gathering) =
            gathering.filter(|role| *role != grant.cause().id && grant.cause().bound_role().is_none())
        {
            let edge = (graph.object(&gathering), "-. aggregates .->", graph.object(&grant.cause().id));
            graph.edges.insert(edge);
        }
    }
    let mut out = String::from("flowchart LR\n");
    for (title, entries) in preface.sections() {
        entries.iter().for_each(|entry| {
            out.push_str(&format!(
                "  %% {title}: {}\n",
                escaped(&entry.message.to_string().replace(['"', '`', '(', ')'], ""))
            ))
        });
    }
    out.push_str(&graph.nodes);
    graph.edges.iter().for_each(|(from, arrow, to)| out.push_str(&format!("  n{from} {arrow} n{to}\n")));
    out
}
