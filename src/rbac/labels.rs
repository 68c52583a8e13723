//! Labels and annotations.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use litemap::LiteMap;
use serde::Deserialize;

type Text = Arc<str>;

/// Sorted, small and cheap to copy: a large set has the same few labels on every object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "BTreeMap<Text, Text>")]
pub struct Labels(LiteMap<Text, Text>);

pub(crate) fn labels<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Labels {
    Labels(
        pairs
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect(),
    )
}

impl Labels {
    /// The value under `key`, or `""`.
    pub fn value(&self, key: &str) -> &str {
        self.get(key).map_or("", |value| value)
    }

    /// Adds `others`, which win.
    pub fn overlay(&mut self, others: &Labels) {
        if self.is_empty() {
            self.clone_from(others);
        } else if self != others {
            self.0.extend(
                others
                    .iter()
                    .map(|(key, value)| (key.clone(), value.clone())),
            );
        }
    }
}

impl From<BTreeMap<Text, Text>> for Labels {
    fn from(sorted: BTreeMap<Text, Text>) -> Self {
        Self(LiteMap::from_sorted_store_unchecked(
            sorted.into_iter().collect(),
        ))
    }
}

impl Deref for Labels {
    type Target = LiteMap<Text, Text>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Labels {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
