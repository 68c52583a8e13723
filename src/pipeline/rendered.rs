//! Whether a folder with rolecast's header is really its output.
//!
//! Anybody can write the header. So the folder is passed over only if all of it equals what is
//! computed: with a part left out, a changed role could lose the binding that shows whom it serves.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::site::Site;
use crate::deploy::Cluster;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::evaluate::Evaluation;
use crate::fingerprint::Fingerprint;
use crate::model::Generated;
use crate::output::stream;
use crate::rbac::{Class, Object};
use crate::settings::Settings;

/// What the installers of each cluster compute, as `render` would write it.
pub(crate) struct Computed {
    clusters: Vec<Output>,
    rendered_folders: usize,
}

struct Output {
    cluster: String,
    /// Where the config has it rendered.
    place: Option<PathBuf>,
    objects: HashSet<Fingerprint>,
}

fn as_written(object: &Object) -> Fingerprint {
    Fingerprint::of(stream::file(object, Generated { all: false }))
}

impl Computed {
    pub(crate) fn new<'a>(
        site: &Site,
        clusters: impl Iterator<Item = (&'a Option<String>, &'a Settings, &'a Evaluation)>,
        rendered_folders: usize,
    ) -> Self {
        let mut computed = Self {
            clusters: Vec::new(),
            rendered_folders,
        };
        if rendered_folders == 0 {
            return computed;
        }
        for (name, settings, evaluation) in clusters {
            let cluster = name.clone().unwrap_or_default();
            let objects = evaluation.objects.iter();
            let installed = objects.filter(|object| object.origin.class != Class::Plain);
            let folder = settings.output.folder_for(&cluster);
            computed.clusters.push(Output {
                place: folder.map(|folder| site.place_of(&folder)),
                objects: installed.map(as_written).collect(),
                cluster,
            });
        }
        computed
    }

    /// The clusters that the folder at `place` is rendered for. If any cluster would do, copying a
    /// file from one folder to another would go unseen.
    fn owners(&self, place: &Path) -> Vec<&Output> {
        let those = |is_owner: &dyn Fn(&Output) -> bool| {
            let owners = self.clusters.iter().filter(|output| is_owner(output));
            owners.collect::<Vec<_>>()
        };
        let by_config = those(&|output| output.place.as_deref() == Some(place));
        if !by_config.is_empty() {
            return by_config;
        }
        let by_name =
            those(&|output| !output.cluster.is_empty() && place.ends_with(&output.cluster));
        if !by_name.is_empty() {
            return by_name;
        }
        let rest = those(&|output| output.place.is_none() && !output.objects.is_empty());
        if self.rendered_folders == 1 || rest.len() == 1 {
            rest
        } else {
            Vec::new()
        }
    }

    /// The note to show in place of a rendered folder, if it adds nothing.
    pub(crate) fn explains(&self, folder: &Cluster, read: &Evaluation) -> Option<Diagnostic> {
        // The written form has no rules for an aggregated role, so it would not show them.
        let hides_rules =
            |object: &Object| object.aggregation().is_some() && !object.rules().is_empty();
        if read.objects.iter().any(hides_rules)
            || !read.ledger.unread().is_empty()
            || !read.installs.is_empty()
        {
            return None;
        }
        let owners = self.owners(folder.places.first()?);
        for object in read.objects.iter().map(as_written) {
            owners.iter().find(|one| one.objects.contains(&object))?;
        }
        let note = message!(
            "the rendered folder {} equals what is computed, and adds nothing",
            folder.name.as_deref().unwrap_or_default()
        );
        Some(Diagnostic::note(Code::OutputFolder, note))
    }
}
