//! What a bundle depends on.

use std::fmt;

use super::metadata::word_at;
use super::package::BundleInfo;
use super::range::Syntax;
use crate::diagnostic::{Message, ToMessage, message};
use crate::yaml::Node;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Api {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.kind, self.version, self.group)
    }
}

impl Api {
    /// The reverse of `to_string`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '.').map(String::from);
        Some(Self {
            kind: parts.next()?,
            version: parts.next()?,
            group: parts.next()?,
        })
    }

    pub(super) fn from_node(node: &Node) -> Self {
        Self {
            group: word_at(node, "group"),
            version: word_at(node, "version"),
            kind: word_at(node, "kind"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Requirement {
    Package {
        name: String,
        range: String,
    },
    Api(Api),
    /// Like the others, a compound one must be met by a single bundle.
    ///
    /// <https://github.com/operator-framework/operator-lifecycle-manager/blob/992bb09/pkg/controller/registry/resolver/resolver.go> (`convertConstraints`)
    All(Vec<Requirement>),
    Any(Vec<Requirement>),
    Not(Vec<Requirement>),
    /// A `cel` or label constraint.
    Opaque,
}

impl Requirement {
    /// Reads a bundle's property, or an item of its `dependencies.yaml`, where the types lack
    /// `.required`.
    pub(crate) fn from_property(property: &Node, is_dependency: bool) -> Option<Self> {
        let (kind, value) = (property.text_at(&["type"]), property.get("value")?);
        let required = if is_dependency {
            Some(kind.trim_end_matches(".required"))
        } else {
            kind.strip_suffix(".required")
        };
        match required {
            Some("olm.package") => Some(Self::package(value)),
            Some("olm.gvk") => Some(Self::Api(Api::from_node(value))),
            _ if kind == "olm.constraint" => Some(Self::constraint(value)),
            Some("olm.label") => Some(Self::Opaque),
            _ => None,
        }
    }

    fn package(value: &Node) -> Self {
        let first_of = |keys: [&str; 2]| {
            keys.map(|key| word_at(value, key))
                .into_iter()
                .find(|word| !word.is_empty())
                .unwrap_or_default()
        };
        Self::Package {
            name: first_of(["packageName", "name"]),
            range: first_of(["versionRange", "version"]),
        }
    }

    fn constraint(value: &Node) -> Self {
        let parts = |group: &Node| {
            group
                .items_at("constraints")
                .iter()
                .map(Self::constraint)
                .collect()
        };
        let constraint = value.get("package").map(Self::package);
        let constraint = constraint.or_else(|| value.get("gvk").map(Api::from_node).map(Self::Api));
        let constraint = constraint.or_else(|| value.get("all").map(parts).map(Self::All));
        constraint
            .or_else(|| value.get("not").map(parts).map(Self::Not))
            .or_else(|| value.get("any").map(parts).map(Self::Any))
            .unwrap_or(Self::Opaque)
    }

    /// The same for two that differ only in the versions that they allow.
    pub(crate) fn without_versions(&self) -> Vec<&str> {
        match self {
            Self::Package { name, .. } => vec![name],
            Self::Api(api) => vec![&api.group, &api.kind],
            Self::All(parts) | Self::Any(parts) | Self::Not(parts) => {
                parts.iter().flat_map(Self::without_versions).collect()
            }
            Self::Opaque => Vec::new(),
        }
    }

    pub(crate) fn is_met_by(&self, entry: &BundleInfo) -> bool {
        self.verdict(entry) == Some(true)
    }

    /// `None` where that depends on a part that cannot be evaluated.
    fn verdict(&self, entry: &BundleInfo) -> Option<bool> {
        let has_part = |parts: &[Self], wanted: bool| {
            let verdicts: Vec<_> = parts.iter().map(|part| part.verdict(entry)).collect();
            match (verdicts.contains(&Some(wanted)), verdicts.contains(&None)) {
                (false, true) => None,
                (found, _) => Some(found),
            }
        };
        match self {
            Self::Package { name, range } => {
                Some(*name == entry.package && entry.is_in(range, Syntax::Dependency))
            }
            Self::Api(api) => Some(entry.provides.contains(api)),
            Self::All(parts) => has_part(parts, false).map(|fails| !fails),
            Self::Any(parts) => has_part(parts, true),
            Self::Not(parts) => has_part(parts, true).map(|holds| !holds),
            Self::Opaque => None,
        }
    }

    /// Itself and each of its parts, at any depth.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        let mut all = vec![self];
        if let Self::All(parts) | Self::Any(parts) | Self::Not(parts) = self {
            all.extend(parts.iter().flat_map(Self::parts));
        }
        all
    }
}

impl ToMessage for Requirement {
    fn to_message(&self) -> Message {
        let joined =
            |parts: &[Requirement], word| Message::join(parts.iter().map(Self::to_message), word);
        match self {
            Self::Package { name, range } => {
                message!("the package {} in the range {}", name, range)
            }
            Self::Api(api) => message!("the API {}", api.to_string()),
            Self::All(parts) => message!("(one bundle with {})", joined(parts, " and ")),
            Self::Any(parts) => message!("({})", joined(parts, " or ")),
            Self::Not(parts) => message!("(anything but {})", joined(parts, " or ")),
            Self::Opaque => "a `cel` or label constraint that rolecast cannot evaluate".into(),
        }
    }
}
