//! Permissions as a compact table: by subject, then by where and why, then by verbs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use foldhash::HashSet;

use super::fold::Document;
use super::markdown::{self, code};
use super::route::{named, role_and_binding};
use super::scope_text;
use super::terminal::{BOLD, DIM, PLAIN, Page, severity_style};
use crate::diagnostic::Location;
use crate::rbac::access::{Access, Axis};
use crate::rbac::grant::Grant;
use crate::rbac::subject::{Subject, SubjectKind};
use crate::rbac::{Body, Class, Rule};
use crate::review::change::Risk;
use crate::review::permissions::Permission;
use crate::text::{counted, listed};

/// Two lines of it hold the seven usual verbs.
const VERBS_WIDTH: usize = 22;

/// A list longer than this is cut short for people. JSON has it whole.
const MOST_LISTED: usize = 60;

/// Permissions of one block that have the same verbs and risk.
pub(crate) struct Row<'a> {
    verbs: Vec<&'a str>,
    names: BTreeSet<&'a str>,
    /// Resources by API group, or URLs under no group.
    targets: BTreeMap<Vec<&'a str>, BTreeSet<&'a str>>,
    risk: Risk,
    /// Of the first rule.
    line: u32,
    has_later_rules: bool,
    is_inert: bool,
}

/// What one installer step, in one file, gives a subject.
pub(crate) struct Block<'a> {
    scopes: Vec<Option<&'a str>>,
    step: String,
    at: Location,
    rows: Vec<Row<'a>>,
}

pub(crate) struct Section<'a> {
    subject: Subject<'a>,
    /// The users who are alike with it, or for a Group its members.
    users: Vec<&'a str>,
    blocks: Vec<Block<'a>>,
}

impl<'a> Row<'a> {
    fn new(access: &Access<'a>, risk: Risk, line: u32) -> Self {
        const USUAL: [&str; 8] = [
            "get",
            "list",
            "watch",
            "create",
            "update",
            "patch",
            "delete",
            "deletecollection",
        ];
        let mut verbs = access.values(Axis::Verb).to_vec();
        verbs.sort_by_key(|verb| {
            USUAL
                .iter()
                .position(|usual| usual == verb)
                .unwrap_or(USUAL.len())
        });
        Self {
            verbs,
            names: BTreeSet::new(),
            targets: BTreeMap::new(),
            risk,
            line,
            has_later_rules: false,
            is_inert: false,
        }
    }

    fn add(&mut self, access: &Access<'a>) {
        self.names.extend(access.values(Axis::Name));
        let targets = access
            .values(Axis::Resource)
            .iter()
            .chain(access.values(Axis::Url));
        self.targets
            .entry(access.values(Axis::Group).to_vec())
            .or_default()
            .extend(targets);
    }

    /// A rule as it is written.
    pub(crate) fn of_rule(rule: &'a Rule) -> impl Iterator<Item = Self> {
        Access::of(rule, true).map(|access| {
            let mut row = Self::new(&access, None, 0);
            row.add(&access);
            row
        })
    }

    fn verbs(&self) -> String {
        listed(&self.verbs, MOST_LISTED).replace(", ", " ")
    }

    /// A line for each API group, and one for the names.
    fn target_lines(&self, quote: impl Fn(&str) -> String) -> Vec<String> {
        let list = |values: &mut dyn Iterator<Item = &&str>| {
            listed(
                values.map(|value| quote(if value.is_empty() { "\"\"" } else { value })),
                MOST_LISTED,
            )
        };
        let lines = self.targets.iter().map(|(groups, resources)| {
            let is_self_evident = groups[..] == [""]
                && self.targets.len() == 1
                && !resources.iter().any(|resource| resource.starts_with('*'));
            let group_name = |group: &&str| match *group {
                "" => "core".into(),
                "*" => "any group".into(),
                named => quote(named),
            };
            let resources = list(&mut resources.iter());
            let label = if groups.is_empty() {
                "URLs".into()
            } else {
                listed(groups.iter().map(group_name), MOST_LISTED)
            };
            if is_self_evident {
                resources
            } else {
                format!("{label}: {resources}")
            }
        });
        lines
            .chain(
                (!self.names.is_empty())
                    .then(|| format!("(only {})", list(&mut self.names.iter()))),
            )
            .chain(
                self.is_inert.then(|| {
                    "(no effect: a RoleBinding cannot grant what is cluster-scoped)".into()
                }),
            )
            .collect()
    }

    pub(crate) fn write(&self, page: &mut Page, gutter: (Style, &str)) {
        let mut right: Vec<(Style, String)> = self
            .target_lines(str::to_owned)
            .into_iter()
            .map(|line| (PLAIN, line))
            .collect();
        right.extend(self.risk.map(|(severity, id)| {
            (
                severity_style(severity),
                format!("^ {}: {id}", severity.name()),
            )
        }));
        page.columns(gutter, (&self.verbs(), VERBS_WIDTH), &right);
    }
}

/// The installer's step, and the built-in or aggregated role that the rule comes by way of. For
/// RBAC that stands in the input, its role and its binding.
pub(crate) fn step(grant: &Grant) -> String {
    let (cause, step) = (grant.cause(), &grant.cause().origin.step);
    let is_rbac = matches!(cause.body, Body::Role { .. } | Body::Binding { .. });
    match grant.binding.and_then(|binding| binding.bound_role()) {
        _ if is_rbac && cause.origin.class >= Class::Plain => {
            role_and_binding(grant.role, grant.binding)
        }
        Some(bound) if bound == cause.id && cause.scc_class().is_some() => step.to_string(),
        Some(bound) if bound != grant.role.id || !std::ptr::eq(cause, grant.role) => {
            format!("{step}, through {}", named(&bound))
        }
        _ => step.to_string(),
    }
}

/// What `view` has, `edit` has too, and `admin` has what `edit` has. Each permission is shown for
/// the first of them only.
fn without_inherited<'a>(
    permissions: Vec<(&'a Permission<'a>, Risk)>,
) -> impl Iterator<Item = (&'a Permission<'a>, Risk)> {
    let of_roles = permissions
        .iter()
        .filter(|(one, _)| one.grant.subject.kind == SubjectKind::ClusterRole);
    let held: HashSet<_> = of_roles
        .map(|(one, _)| (one.grant.subject, &one.access))
        .collect();
    permissions.into_iter().filter(move |(one, _)| {
        let source = one.grant.subject.inherits_from();
        source.is_none_or(|source| !held.contains(&(source, &one.access)))
    })
}

/// Riskiest first at every level.
pub(crate) fn sections<'a>(permissions: Vec<(&'a Permission<'a>, Risk)>) -> Vec<Section<'a>> {
    let mut tree: BTreeMap<Subject, BTreeMap<_, BTreeMap<_, Row>>> = BTreeMap::new();
    let mut users = BTreeMap::new();
    for (permission, risk) in without_inherited(permissions) {
        let Permission { grant, access, .. } = permission;
        users.entry(grant.subject).or_insert_with(|| {
            let all = grant.members().chain(permission.peers().iter().copied());
            all.map(|member| member.user.as_str()).collect::<Vec<_>>()
        });
        let at = grant.at();
        let block = tree
            .entry(grant.subject)
            .or_default()
            .entry((grant.scope, step(grant), at.source))
            .or_default();
        // A row joins the resources that have the same verbs, or the names of one resource.
        let named = (!access.values(Axis::Name).is_empty())
            .then(|| [Axis::Group, Axis::Resource].map(|axis| access.values(axis)));
        let row = block
            .entry((
                access.values(Axis::Verb),
                named,
                risk,
                permission.is_inert(),
            ))
            .or_insert_with_key(|&(.., is_inert)| Row {
                is_inert,
                ..Row::new(access, risk, at.line)
            });
        row.has_later_rules |= row.line != at.line;
        row.line = row.line.min(at.line);
        row.add(access);
    }
    let severity = |row: &Row| row.risk.map(|(severity, _)| severity);
    let worst = |block: &Block| block.rows.first().and_then(severity);
    let mut sections = Vec::new();
    for (subject, by_source) in tree {
        // Copies in many namespaces are one block.
        let mut blocks: Vec<Block> = Vec::new();
        let mut positions = BTreeMap::new();
        for ((scope, step, source), rows) in by_source {
            let content: Vec<_> = rows
                .iter()
                .map(|(key, row)| (*key, row.targets.clone(), row.names.clone()))
                .collect();
            let position = *positions
                .entry((scope.is_some(), step.clone(), source.clone(), content))
                .or_insert(blocks.len());
            if position == blocks.len() {
                let mut rows: Vec<Row> = rows.into_values().collect();
                rows.sort_by_key(|row| (Reverse(severity(row)), row.line));
                blocks.push(Block {
                    scopes: Vec::new(),
                    step,
                    at: Location { source, line: 0 },
                    rows,
                });
            }
            blocks[position].scopes.push(scope);
        }
        blocks.sort_by_key(|block| Reverse(worst(block)));
        let users = users.remove(&subject).unwrap_or_default();
        sections.push(Section {
            subject,
            users,
            blocks,
        });
    }
    sections.sort_by_key(|section| Reverse(section.blocks.first().and_then(worst)));
    sections
}

impl Block<'_> {
    fn place(&self) -> String {
        match &self.scopes[..] {
            [only] => scope_text(*only),
            several => format!("in {}", listed(several.iter().flatten(), 10)),
        }
    }
}

impl Section<'_> {
    fn is_role(&self) -> bool {
        self.subject.kind == SubjectKind::ClusterRole
    }

    fn heirs(&self) -> &'static str {
        match self.subject.name {
            "view" if self.is_role() => ", and through it edit and admin",
            "edit" if self.is_role() => ", and through it admin",
            _ => "",
        }
    }

    fn users(&self, quote: impl Fn(&str) -> String) -> Option<String> {
        let label = if self.subject.kind == SubjectKind::Group {
            "members"
        } else {
            "and likewise the users"
        };
        let names = listed(self.users.iter().map(|name| quote(name)), MOST_LISTED);
        (!self.users.is_empty()).then(|| format!("{label}: {names}"))
    }

    /// `mark` stands before each row, after its line number.
    pub(crate) fn write(&self, page: &mut Page, (mark_style, mark): (Style, &str)) {
        page.gap();
        page.put(BOLD, &format!("{}{}", self.subject, self.heirs()))
            .end_line();
        if let Some(users) = self.users(str::to_owned) {
            page.line(2, PLAIN, &users);
        }
        for block in &self.blocks {
            let place = if self.is_role() {
                "wherever it is bound".into()
            } else {
                block.place()
            };
            page.line(2, PLAIN, &format!("{place}: {}", block.step));
            page.place(2, &block.at);
            for row in &block.rows {
                let line = if row.line == 0 {
                    String::new()
                } else {
                    format!(
                        "{}{}",
                        row.line,
                        if row.has_later_rules { ".." } else { "" }
                    )
                };
                row.write(
                    page,
                    (
                        if mark == "|" { DIM } else { mark_style },
                        &format!("{line:>7} {mark} "),
                    ),
                );
            }
        }
    }

    pub(super) fn add_to(&self, document: &mut Document, with_risk: bool) {
        let mut whole = String::new();
        self.write_markdown(&mut whole, with_risk);
        let rows = || self.blocks.iter().flat_map(|block| &block.rows);
        let gravest = rows()
            .filter_map(|row| row.risk)
            .max()
            .map(|(severity, id)| format!(", up to **{}** {id}", severity.name()));
        let folded = format!(
            "- {}: {}{}\n",
            code(&self.subject.to_string()),
            counted(rows().count(), "row"),
            gravest.unwrap_or_default()
        );
        document.add(whole, folded);
    }

    fn write_markdown(&self, out: &mut String, with_risk: bool) {
        out.push_str(&format!(
            "#### {}{}\n\n",
            code(&self.subject.to_string()),
            self.heirs()
        ));
        out.extend(self.users(code).map(|users| users + "\n\n"));
        let rows = self.blocks.iter().flat_map(|block| {
            block.rows.iter().enumerate().map(move |(index, row)| {
                let risk = row
                    .risk
                    .map(|(severity, id)| format!("**{}** {id}", severity.name()))
                    .unwrap_or_default();
                let place = match block.scopes[..] {
                    _ if self.is_role() => "where bound".into(),
                    [None] => "cluster-wide".into(),
                    _ => listed(
                        block
                            .scopes
                            .iter()
                            .flatten()
                            .map(|namespace| code(namespace)),
                        10,
                    ),
                };
                let source = if index == 0 {
                    format!(
                        "{}<br>{}",
                        code(&block.at.on(row.line).to_string()),
                        markdown::text(&block.step)
                    )
                } else {
                    format!("line {}", row.line)
                };
                let cells = [
                    place,
                    code(&row.verbs()),
                    row.target_lines(code).join("<br>"),
                    source,
                ];
                [risk]
                    .into_iter()
                    .chain(cells)
                    .skip(usize::from(!with_risk))
                    .collect()
            })
        });
        markdown::table(
            out,
            &["Risk", "Where", "Verbs", "Resources", "Source"][usize::from(!with_risk)..],
            rows,
        );
    }
}
