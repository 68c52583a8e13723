//! A Mermaid graph of subjects, bindings and roles.

use std::collections::{BTreeMap, BTreeSet};

use super::Preface;
use crate::rbac::authorizer::Authorizer;
use crate::rbac::subject::Subject;
use crate::rbac::{Body, Identity};
use crate::review::InCluster;
use crate::text::printable;

/// Nodes have numbers for ids, so the input's text appears only in labels, as entity codes.
fn escaped(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .,/-".contains(c);
    printable(text)
        .chars()
        .map(|c| {
            if is_plain(c) {
                c.into()
            } else {
                format!("#{};", u32::from(c))
            }
        })
        .collect()
}

#[derive(Default)]
struct Graph {
    first_id: usize,
    ids: BTreeMap<String, usize>,
    nodes: String,
    edges: BTreeSet<(usize, &'static str, usize)>,
}

impl Graph {
    fn node(&mut self, (open, close): (&str, &str), kind: &str, name: &str) -> usize {
        let (label, next) = (
            format!("{open}\"{kind}<br/>{}\"{close}", escaped(name)),
            self.first_id + self.ids.len(),
        );
        *self.ids.entry(label).or_insert_with_key(|label| {
            self.nodes.push_str(&format!("  n{next}{label}\n"));
            next
        })
    }

    fn subject(&mut self, subject: Subject) -> usize {
        let label = subject.to_string();
        let (kind, name) = label.split_once(' ').unwrap_or_default();
        self.node(("([", "])"), kind, name)
    }

    fn object(&mut self, id: &Identity) -> usize {
        self.node(
            if id.kind.name().ends_with("Binding") {
                ("{{", "}}")
            } else {
                ("[", "]")
            },
            id.kind.name(),
            &id.path(),
        )
    }
}

/// Each named cluster is a subgraph.
pub(crate) fn graph(preface: &Preface, policies: &[InCluster<Authorizer>]) -> String {
    let mut out = String::from("flowchart LR\n");
    let mut comment = |title: &str, text: String| {
        out.push_str(&format!(
            "  %% {title}: {}\n",
            escaped(&text.replace(['"', '`', '(', ')'], ""))
        ));
    };
    for (title, entries) in preface.sections() {
        for entry in entries {
            comment(title, entry.message.to_string());
        }
    }
    for entry in preface.unread {
        comment("Unread", format!("{}, at {}", entry.reason, entry.at));
    }
    // A comment does not show in the drawing.
    if preface.has_unread() {
        out.push_str(&format!(
            "  unread[\"{}\"]\n",
            escaped(preface.unread_summary().trim())
        ));
    }
    let mut first_id = 0;
    for (
        position,
        InCluster {
            cluster,
            item: policy,
        },
    ) in policies.iter().enumerate()
    {
        let graph = graph_of(policy, first_id);
        first_id += graph.ids.len();
        match cluster {
            Some(_) if graph.ids.is_empty() => {}
            Some(name) => out.push_str(&format!(
                "  subgraph c{position}[\"{}\"]\n{}  end\n",
                escaped(name),
                graph.nodes
            )),
            None => out.push_str(&graph.nodes),
        }
        for (from, arrow, to) in graph.edges {
            out.push_str(&format!("  n{from} {arrow} n{to}\n"));
        }
    }
    out
}

fn graph_of(policy: &Authorizer, first_id: usize) -> Graph {
    let mut graph = Graph {
        first_id,
        ..Graph::default()
    };
    for binding in policy.objects {
        for user in binding.members() {
            let edge = (
                graph.subject(Subject::user(user)),
                "-. member .->",
                graph.subject(Subject::group(&binding.id.name)),
            );
            graph.edges.insert(edge);
        }
        let Some(role) = binding.bound_role() else {
            continue;
        };
        let through = graph.object(&binding.id);
        for subject in binding
            .subjects()
            .iter()
            .filter_map(|subject| Subject::of(subject, binding))
        {
            let subject = graph.subject(subject);
            graph.edges.insert((subject, "-->", through));
        }
        // An SCC is its own role.
        if role != binding.id {
            let role = graph.object(&role);
            graph.edges.insert((through, "-->", role));
        }
    }
    for grant in policy
        .all_grants()
        .flat_map(|held| held.grants())
        .filter(|grant| grant.is_from_input())
    {
        let gathering = match grant.binding {
            Some(binding) => binding.bound_role(),
            None => Some(Identity::new(grant.role.id.kind, "", grant.subject.name)),
        };
        if let Some(gathering) = gathering.filter(|role| {
            *role != grant.cause().id && matches!(grant.cause().body, Body::Role { .. })
        }) {
            let edge = (
                graph.object(&gathering),
                "-. aggregates .->",
                graph.object(&grant.cause().id),
            );
            graph.edges.insert(edge);
        }
    }
    graph
}
