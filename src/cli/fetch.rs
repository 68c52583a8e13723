//! `--fetch`, which vendors into memory what a report would otherwise leave unread.

use clap::Args;

use super::Session;
use crate::diagnostic::Failed;
use crate::lock::Lock;
use crate::pipeline::Side;
use crate::settings::Configuration;
use crate::tree::{self, Files};
use crate::vendor::{Access, Draft, Fetcher};

#[derive(Args)]
pub(crate) struct Fetch {
    /// Fetch what the lock lacks, for this run only
    #[arg(long, help_heading = "Network")]
    fetch: bool,
    #[command(flatten)]
    access: Access,
}

impl Fetch {
    pub(super) fn is_on(&self) -> bool {
        self.fetch
    }

    /// Gives each side a lock with what it needs under each of its configurations.
    pub(super) fn complete(
        &self,
        sides: Vec<(&mut Side, Vec<&Configuration>)>,
        work_tree: &Files,
        session: &mut Session,
    ) -> Result<(), Failed> {
        if !self.fetch {
            return Ok(());
        }
        let diagnostics = &mut session.diagnostics;
        let fetcher = diagnostics.require(Fetcher::new(&self.access, &session.disk.progress))?;
        for (side, configurations) in sides {
            let homes = configurations
                .first()
                .map_or(&[][..], |first| &first.common.input.lock_homes);
            let lock = Lock::new(&side.loader.files, homes);
            let home = lock
                .folder()
                .map(|folder| tree::parent(&folder.path))
                .unwrap_or_default();
            let mut draft = diagnostics.require(Draft::new(&fetcher, &lock, work_tree, home))?;
            draft.builds = side.loader.builds.clone();
            for configuration in configurations {
                draft.fill_for_report(configuration, diagnostics);
            }
            side.lock = Some(draft.lock());
        }
        diagnostics.extend(fetcher.finish());
        Ok(())
    }
}
