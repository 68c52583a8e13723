//! A package as OLM's resolvers see it: channels of entries, whatever they were read from.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;

use super::metadata::word_at;
use super::range::{Range, Syntax, parse_version};
use crate::diagnostic::{Code, Diagnostic, Location, Message, ToMessage, message, values};
use crate::tree::Entry;
use crate::yaml::Node;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Api {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Api {
    fn from_node(node: &Node) -> Self {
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
    All(Vec<Requirement>),
    Any(Vec<Requirement>),
    /// A `not` or `cel` constraint.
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
            .or_else(|| value.get("any").map(parts).map(Self::Any))
            .unwrap_or(Self::Opaque)
    }

    /// The same for two that differ only in the versions that they allow.
    pub(crate) fn without_versions(&self) -> Vec<&str> {
        match self {
            Self::Package { name, .. } => vec![name],
            Self::Api(api) => vec![&api.group, &api.kind],
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().flat_map(Self::without_versions).collect()
            }
            Self::Opaque => Vec::new(),
        }
    }

    /// Whether `entry` alone meets a requirement for a package or an API.
    pub(crate) fn is_met_by(&self, entry: &BundleInfo) -> bool {
        match self {
            Self::Package { name, range } => {
                *name == entry.package && entry.is_in(range, Syntax::Dependency)
            }
            Self::Api(api) => entry.provides.contains(api),
            _ => false,
        }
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
            Self::Api(api) => message!(
                "the API {}",
                format!("{}.{}.{}", api.kind, api.version, api.group)
            ),
            Self::All(parts) => joined(parts, " and "),
            Self::Any(parts) => joined(parts, " or "),
            Self::Opaque => {
                "a `not`, `cel` or label constraint that rolecast cannot evaluate".into()
            }
        }
    }
}

/// The document of a file-based catalog that holds a bundle's manifests.
#[derive(Clone, Debug)]
pub(crate) struct Inline {
    pub file: Entry,
    /// Among the file's documents.
    pub position: usize,
}

/// One bundle, without its content.
#[derive(Clone, Debug)]
pub(crate) struct BundleInfo {
    pub package: String,
    /// The CSV's name.
    pub name: String,
    pub version: Option<Version>,
    pub image: String,
    pub inline: Option<Inline>,
    pub provides: Vec<Api>,
    pub requires: Vec<Requirement>,
    pub is_deprecated: bool,
    pub at: Location,
}

impl BundleInfo {
    pub(crate) fn new(package: &str, name: &str, at: &Location) -> Self {
        Self {
            package: package.into(),
            name: name.into(),
            version: None,
            image: String::new(),
            inline: None,
            provides: Vec::new(),
            requires: Vec::new(),
            is_deprecated: false,
            at: at.clone(),
        }
    }

    pub(crate) fn add_properties(&mut self, properties: &[Node]) {
        for property in properties {
            match (property.text_at(&["type"]), property.get("value")) {
                ("olm.package", Some(value)) => {
                    self.version = parse_version(&word_at(value, "version"))
                }
                ("olm.gvk", Some(value)) => self.provides.push(Api::from_node(value)),
                _ => self
                    .requires
                    .extend(Requirement::from_property(property, false)),
            }
        }
    }

    pub(crate) fn is_in(&self, range: &str, syntax: Syntax) -> bool {
        self.version
            .as_ref()
            .zip(Range::parse(range, syntax))
            .is_some_and(|(version, range)| range.contains(version))
    }
}

/// A bundle's place in a channel.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChannelEntry {
    pub name: String,
    pub replaces: String,
    pub skips: Vec<String>,
    pub skip_range: String,
}

impl ChannelEntry {
    pub(crate) fn succeeds(&self, installed: &BundleInfo) -> bool {
        self.replaces == installed.name
            || self.skips.contains(&installed.name)
            || installed.is_in(&self.skip_range, Syntax::Dependency)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Channel {
    pub entries: Vec<ChannelEntry>,
    /// In a file-based catalog this is not stated, and follows from the members.
    pub head: Option<String>,
}

impl Channel {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|member| member.name == name)
    }
}

/// What the channels are known from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Catalog,
    PackageFile,
    Annotations,
    /// The bundles state no channels, or state them while a catalog that is not here decides.
    Unknown,
}

#[derive(Clone, Debug)]
pub(crate) struct Package {
    pub name: String,
    pub at: Location,
    pub basis: Basis,
    pub default_channel: String,
    pub channels: BTreeMap<String, Channel>,
    pub bundles: BTreeMap<String, BundleInfo>,
    /// The input itself has a bundle of it.
    pub is_in_input: bool,
}

impl Package {
    pub(crate) fn bundle(&self, name: &str) -> Result<&BundleInfo, Diagnostic> {
        self.bundles.get(name).ok_or_else(|| {
            Diagnostic::error(
                Code::MissingBundle,
                message!("the package {} has no bundle {}", self.name, name),
            )
            .help(message!(
                "add it with --catalog; at hand are {}",
                values(self.bundles.keys().rev())
            ))
        })
    }

    pub(crate) fn channel(&self, name: &str) -> Result<&Channel, Diagnostic> {
        self.channels.get(name).ok_or_else(|| {
            let known = if self.channels.is_empty() {
                "none".into()
            } else {
                values(self.channels.keys())
            };
            Diagnostic::error(
                Code::Channel,
                message!(
                    "the package {} has no channel {} in the bundles and catalogs at hand",
                    self.name,
                    name
                ),
            )
            .help(message!(
                "its channels are {}. If an overlay sets the channel, name that overlay as PATH; \
                 otherwise add the channel's bundles with --catalog, or choose one with --pin",
                known
            ))
        })
    }

    /// The default channel first, then the others by name.
    pub(crate) fn preferred_channels(&self) -> impl Iterator<Item = &String> {
        let default = self
            .channels
            .keys()
            .filter(|name| **name == self.default_channel);
        default.chain(
            self.channels
                .keys()
                .filter(|name| **name != self.default_channel),
        )
    }

    /// The head, then along `replaces`, without the entries that any other skips.
    pub(crate) fn channel_order(&self, name: &str) -> Result<Vec<&BundleInfo>, Diagnostic> {
        let channel = self.channel(name)?;
        let members: BTreeMap<&String, &ChannelEntry> = channel
            .entries
            .iter()
            .map(|member| (&member.name, member))
            .collect();
        let skipped: BTreeSet<&String> = channel
            .entries
            .iter()
            .flat_map(|member| &member.skips)
            .collect();
        let replaced: BTreeSet<&String> = channel
            .entries
            .iter()
            .map(|member| &member.replaces)
            .collect();
        let heads: Vec<&String> = match &channel.head {
            Some(head) => vec![head],
            None => members
                .keys()
                .copied()
                .filter(|name| !skipped.contains(name) && !replaced.contains(name))
                .collect(),
        };
        let [head] = heads[..] else {
            return Err(Diagnostic::error(
                Code::Channel,
                message!(
                    "the channel {} of {} has {} heads, and needs one",
                    name,
                    self.name,
                    heads.len()
                ),
            )
            .at(&self.at)
            .help("OLM refuses such a catalog; correct its `replaces` and `skips`"));
        };
        let mut order = vec![self.bundle(head)?];
        let mut seen = BTreeSet::from([head]);
        let mut current = members.get(head);
        while let Some(next) = current
            .and_then(|member| members.get(&member.replaces))
            .filter(|next| seen.insert(&next.name))
        {
            if !skipped.contains(&next.name) {
                order.extend(self.bundles.get(&next.name));
            }
            current = Some(next);
        }
        Ok(order)
    }

    /// Highest version first.
    pub(crate) fn by_version(&self) -> Vec<&BundleInfo> {
        let mut entries: Vec<&BundleInfo> = self.bundles.values().collect();
        entries.sort_by(|a, b| b.version.cmp(&a.version));
        entries
    }
}
