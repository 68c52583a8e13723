//! `pin.lock`: what an entry of the lock answers, and where the answer came from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::safe_name;
use crate::diagnostic::{Code, Diagnostic, Location, Message, ToMessage, message};
use crate::yaml::{self, Node};

pub(crate) const PIN_FILE: &str = "pin.lock";
const FORMAT: u64 = 1;

/// A question that only the network can answer. Each has one entry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub(crate) enum Key {
    /// A package's channels and entries, or the fact that the catalog has none of that name.
    Package {
        source: Source,
        name: String,
    },
    /// Which packages provide `api`, written `Kind.version.group`. If that is empty, all of them.
    Providers {
        source: Source,
        api: String,
    },
    /// An empty `range` asks for the newest.
    Chart {
        repository: String,
        name: String,
        range: String,
    },
    /// An empty `revision` asks for the default branch.
    Git {
        url: String,
        revision: String,
    },
    File {
        url: String,
    },
}

/// A catalog, under the name that Subscriptions or ClusterExtensions know it by.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Source {
    pub name: String,
    /// Empty if the catalog is in files, and only its bundles are pulled.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub image: String,
    /// Where the catalog is in the image, if not where its label says.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// The image that its object names, if the input has one. A setting may override that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<String>,
}

/// What the input asks of the lock.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Want {
    Entry(Key),
    /// It is stored in the entry of its package.
    Bundle {
        package: Key,
        csv: String,
        image: String,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    #[serde(flatten)]
    pub key: Key,
    /// Of the catalog's image, the chart's archive or the file; or the commit.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// Of a chart.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The catalog has no such package.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
    /// By the name of the CSV.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bundles: BTreeMap<String, BundlePin>,
    /// The providers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
    /// What is known of a commit. See [`git_tree`](super::git_tree).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tree: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct BundlePin {
    /// Both are empty for a bundle that the catalog holds inline.
    pub image: String,
    pub digest: String,
}

impl Want {
    pub(crate) fn key(&self) -> &Key {
        let (Self::Entry(key) | Self::Bundle { package: key, .. }) = self;
        key
    }
}

impl Key {
    pub(crate) fn chart(repository: &str, name: &str, range: &str) -> Self {
        Self::Chart {
            repository: without_login(repository).trim_end_matches('/').into(),
            name: name.into(),
            range: range.trim().into(),
        }
    }

    pub(crate) fn git(url: &str, revision: &str) -> Self {
        let revision = if revision == "HEAD" { "" } else { revision };
        Self::Git {
            url: without_login(url).trim_end_matches('/').into(),
            revision: revision.into(),
        }
    }

    pub(crate) fn source(&self) -> Option<&Source> {
        match self {
            Self::Package { source, .. } | Self::Providers { source, .. } => Some(source),
            _ => None,
        }
    }

    /// What `--only` calls it, and what its folder is named after.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Package { name, .. } | Self::Providers { api: name, .. } => name,
            Self::Chart { name: path, .. }
            | Self::Git { url: path, .. }
            | Self::File { url: path } => path
                .rsplit(['/', ':'])
                .next()
                .unwrap_or(path)
                .trim_end_matches(".git"),
        }
    }
}

/// An image's reference without its tag and digest.
pub(crate) fn repository_of(image: &str) -> &str {
    let named = image.split('@').next().unwrap_or(image);
    match named.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => repository,
        _ => named,
    }
}

/// A URL may hold a password or a token. Only SSH needs its user.
pub(crate) fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.trim().split_once("://") else {
        return url.trim().into();
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    match authority.rsplit_once('@') {
        Some((login, _)) if !scheme.ends_with("ssh") || login.contains(':') => {
            format!("{scheme}://{}", &rest[login.len() + 1..])
        }
        _ => url.trim().into(),
    }
}

impl ToMessage for Key {
    fn to_message(&self) -> Message {
        let catalog = |source: &Source| match &*source.image {
            "" => source.name.to_message(),
            image => message!("{} ({})", source.name, image),
        };
        let at = |version: &str| match version {
            "" => Message::default(),
            version => message!(" at {}", version),
        };
        match self {
            Self::Package { source, name } => {
                message!("the package {} of {}", name, catalog(source))
            }
            Self::Providers { source, api } => {
                message!("the providers of {} in {}", api, catalog(source))
            }
            Self::Chart {
                repository,
                name,
                range,
            } => {
                message!("the chart {}{} from {}", name, at(range), repository)
            }
            Self::Git { url, revision } => message!("the repository {}{}", url, at(revision)),
            Self::File { url } => message!("the file {}", url),
        }
    }
}

impl ToMessage for Want {
    fn to_message(&self) -> Message {
        match self {
            Self::Entry(key) => key.to_message(),
            Self::Bundle { csv, .. } => message!("the bundle {}", csv),
        }
    }
}

impl Pin {
    pub(crate) fn new(key: Key, digest: &str) -> Self {
        Self {
            key,
            digest: digest.into(),
            version: String::new(),
            absent: false,
            bundles: BTreeMap::new(),
            packages: Vec::new(),
            tree: BTreeMap::new(),
        }
    }

    /// The error has the code [`Code::LockFormat`] if a later release wrote it.
    pub(crate) fn parse(bytes: &[u8], at: &Location) -> Result<Self, Diagnostic> {
        let damaged = || {
            Diagnostic::error(
                Code::Lock,
                "this file of the lock is damaged, perhaps by a merge",
            )
            .at(at)
            .help("run `rolecast vendor`, which writes its folder afresh")
        };
        let text = yaml::decode_text(bytes);
        let [chunk] = &yaml::split(&text)[..] else {
            return Err(damaged());
        };
        let written = chunk.parse().map_err(|_| damaged())?.to_json();
        match written["format"].as_u64() {
            Some(FORMAT) => serde_json::from_value(written).map_err(|_| damaged()),
            Some(later) if later > FORMAT => {
                let cause = "a later release of rolecast wrote this file of the lock";
                Err(Diagnostic::error(Code::LockFormat, cause)
                    .at(at)
                    .help("upgrade rolecast"))
            }
            _ => Err(damaged()),
        }
    }

    pub(crate) fn text(&self) -> String {
        const ORDER: [&str; 10] = [
            "kind",
            "name",
            "api",
            "source",
            "repository",
            "range",
            "url",
            "revision",
            "version",
            "digest",
        ];
        let written = serde_json::to_value(self).unwrap_or_default();
        let mut fields: Vec<_> = written.as_object().into_iter().flatten().collect();
        fields.sort_by_key(|(key, _)| {
            ORDER
                .iter()
                .position(|known| known == key)
                .unwrap_or(ORDER.len())
        });
        let fields = fields
            .into_iter()
            .map(|(key, value)| (&**key, Node::of_json(value, 0)));
        let mut text = format!("# Written by `rolecast vendor`. Do not edit.\nformat: {FORMAT}\n");
        yaml::write_document(&mut text, &Node::map(fields), 0);
        text
    }

    /// In the entry. With no version in the path, an upgrade is an edit.
    pub(crate) fn manifests_of(&self, csv: &str) -> PathBuf {
        let folder = if self.bundles.len() > 1 {
            safe_name(csv)
        } else {
            String::new()
        };
        PathBuf::from(folder).join("manifests")
    }
}
