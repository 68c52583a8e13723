//! One rule, and how a subject comes to have it.

use super::subject::{Subject, SubjectKind};
use super::{Object, Rule};
use crate::diagnostic::Location;
use crate::yaml::Located;

#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub subject: Subject<'a>,
    /// `None` is cluster-wide.
    pub scope: Option<&'a str>,
    /// Absent when the subject is a ClusterRole.
    pub binding: Option<&'a Object>,
    /// The role in which the rule is written. Under aggregation, the binding names another.
    pub role: &'a Object,
    pub rule: &'a Located<Rule>,
    /// The Group objects of the subject that is bound. There are several only if they clash.
    pub(super) group: &'a [Object],
    /// See [`Supplier::via`](super::aggregation::Supplier::via).
    pub(super) via: Option<&'a Object>,
    /// The baseline binds a user-facing role here. What that gains is said once, of the role.
    pub(super) repeats_role: bool,
    /// An object and a line that matter more than the rule does.
    pub(super) because_of: Option<(&'a Object, u32)>,
}

/// A user, as one Group lists it.
#[derive(Clone, Copy)]
pub struct Membership<'a> {
    pub group: &'a Object,
    pub user: &'a Located<String>,
}

impl<'a> Membership<'a> {
    /// The token of a service account is never looked up in Groups.
    pub(super) fn all_of(group: &'a Object) -> impl Iterator<Item = Self> {
        let all = group.members().iter().map(move |user| Self { group, user });
        all.filter(|member| member.subject().namespace.is_empty())
    }

    pub fn subject(&self) -> Subject<'a> {
        Subject::user(self.user)
    }

    pub fn group_subject(&self) -> Subject<'a> {
        Subject::group(&self.group.id.name)
    }
}

impl<'a> Grant<'a> {
    /// Whether this is more than the baseline has by itself.
    pub fn is_from_input(&self) -> bool {
        self.group.iter().any(|group| !group.is_builtin())
            || !(self.cause().is_builtin() || self.repeats_role)
    }

    /// The object to point at: the role, or if that is built in, what in the input leads to it.
    pub fn cause(&self) -> &'a Object {
        if let Some((object, _)) = self.because_of {
            return object;
        }
        let mut in_order = [Some(self.role), self.via, self.binding, self.group.first()]
            .into_iter()
            .flatten();
        let from_input = in_order.find(|object| !object.is_builtin());
        from_input.or(self.binding).unwrap_or(self.role)
    }

    pub fn at(&self) -> Location {
        let cause = self.cause();
        let line = match self.because_of {
            Some((_, line)) => line,
            None if std::ptr::eq(cause, self.role) => self.rule.line(),
            None => 0,
        };
        cause.origin.at.on(line).cited()
    }

    /// Those whom the subject lists, if it is a Group.
    pub fn members(&self) -> impl Iterator<Item = Membership<'a>> + use<'a> {
        let group = if self.subject.kind == SubjectKind::Group {
            self.group
        } else {
            &[]
        };
        group.iter().flat_map(Membership::all_of)
    }

    /// A Group's grant, as one of its members has it.
    pub fn for_member(self, member: Membership<'a>) -> Self {
        Self {
            subject: member.subject(),
            because_of: Some((member.group, member.user.line())),
            ..self
        }
    }

    /// A grant of `use`, where what matters is the content of the SCC.
    pub(crate) fn because_of(self, scc: &'a Object) -> Self {
        Self {
            because_of: Some((scc, 0)),
            repeats_role: false,
            ..self
        }
    }
}
