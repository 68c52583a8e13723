//! A route in words, for every report that shows one.

use serde::Serialize;

use super::json::{Place, Reference};
use super::markdown::{self, code};
use super::terminal::{BOLD, DIM, PLAIN, Page, YELLOW};
use crate::diagnostic::Location;
use crate::rbac::subject::Subject;
use crate::rbac::{Class, Identity, Object, Rule};
use crate::review::escalation::{Gain, Ground, Hop, Route};
use crate::text::listed;

/// One numbered line of a route, with what stands under it.
pub(super) struct Told {
    pub headline: String,
    /// What a step gains. The line for the end of a route has none.
    pub result: Option<String>,
    pub details: Vec<(String, Option<Location>)>,
    pub conditions: Vec<&'static str>,
}

impl Told {
    pub(super) fn sentence(&self) -> String {
        match &self.result {
            Some(result) => format!("{}, and so {result}", self.headline),
            None => self.headline.clone(),
        }
    }
}

pub(super) fn named(id: &Identity) -> String {
    format!("{} {}", id.kind.name(), id.name)
}

/// The role, and the binding that gives it. An installer gives both one long name.
pub(super) fn role_and_binding(role: &Object, binding: Option<&Object>) -> String {
    let bound = binding
        .and_then(Object::bound_role)
        .filter(|bound| *bound != role.id);
    match (binding, bound) {
        (Some(binding), None) if binding.id == role.id => named(&role.id),
        (Some(binding), None) if binding.id.name == role.id.name => {
            format!("{} and its {}", named(&role.id), binding.id.kind.name())
        }
        (Some(binding), None) => format!("{}, by {}", named(&role.id), named(&binding.id)),
        (Some(binding), Some(bound)) if role.is_builtin() => {
            format!("{}, by {}", named(&bound), named(&binding.id))
        }
        (Some(binding), Some(bound)) => format!(
            "{} within {}, by {}",
            named(&role.id),
            bound.name,
            named(&binding.id)
        ),
        (None, _) => named(&role.id),
    }
}

/// How to keep `rule` from allowing these verbs on these resources.
pub(super) fn removal(rule: &Rule, [verbs, resources]: [Vec<&str>; 2]) -> String {
    let what = format!("{} on {}", verbs.join(", "), listed(&resources, 4));
    if rule
        .verbs
        .iter()
        .chain(&rule.resources)
        .any(|one| one == "*")
    {
        format!("replace the `*` with a list that lacks {what}")
    } else {
        format!("remove {what}")
    }
}

impl Ground<'_> {
    fn action(&self) -> String {
        format!("{} {}", self.verb, self.resource)
    }

    fn source(&self) -> Option<(String, Option<Location>)> {
        let grant = self.grant?;
        Some((
            role_and_binding(grant.role, grant.binding),
            self.at().filter(|_| self.is_from_input()),
        ))
    }
}

impl Hop<'_> {
    /// Such as `create jobs in ci`.
    pub(super) fn action(&self) -> String {
        let rules = self.grounds.iter().filter(|ground| ground.grant.is_some());
        let actions: Vec<String> = rules.map(Ground::action).collect();
        if actions.is_empty() {
            String::new()
        } else {
            format!("{} {}", actions.join(" and "), self.scope)
        }
    }

    pub(super) fn result(&self) -> String {
        let gain = match self.gain {
            Gain::Identity(subject) => format!("acts as {subject}"),
            Gain::Role(role, scope) if role.name == "cluster-admin" => {
                format!("gets every permission {scope}")
            }
            Gain::Role(role, scope) => format!("gets {} {scope}", named(role)),
            Gain::Pods => "runs a pod".into(),
            Gain::Machine => "controls a node".into(),
            Gain::Admin => "gets every permission".into(),
            Gain::Target => "sees the Secret".into(),
        };
        match self.workload {
            Some(running) => format!(
                "{gain} through {} {}",
                running.workload.kind, running.workload.name
            ),
            None => gain,
        }
    }

    fn told(&self) -> Told {
        let mut details: Vec<_> = self.grounds.iter().filter_map(Ground::source).collect();
        details.dedup();
        details.extend(self.workload.map(|running| {
            (
                format!("{} {}", running.workload.kind, running.workload.name),
                Some(running.at.clone()),
            )
        }));
        let action = Some(self.action())
            .filter(|action| !action.is_empty())
            .map(|action| format!(": {action}"));
        Told {
            headline: format!("{}{}", self.step, action.unwrap_or_default()),
            result: Some(self.result()),
            details,
            conditions: self.conditions.clone(),
        }
    }
}

impl Route<'_> {
    /// The steps that every cluster has are folded into one line.
    pub(super) fn told(&self) -> Vec<Told> {
        let defaults = self
            .hops
            .iter()
            .skip(1)
            .rev()
            .take_while(|hop| hop.is_default())
            .count();
        let (own, rest) = self.hops.split_at(self.hops.len() - defaults);
        let mut all: Vec<Told> = own.iter().map(Hop::told).collect();
        if !rest.is_empty() {
            all.push(Told {
                headline: format!(
                    "{}: with the roles that it has on every cluster",
                    listed(rest.iter().map(|hop| hop.step), 9)
                ),
                result: rest.last().map(Hop::result),
                details: Vec::new(),
                conditions: rest.iter().flat_map(|hop| hop.conditions.clone()).collect(),
            });
        } else if let Some(end) = self.end.filter(|end| end.binding.is_some()) {
            let what = if end.verb == "*" {
                "is cluster-admin".into()
            } else {
                format!("may {}", end.action())
            };
            let headline = if self.hops.is_empty() {
                what
            } else {
                format!("{} {what}", end.subject)
            };
            all.push(Told {
                headline,
                result: None,
                details: Vec::from_iter(end.source()),
                conditions: Vec::new(),
            });
        }
        all
    }

    /// The one change that ends it: at its start, since all else may be there for a reason.
    pub(super) fn cut(&self) -> Option<(String, Location)> {
        let later = self
            .hops
            .iter()
            .flat_map(|hop| &hop.grounds)
            .chain(&self.end);
        let mut all = self.first_ground().into_iter().chain(later);
        let ground = all.find(|ground| ground.grant.is_some() && ground.is_from_input())?;
        let grant = ground.grant?;
        let bound = grant
            .binding
            .and_then(|binding| Some((binding, binding.bound_role()?)));
        let mut change = match bound {
            Some((binding, role)) if grant.role.is_builtin() => {
                let change = format!(
                    "bind a narrower role than {} in {}",
                    role.name,
                    named(&binding.id)
                );
                return Some((change, grant.at()));
            }
            // The name of a role that an installer makes is nowhere in the input.
            _ if grant.role.origin.class < Class::Plain => {
                let step = grant.role.origin.step.split(',').next().unwrap_or_default();
                format!("{} ({step})", removal(grant.rule, ground.equivalents()))
            }
            _ => format!(
                "{} ({})",
                removal(grant.rule, ground.equivalents()),
                named(&grant.role.id)
            ),
        };
        if !self.alternatives.is_empty() {
            change += &format!(
                "; another route begins with {}",
                listed(&self.alternatives, 3).replace(" more", " others")
            );
        }
        Some((change, grant.at()))
    }

    /// `new_step` is marked.
    pub(super) fn write(&self, page: &mut Page, indent: usize, new_step: Option<usize>) {
        let all = self.told();
        for (position, told) in all.iter().enumerate() {
            let lead = match told.result {
                Some(_) => format!("{}. ", position + 1),
                None if position == 0 => String::new(),
                None => "=> ".into(),
            };
            let is_new =
                new_step.is_some_and(|new| new.min(all.len() - 1) == position) && all.len() > 1;
            let headline = format!("{}{}", told.headline, if is_new { " (new)" } else { "" });
            page.hanging(
                (DIM, &format!("{:indent$}{lead}", "")),
                if is_new { BOLD } else { PLAIN },
                &headline,
            );
            let indent = indent + lead.len();
            if let Some(result) = &told.result {
                page.line(indent, PLAIN, result);
            }
            for (text, at) in &told.details {
                page.line(indent, DIM, text);
                if let Some(at) = at {
                    page.place(indent, at);
                }
            }
            for condition in &told.conditions {
                page.hanging((YELLOW, &format!("{:indent$}if ", "")), PLAIN, condition);
            }
        }
    }

    /// As a numbered list.
    pub(super) fn markdown(&self, new_step: Option<usize>) -> String {
        let (all, mut out) = (self.told(), String::new());
        for (position, told) in all.iter().enumerate() {
            let is_new =
                new_step.is_some_and(|new| new.min(all.len() - 1) == position) && all.len() > 1;
            out += &format!(
                "{}. {}{}",
                position + 1,
                if is_new { "**New:** " } else { "" },
                code(&told.sentence())
            );
            for (text, at) in &told.details {
                let place = at
                    .iter()
                    .map(|at| format!(" at {}", code(&at.to_string())))
                    .collect::<String>();
                out += &format!("<br>{}{place}", code(text));
            }
            out.extend(
                told.conditions
                    .iter()
                    .map(|one| format!("<br>*If {}.*", markdown::with_code(one))),
            );
            out += "\n";
        }
        out + "\n"
    }
}

#[derive(Serialize)]
pub(super) struct RouteJson<'a> {
    subject: Subject<'a>,
    cluster: Option<&'a str>,
    certain: bool,
    steps: Vec<StepJson<'a>>,
    holds: Option<GroundJson<'a>>,
    cut: Option<Cut>,
    alternatives: &'a [&'static str],
}

#[derive(Serialize)]
struct StepJson<'a> {
    step: &'static str,
    #[serde(flatten)]
    place: Place,
    message: String,
    namespace: Option<&'a str>,
    conditions: &'a [&'static str],
    /// The identity or the role that it gains.
    identity: Option<Subject<'a>>,
    role: Option<Reference>,
    needs: Vec<GroundJson<'a>>,
}

#[derive(Serialize)]
struct GroundJson<'a> {
    subject: Subject<'a>,
    verb: &'static str,
    resource: &'static str,
    role: Reference,
    binding: Option<Reference>,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize)]
struct Cut {
    message: String,
    #[serde(flatten)]
    place: Place,
}

impl<'a> GroundJson<'a> {
    fn of(ground: &Ground<'a>) -> Option<Self> {
        let grant = ground.grant?;
        Some(Self {
            subject: ground.subject,
            verb: ground.verb,
            resource: ground.resource,
            role: Reference::to(&grant.role.id),
            binding: grant.binding.map(|binding| Reference::to(&binding.id)),
            place: Place::of(&grant.at()),
        })
    }
}

impl<'a> RouteJson<'a> {
    pub(super) fn of(cluster: Option<&'a str>, route: &'a Route<'a>) -> Self {
        // A step that needs no rule has the place of the one before it.
        let mut at = None;
        let step = |hop: &'a Hop<'a>| {
            at = hop.at().or(at.take());
            StepJson {
                step: hop.step,
                place: Place::of(
                    &at.clone()
                        .unwrap_or_else(|| Location::whole("(Kubernetes)")),
                ),
                message: hop.told().sentence(),
                namespace: hop.scope.namespace(),
                conditions: &hop.conditions,
                identity: if let Gain::Identity(subject) = hop.gain {
                    Some(subject)
                } else {
                    None
                },
                role: if let Gain::Role(role, _) = hop.gain {
                    Some(Reference::to(role))
                } else {
                    None
                },
                needs: hop.grounds.iter().filter_map(GroundJson::of).collect(),
            }
        };
        Self {
            subject: route.subject,
            cluster,
            certain: route.is_certain(),
            steps: route.hops.iter().map(step).collect(),
            holds: route.end.as_ref().and_then(GroundJson::of),
            cut: route.cut().map(|(message, at)| Cut {
                message,
                place: Place::of(&at),
            }),
            alternatives: &route.alternatives,
        }
    }
}
