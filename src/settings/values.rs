//! Values that settings share, spelled the same as a flag and in a file.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;

use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An upstream release. A missing patch number is 0, and any suffix is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u64, pub u64, pub u64);

impl FromStr for Release {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let core = text
            .trim()
            .trim_start_matches(['v', 'V'])
            .split(['-', '+'])
            .next()
            .unwrap_or_default();
        match core
            .split('.')
            .map(str::parse)
            .collect::<Result<Vec<u64>, _>>()
            .as_deref()
        {
            Ok(&[major, minor]) => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err("expected a version such as 1.46.0"),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// `PACKAGE=CSV`.
#[derive(Clone, Debug, PartialEq)]
pub struct BundleChoice {
    pub package: String,
    pub csv: String,
}

impl FromStr for BundleChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (package, csv) = pair(text).ok_or("expected PACKAGE=CSV")?;
        Ok(Self { package, csv })
    }
}

impl fmt::Display for BundleChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.package, self.csv)
    }
}

/// `SOURCE=REF`.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceImage {
    pub source: String,
    pub image: String,
}

impl FromStr for SourceImage {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (source, image) = pair(text).ok_or("expected SOURCE=REF")?;
        Ok(Self { source, image })
    }
}

impl fmt::Display for SourceImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.source, self.image)
    }
}

fn pair(text: &str) -> Option<(String, String)> {
    let (name, value) = text.split_once('=')?;
    let (name, value) = (name.trim(), value.trim());
    (!name.is_empty() && !value.is_empty()).then(|| (name.into(), value.into()))
}

/// `[SOURCE=]PATH`. A path with `=` in its first part can be written `./a=b`.
#[derive(Clone, Debug, PartialEq)]
pub struct CatalogPath {
    pub source: Option<String>,
    pub path: PathBuf,
}

impl FromStr for CatalogPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (source, path) = match text.split_once('=') {
            Some((source, path)) if !source.contains(['/', '\\']) => (source, path),
            _ => ("", text),
        };
        if path.is_empty() {
            return Err("expected PATH or SOURCE=PATH");
        }
        Ok(Self {
            source: Some(source)
                .filter(|source| !source.is_empty())
                .map(Into::into),
            path: path.into(),
        })
    }
}

impl fmt::Display for CatalogPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}={}",
            self.source.as_deref().unwrap_or_default(),
            self.path.display()
        )
    }
}

macro_rules! serde_as_text {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
            }
        }
    )*};
}

serde_as_text!(Release, BundleChoice, SourceImage, CatalogPath);

/// A list, a single value, or for `A=B` values a map from each A to its B.
pub(crate) fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Vec<T>>, D::Error> {
    struct Values<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Values<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list, or text (in quotes if it looks like a number or a boolean)")
        }

        fn visit_unit<E>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(StrDeserializer::new(text))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items))
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Vec<T>, A::Error> {
            let mut values = Vec::new();
            while let Some((key, value)) = entries.next_entry::<String, String>()? {
                values.push(T::deserialize(StrDeserializer::<A::Error>::new(&format!(
                    "{key}={value}"
                )))?);
            }
            Ok(values)
        }
    }

    deserializer.deserialize_any(Values(PhantomData)).map(Some)
}

pub(crate) fn comma_separated<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    let lists: Vec<String> = one_or_many(deserializer)?.unwrap_or_default();
    Ok(Some(
        lists
            .iter()
            .flat_map(|list| list.split(','))
            .map(|item| item.trim().into())
            .collect(),
    ))
}

/// An item of a flag's comma-separated list.
pub(crate) fn trimmed(item: &str) -> Result<String, std::convert::Infallible> {
    Ok(item.trim().into())
}
