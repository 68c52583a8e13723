//! Writes the RBAC set: as a stream, as a folder, or into a list of other objects.

pub(crate) mod folder;
mod manifest;
pub(crate) mod stream;
