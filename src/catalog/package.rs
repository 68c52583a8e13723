//! A package as OLM's resolvers see it: channels of entries, whatever they were read from.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;

use super::metadata::word_at;
use super::range::{Range, Syntax, parse_version};
use super::requirement::{Api, Requirement};
use crate::diagnostic::{Code, Diagnostic, Location, message, values};
use crate::tree::Entry;
use crate::yaml::Node;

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
    /// By `olm.deprecations`, which only warns.
    pub is_deprecated: bool,
    /// By the property `olm.deprecated`, for which OLM v0 never installs it.
    ///
    /// <https://github.com/operator-framework/operator-lifecycle-manager/blob/992bb09/pkg/controller/registry/resolver/variable_types.go>
    pub is_prohibited: bool,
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
            is_prohibited: false,
            at: at.clone(),
        }
    }

    pub(crate) fn add_properties(&mut self, properties: &[Node]) {
        for property in properties {
            match (property.text_at(&["type"]), property.get("value")) {
                ("olm.package", Some(value)) => {
                    self.version = parse_version(&word_at(value, "version"))
                }
                ("olm.deprecated", _) => self.is_prohibited = true,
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
    /// Bundle folders that are left out of all the above.
    pub broken: Vec<BrokenBundle>,
}

/// A bundle's folder that cannot be read. It matters only where it could be the one chosen.
#[derive(Clone, Debug)]
pub(crate) struct BrokenBundle {
    pub error: Box<Diagnostic>,
    /// As far as its CSV or the name of its folder tells.
    pub version: Option<Version>,
    /// Empty if they are not known.
    pub channels: Vec<String>,
}

impl Package {
    /// Fails if a broken bundle may be ahead of `chosen`, which is `None` if no sound one fits.
    /// `channel` is the one that is asked for, if any: a newer bundle may change the default.
    pub(crate) fn check_unrivalled(
        &self,
        chosen: Option<&BundleInfo>,
        channel: &str,
        wanted: Option<&Requirement>,
    ) -> Result<(), Diagnostic> {
        let newest = || {
            self.bundles
                .values()
                .filter_map(|bundle| bundle.version.as_ref())
                .max()
        };
        let to_beat = chosen.map_or_else(newest, |chosen| chosen.version.as_ref());
        for broken in &self.broken {
            let is_older = broken.version.is_some() && broken.version.as_ref() < to_beat;
            let is_elsewhere = self.basis != Basis::Unknown
                && !channel.is_empty()
                && !broken.channels.is_empty()
                && broken.channels.iter().all(|own| own != channel);
            let as_known = BundleInfo {
                version: broken.version.clone(),
                ..BundleInfo::new(&self.name, "", &self.at)
            };
            let is_out_of_range = broken.version.is_some()
                && wanted.is_some_and(|wanted| {
                    matches!(wanted, Requirement::Package { .. }) && !wanted.is_met_by(&as_known)
                });
            if !is_older && !is_elsewhere && !is_out_of_range {
                return Err((*broken.error).clone());
            }
        }
        Ok(())
    }

    pub(crate) fn bundle(&self, name: &str) -> Result<&BundleInfo, Diagnostic> {
        let may_be_it = |broken: &&BrokenBundle| {
            broken
                .version
                .as_ref()
                .is_none_or(|version| name.ends_with(&version.to_string()))
        };
        if !self.bundles.contains_key(name)
            && let Some(broken) = self.broken.iter().find(may_be_it)
        {
            return Err((*broken.error).clone());
        }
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
        let is_in_it = |broken: &&BrokenBundle| broken.channels.iter().any(|own| own == name);
        if !self.channels.contains_key(name)
            && let Some(broken) = self.broken.iter().find(is_in_it)
        {
            return Err((*broken.error).clone());
        }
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
