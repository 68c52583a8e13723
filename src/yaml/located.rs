//! A value that knows its line.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// A value with the line that it starts on. The line plays no part in comparing or writing it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename = "$Located")]
pub struct Located<T>(pub u32, pub T);

impl<T> Located<T> {
    pub fn line(&self) -> u32 {
        self.0
    }
}

impl<T> From<T> for Located<T> {
    fn from(computed: T) -> Self {
        Self(0, computed)
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.1
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
    }
}

impl<T: Serialize> Serialize for Located<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.1.serialize(serializer)
    }
}
