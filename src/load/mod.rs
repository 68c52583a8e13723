//! A cluster's units, to its inventory: manifests by kind, and the ledger that accounts for them.

mod inventory;
mod ledger;
mod loader;
mod opaque;
pub(crate) mod redirections;
mod unreached;

pub(crate) use inventory::Inventory;
pub(crate) use ledger::{Ledger, Unread};
pub(crate) use loader::{Loader, Overlays};
