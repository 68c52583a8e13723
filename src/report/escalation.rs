//! `escalation`: who has a route to the target, the certain ones apart from the conditional.

use serde::Serialize;

use super::clusters::{self, Clusters};
use super::fold::Document;
use super::markdown::{self, code};
use super::mermaid::{Drawing, Node};
use super::route::RouteJson;
use super::terminal::{BOLD, CYAN, DIM, Look, PLAIN, Page};
use super::{Preface, json};
use crate::rbac::subject::Subject;
use crate::review::InCluster;
use crate::review::escalation::{Gain, Route, Scope, Target};
use crate::text::{counted, listed};

const ASSUMPTIONS: &str = "A certain route assumes only built-in admission, that an admitted pod runs, and that an \
                           account which the input names exists.";
/// Of those who share one route.
const MOST_SUBJECTS: usize = 20;

pub(crate) struct Routes<'a> {
    pub preface: &'a Preface<'a>,
    pub target: Target<'a>,
    pub routes: &'a [InCluster<'a, Route<'a>>],
    pub shows_conditional: bool,
    /// One subject was asked about, and is named even if its route is a group's.
    pub is_for_one: bool,
}

/// The subjects that have one route.
pub(super) struct Shared<'r, 'a> {
    pub clusters: Clusters<'a>,
    pub subjects: Vec<Subject<'a>>,
    pub route: &'r Route<'a>,
}

/// Equal for routes that read the same.
fn key<'a>(route: &Route<'a>) -> impl std::hash::Hash + Eq + use<'a> {
    let grounds = route
        .hops
        .iter()
        .flat_map(|hop| &hop.grounds)
        .chain(&route.end);
    let places: Vec<_> = grounds
        .map(|ground| (ground.at(), ground.binding.map(|binding| &binding.id)))
        .collect();
    let hops: Vec<_> = route
        .hops
        .iter()
        .map(|hop| (hop.step, hop.scope, hop.gain))
        .collect();
    (places, hops, route.alternatives.clone())
}

pub(super) fn merged<'r, 'a>(routes: &[InCluster<'a, &'r Route<'a>>]) -> Vec<Shared<'r, 'a>> {
    let distinct = clusters::shared(routes, |route| (route.subject, key(route)));
    let mut all = Vec::new();
    for mut alike in clusters::grouped(distinct, |(clusters, route)| {
        (clusters.0.clone(), key(route))
    }) {
        let subjects = alike.iter().map(|(_, route)| route.subject).collect();
        let (clusters, &route) = alike.swap_remove(0);
        all.push(Shared {
            clusters,
            subjects,
            route,
        });
    }
    all.sort_by_key(|shared| shared.route.hops.len());
    all
}

impl Shared<'_, '_> {
    pub(super) fn write(&self, page: &mut Page, new_step: Option<usize>) {
        page.gap();
        page.names(BOLD, "", &self.subjects, MOST_SUBJECTS);
        if let Some(names) = self.clusters.label() {
            page.line(2, PLAIN, &format!("in {names}"));
        }
        self.route.write(page, 2, new_step);
        if let Some((change, _)) = self.route.cut().filter(|_| !self.route.hops.is_empty()) {
            page.hanging((DIM, "  = cut: "), PLAIN, &change);
        }
    }

    pub(super) fn add_to(&self, document: &mut Document, new_step: Option<usize>) {
        let place = self.clusters.markdown_suffix();
        let who = listed(
            self.subjects
                .iter()
                .map(|subject| code(&subject.to_string())),
            MOST_SUBJECTS,
        ) + &place;
        let cut = self.route.cut().filter(|_| !self.route.hops.is_empty());
        let cut = cut
            .map(|(change, _)| format!("To cut it: {}\n\n", code(&change.replace('`', ""))))
            .unwrap_or_default();
        let steps = listed(self.route.hops.iter().map(|hop| hop.step), 9);
        document.add(
            format!("#### {who}\n\n{}{cut}", self.route.markdown(new_step)),
            format!(
                "- {who}: {}\n",
                if steps.is_empty() { "outright" } else { &steps }
            ),
        );
    }
}

impl<'a> Routes<'a> {
    /// Those that hold it outright, the certain ones, and the conditional ones.
    fn classes(&self) -> [Vec<Shared<'a, 'a>>; 3] {
        let class =
            |route: &Route| usize::from(!route.hops.is_empty()) + usize::from(!route.is_certain());
        [0, 1, 2].map(|wanted| {
            let own = self.routes.iter().filter(|one| {
                class(&one.item) == wanted && (self.is_for_one || !one.item.is_of_group())
            });
            merged(
                &own.map(|one| InCluster {
                    cluster: one.cluster,
                    item: &one.item,
                })
                .collect::<Vec<_>>(),
            )
        })
    }

    fn titles(&self) -> [String; 3] {
        match self.target {
            Target::ClusterAdmin => [
                "Cluster-admin already",
                "Can become cluster-admin",
                "Can, on a condition",
            ]
            .map(Into::into),
            Target::Secret(namespace, name) => [
                format!("Can read the Secret {namespace}/{name}"),
                "Can get at it".into(),
                "Can, on a condition".into(),
            ],
        }
    }

    fn summary(&self, classes: &[Vec<Shared>; 3]) -> String {
        let [outright, certain, conditional] = classes.each_ref().map(|class| {
            class
                .iter()
                .flat_map(|shared| &shared.subjects)
                .collect::<foldhash::HashSet<_>>()
                .len()
        });
        let hint = if conditional > 0 && !self.shows_conditional {
            " (--conditional shows them)"
        } else {
            ""
        };
        format!(
            "{} with a certain route, {conditional} with a conditional one{hint}, {outright} outright.{}",
            counted(certain, "subject"),
            self.preface.unread_summary()
        )
    }

    fn shown<'c>(
        &self,
        classes: &'c [Vec<Shared<'a, 'a>>; 3],
    ) -> impl Iterator<Item = (String, &'c Vec<Shared<'a, 'a>>)> {
        let all = self
            .titles()
            .into_iter()
            .zip(classes)
            .take(if self.shows_conditional { 3 } else { 2 });
        all.filter(|(_, class)| !class.is_empty())
    }

    pub(crate) fn text(&self, look: Look) -> String {
        let (mut page, classes) = (Page::new(look), self.classes());
        self.preface.write(&mut page);
        for (title, class) in self.shown(&classes) {
            page.gap();
            page.line(0, CYAN.bold(), &title);
            for shared in class {
                shared.write(&mut page, None);
            }
        }
        page.gap();
        page.line(0, DIM, ASSUMPTIONS);
        page.line(0, BOLD, &self.summary(&classes));
        page.finish()
    }

    pub(crate) fn markdown(&self) -> String {
        let classes = self.classes();
        let mut document = Document::new(format!(
            "## Escalation\n\n{} {ASSUMPTIONS}\n\n",
            markdown::text(&self.summary(&classes))
        ));
        self.preface.write_markdown(&mut document.head);
        for (title, class) in self.shown(&classes) {
            document.add_heading(&markdown::text(&title));
            for shared in class {
                shared.add_to(&mut document, None);
            }
        }
        document.finish()
    }

    pub(crate) fn json(&self) -> String {
        #[derive(Serialize)]
        struct Body<'a> {
            routes: Vec<RouteJson<'a>>,
        }
        let routes = crate::parallel::map(self.routes, |one| RouteJson::of(one.cluster, &one.item));
        json::report(self.preface, Body { routes })
    }

    /// Routes join where they pass through one identity. A conditional step is dotted.
    pub(crate) fn mermaid(&self) -> String {
        let (mut drawing, classes) = (Drawing::new(self.preface), self.classes());
        let target = match self.target {
            Target::ClusterAdmin => Node::goal("cluster-admin"),
            Target::Secret(namespace, name) => Node::goal(&format!("Secret {namespace}/{name}")),
        };
        let all = self.shown(&classes).flat_map(|(_, class)| class);
        let starts = all.flat_map(|shared| {
            starts(&shared.subjects)
                .into_iter()
                .map(move |start| (shared, start))
        });
        for (
            Shared {
                clusters, route, ..
            },
            mut from,
        ) in starts
        {
            let mut edges = Vec::new();
            for hop in &route.hops {
                let to = match hop.gain {
                    Gain::Identity(subject) => Node::subject(subject),
                    Gain::Role(role, Scope::Cluster) if role.name == "cluster-admin" => {
                        target.clone()
                    }
                    Gain::Role(role, scope) => {
                        Node::plain(&super::route::named(role), &scope.to_string())
                    }
                    Gain::Pods => Node::plain("a pod", &hop.scope.to_string()),
                    Gain::Machine => Node::plain("a node", ""),
                    Gain::Admin | Gain::Target => target.clone(),
                };
                let arrow = if hop.conditions.is_empty() {
                    format!("-- {} -->", hop.step)
                } else {
                    format!("-. {} .->", hop.step)
                };
                edges.push((std::mem::replace(&mut from, to.clone()), arrow, to));
            }
            if from != target {
                edges.push((from, "==>".into(), target.clone()));
            }
            drawing.add(clusters.label().as_deref(), edges);
        }
        drawing.finish("route")
    }
}

/// A node for each, or one for them all if they are many.
fn starts(subjects: &[Subject]) -> Vec<Node> {
    match subjects {
        [first, others @ ..] if others.len() > 5 => vec![Node::plain(
            &first.to_string(),
            &format!("and {} others", others.len()),
        )],
        few => few.iter().map(|&subject| Node::subject(subject)).collect(),
    }
}
