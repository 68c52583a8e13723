//! A cluster's units, to its inventory: manifests by kind, and the ledger that accounts for them.

mod builds;
mod inventory;
mod ledger;
mod loader;
mod opaque;

pub use builds::Builds;
pub use inventory::Inventory;
pub use ledger::{Ledger, Unread};
pub use loader::{Loader, Overlays};
