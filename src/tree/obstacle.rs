//! Why something in a tree cannot be read.

use std::io;

use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::fingerprint::Fingerprint;
use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    Missing,
    LinkLoop,
    /// A pipe or a device that a walk met. Opening it might wait for ever.
    Special,
    TooLarge,
    OutsideFence,
    /// With the commit that it should be at, if that is known.
    AbsentSubmodule(Option<String>),
    /// Checked out, but not at the commit that the repository records.
    MovedSubmodule,
    /// A partial clone lacks the blob with this id.
    NotFetched(String),
    /// With the pointer's text, which names the content.
    LfsPointer(String),
    /// It is in a vendored repository, and was not needed when that was stored.
    NotVendored,
    /// In the system's words.
    Other(String),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Missing,
            _ => Self::Other(error.to_string()),
        }
    }
}

impl Obstacle {
    pub fn at(&self, place: &Location) -> Diagnostic {
        let or_exclude = "correct that, or leave it out with --exclude";
        let error = match self {
            Self::Missing => Diagnostic::error(
                Code::CannotRead,
                "cannot read this: there is no such file or folder",
            )
            .help("check the path"),
            Self::LinkLoop => {
                Diagnostic::error(Code::CannotRead, "this link leads in a circle").help(or_exclude)
            }
            Self::Special => Diagnostic::error(Code::CannotRead, "this is not a regular file")
                .help("name it as an argument to read it, or leave it out with --exclude"),
            Self::TooLarge => {
                let cause = message!(
                    "this is larger than the limit of {} MiB",
                    limits::FILE_BYTES / limits::MIB
                );
                Diagnostic::error(Code::Limit, cause)
                    .help("split it, or leave it out with --exclude")
            }
            Self::OutsideFence => Diagnostic::error(
                Code::OutsideRepository,
                "this path leads out of the repository",
            )
            .help("keep every input inside the repository"),
            Self::AbsentSubmodule(_) => {
                Diagnostic::error(Code::Submodule, "this submodule is not checked out").help(
                    "run `git submodule update --init --recursive`, or leave it out with --exclude",
                )
            }
            Self::MovedSubmodule => Diagnostic::error(
                Code::Submodule,
                "this submodule is not at the commit that the repository records",
            )
            .help("run `git submodule update --recursive`, or stage the submodule"),
            Self::NotFetched(_) => {
                Diagnostic::error(Code::Git, "this partial clone has not fetched this file")
                    .help("fetch it, for example with `git fetch --refetch --no-filter`")
            }
            Self::LfsPointer(_) => Diagnostic::error(
                Code::LfsPointer,
                "this is a Git LFS pointer, not the file itself",
            )
            .help("run `git lfs pull`, or leave it out with --exclude"),
            Self::NotVendored => Diagnostic::error(
                Code::Lock,
                "rolecast.lock has this repository, but not this part of it",
            )
            .help("run `rolecast vendor`"),
            Self::Other(cause) => Diagnostic::error(
                Code::CannotRead,
                message!("cannot read this: {}", words(cause)),
            )
            .help(or_exclude),
        };
        error.at(place)
    }

    /// Stands for the content behind the obstacle, as far as the obstacle tells of it.
    pub fn fingerprint(&self) -> Fingerprint {
        match self {
            Self::Missing
            | Self::LinkLoop
            | Self::AbsentSubmodule(Some(_))
            | Self::NotFetched(_)
            | Self::NotVendored
            | Self::LfsPointer(_) => Fingerprint::of(self),
            _ => Fingerprint::unique(),
        }
    }
}
