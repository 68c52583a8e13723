//! Mermaid graphs, and the one of subjects, bindings and roles.

use std::collections::{BTreeMap, BTreeSet};

use super::Preface;
use crate::rbac::authorizer::Authorizer;
use crate::rbac::subject::Subject;
use crate::rbac::{Body, Identity};
use crate::review::InCluster;
use crate::text::{counted, printable};

/// Mermaid's `maxTextSize` less room for the notes, and its `maxEdges`.
const MOST_BYTES: usize = 49_000;
const MOST_EDGES: usize = 500;
const MOST_COMMENTS: usize = 12;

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

/// Its shape and its label.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node(String);

impl Node {
    fn new((open, close): (&str, &str), kind: &str, name: &str) -> Self {
        let lines: Vec<String> = [kind, name]
            .into_iter()
            .filter(|line| !line.is_empty())
            .map(escaped)
            .collect();
        Self(format!("{open}\"{}\"{close}", lines.join("<br/>")))
    }

    pub(super) fn plain(kind: &str, name: &str) -> Self {
        Self::new(("[", "]"), kind, name)
    }

    pub(super) fn goal(name: &str) -> Self {
        Self::new(("[[", "]]"), "", name)
    }

    pub(super) fn subject(subject: Subject) -> Self {
        let label = subject.to_string();
        let (kind, name) = label.split_once(' ').unwrap_or_default();
        Self::new(("([", "])"), kind, name)
    }

    fn object(id: &Identity) -> Self {
        let shape = if id.kind.name().ends_with("Binding") {
            ("{{", "}}")
        } else {
            ("[", "]")
        };
        Self::new(shape, id.kind.name(), &id.path())
    }
}

type Edge = (Node, String, Node);

/// It takes edges until it is as large as Mermaid allows. Each named cluster is a subgraph.
pub(super) struct Drawing {
    head: String,
    ids: BTreeMap<(Option<String>, Node), usize>,
    nodes: BTreeMap<Option<String>, String>,
    edges: BTreeSet<(usize, String, usize)>,
    size: usize,
    left_out: usize,
}

impl Drawing {
    pub(super) fn new(preface: &Preface) -> Self {
        let assumed = preface.sections().flat_map(|(title, entries)| {
            entries
                .iter()
                .map(move |entry| (title, entry.message.to_string()))
        });
        let unread = preface
            .unread
            .iter()
            .map(|entry| ("Unread", format!("{}, at {}", entry.reason, entry.at)));
        let mut head = String::from("flowchart LR\n");
        for (title, text) in assumed.chain(unread).take(MOST_COMMENTS) {
            let text: String = text
                .chars()
                .filter(|c| !"\"`()".contains(*c))
                .take(300)
                .collect();
            head += &format!("  %% {title}: {}\n", escaped(&text));
        }
        // A comment does not show in the drawing.
        if preface.has_unread() {
            head += &format!(
                "  unread[\"{}\"]\n",
                escaped(preface.unread_summary().trim())
            );
        }
        Self {
            size: head.len(),
            head,
            ids: BTreeMap::new(),
            nodes: BTreeMap::new(),
            edges: BTreeSet::new(),
            left_out: 0,
        }
    }

    /// All of them, or none.
    pub(super) fn add(&mut self, cluster: Option<&str>, edges: Vec<Edge>) {
        let most = |(from, arrow, to): &Edge| from.0.len() + arrow.len() + to.0.len() + 32;
        let growth = edges.iter().map(most).sum::<usize>()
            + cluster.map_or(0, |name| escaped(name).len() + 32);
        if self.left_out > 0
            || self.size + growth > MOST_BYTES
            || self.edges.len() + edges.len() > MOST_EDGES
        {
            self.left_out += 1;
            return;
        }
        for (from, arrow, to) in edges {
            let (length, edge) = (
                arrow.len() + 16,
                (self.id(cluster, from), arrow, self.id(cluster, to)),
            );
            self.size += if self.edges.insert(edge) { length } else { 0 };
        }
    }

    fn id(&mut self, cluster: Option<&str>, node: Node) -> usize {
        let next = self.ids.len();
        *self
            .ids
            .entry((cluster.map(Into::into), node))
            .or_insert_with_key(|(cluster, Node(label))| {
                let (line, nodes) = (
                    format!("  n{next}{label}\n"),
                    self.nodes.entry(cluster.clone()).or_default(),
                );
                if nodes.is_empty() {
                    self.size += cluster.as_ref().map_or(0, |name| escaped(name).len() + 32);
                }
                self.size += line.len();
                *nodes += &line;
                next
            })
    }

    /// `noun` is what each call of [`Self::add`] drew.
    pub(super) fn finish(self, noun: &str) -> String {
        let mut out = self.head;
        if self.left_out > 0 {
            out += &format!(
                "  cut[\"{} left out, to fit what Mermaid draws\"]\n",
                counted(self.left_out, noun)
            );
        }
        for (position, (cluster, nodes)) in self.nodes.iter().enumerate() {
            out += &match cluster {
                Some(name) => format!(
                    "  subgraph c{position}[\"{}\"]\n{nodes}  end\n",
                    escaped(name)
                ),
                None => nodes.clone(),
            };
        }
        out.extend(
            self.edges
                .iter()
                .map(|(from, arrow, to)| format!("  n{from} {arrow} n{to}\n")),
        );
        out
    }
}

/// If that is too large, it folds each binding into the arrow from its subject to its role.
pub(crate) fn graph(preface: &Preface, policies: &[InCluster<Authorizer>]) -> String {
    let draw = |is_folded| {
        let mut drawing = Drawing::new(preface);
        for InCluster {
            cluster,
            item: policy,
        } in policies
        {
            for edges in bindings(policy, is_folded).chain(aggregations(policy)) {
                drawing.add(*cluster, edges);
            }
        }
        drawing
    };
    let mut drawing = draw(false);
    if drawing.left_out > 0 {
        drawing = draw(true);
        drawing.head += "  folded[\"Bindings are folded into the arrows\"]\n";
    }
    drawing.finish("more grant")
}

fn bindings<'p>(policy: &'p Authorizer, is_folded: bool) -> impl Iterator<Item = Vec<Edge>> + 'p {
    policy.objects.iter().flat_map(move |binding| {
        let group = Node::subject(Subject::group(&binding.id.name));
        let members = binding.members().iter();
        let mut all: Vec<Vec<Edge>> = members
            .map(|user| {
                vec![(
                    Node::subject(Subject::user(user)),
                    "-. member .->".into(),
                    group.clone(),
                )]
            })
            .collect();
        let Some(role) = binding.bound_role() else {
            return all;
        };
        // An SCC is its own role.
        let through = Some(Node::object(&binding.id)).filter(|_| !is_folded && role != binding.id);
        for subject in binding
            .subjects()
            .iter()
            .filter_map(|subject| Subject::of(subject, binding))
        {
            let path: Vec<Node> = [Node::subject(subject)]
                .into_iter()
                .chain(through.clone())
                .chain([Node::object(&role)])
                .collect();
            all.push(
                path.windows(2)
                    .map(|pair| (pair[0].clone(), "-->".into(), pair[1].clone()))
                    .collect(),
            );
        }
        all
    })
}

fn aggregations(policy: &Authorizer) -> impl Iterator<Item = Vec<Edge>> {
    let mut pairs = BTreeSet::new();
    for grant in policy
        .all_grants()
        .flat_map(|held| held.grants())
        .filter(|grant| grant.is_from_input())
    {
        let gathering = match grant.binding {
            Some(binding) => binding.bound_role(),
            None => Some(Identity::new(grant.role.id.kind, "", grant.subject.name)),
        };
        let source = grant.cause();
        if let Some(role) =
            gathering.filter(|role| *role != source.id && matches!(source.body, Body::Role { .. }))
        {
            pairs.insert((role, source.id.clone()));
        }
    }
    pairs.into_iter().map(|(role, source)| {
        vec![(
            Node::object(&role),
            "-. aggregates .->".into(),
            Node::object(&source),
        )]
    })
}
