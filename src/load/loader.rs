//! Reads the units of clusters from one tree. Each file is parsed once, however many use it.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Inventory, Ledger, Unread, opaque, unreached};
use crate::deploy::kustomize::Overlay;
use crate::deploy::{Applied, Builds, Cluster, Found, Gap, Recipe, Unit};
use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::fingerprint::Fingerprint;
use crate::model::{Depth, Manifest, ParsedFile, Reader};
use crate::parallel;
use crate::tree::{self, Entry, Files};
use crate::yaml::{self, KeyCase};

pub(crate) struct Loader {
    pub files: Files,
    pub reader: Reader,
    /// The two sides of a comparison share them.
    pub builds: Arc<Builds>,
    /// By the path that is shown.
    parsed: RefCell<HashMap<PathBuf, ParsedFile>>,
    stdin: OnceCell<Result<ParsedFile, Diagnostic>>,
}

/// How kustomizations and charts are read.
#[derive(Clone, Copy)]
pub(crate) enum Overlays {
    Built,
    /// Their resources as they are written. That shows what they hold, but not what they grant.
    AsWritten,
}

impl Overlays {
    /// The cheapest that shows which kinds a cluster holds. A chart shows nothing until it is built.
    pub(crate) fn to_see_into(cluster: &Cluster) -> Self {
        if cluster
            .recipes()
            .any(|recipe| matches!(recipe, Recipe::Release(_)))
        {
            Self::Built
        } else {
            Self::AsWritten
        }
    }
}

impl Loader {
    pub(crate) fn new(files: &Files, depth: Depth) -> Self {
        Self {
            files: files.clone(),
            reader: Reader::new(depth),
            builds: Arc::default(),
            parsed: RefCell::default(),
            stdin: OnceCell::new(),
        }
    }

    /// In the order of `entries`.
    pub(crate) fn parse<'a>(
        &self,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Vec<ParsedFile> {
        let entries: Vec<(PathBuf, &Entry)> = entries
            .into_iter()
            .map(|entry| (tree::normalized(&entry.path), entry))
            .collect();
        let mut parsed = self.parsed.borrow_mut();
        let unknown: Vec<&(PathBuf, &Entry)> = entries
            .iter()
            .filter(|(path, _)| !parsed.contains_key(path))
            .collect();
        let (files, reader) = (&self.files, self.reader);
        files.progress.inc_length(unknown.len() as u64);
        parsed.extend(parallel::map(&unknown, |(path, entry)| {
            (path.clone(), reader.file(files, entry))
        }));
        entries
            .iter()
            .filter_map(|(path, _)| parsed.get(path).cloned())
            .collect()
    }

    pub(crate) fn parse_found<'a>(
        &self,
        found: impl Iterator<Item = &'a Found> + Clone,
    ) -> Vec<ParsedFile> {
        let mut parsed = self.parse(found.clone().map(|file| &file.entry));
        for (file, found) in parsed.iter_mut().zip(found) {
            file.is_named = found.is_named;
            if !found.is_named {
                file.manifests.retain(|manifest| !is_sdk_base(manifest));
            }
        }
        parsed
    }

    pub(crate) fn resources_of(&self, overlay: &Overlay) -> Vec<ParsedFile> {
        let mut parsed = self.parse(
            overlay
                .resources()
                .map(|input| &input.entry)
                .filter(|entry| !entry.is_missing()),
        );
        for file in &mut parsed {
            // To kustomize, a folder is never a bundle.
            file.entry = None;
        }
        parsed
    }

    pub(crate) fn stdin(&self) -> Result<ParsedFile, Diagnostic> {
        let read = || {
            let bytes = tree::kept_stdin()?;
            let text = yaml::decode_text(bytes);
            if text.trim().is_empty() {
                return Err(Diagnostic::error(Code::Usage, "standard input is empty")
                    .help("check the command that was to write it"));
            }
            Ok(ParsedFile {
                is_named: true,
                ..self.reader.text(&text, &Location::whole("<stdin>"))
            })
        };
        self.stdin.get_or_init(read).clone()
    }

    /// `files` is this tree without what the cluster excludes.
    pub(crate) fn inventory(
        &self,
        cluster: &Cluster,
        files: &Files,
        overlays: Overlays,
    ) -> Result<Inventory, Diagnostic> {
        let (mut inventory, mut parsed) = (Inventory::default(), Vec::new());
        for unit in &cluster.units {
            match unit {
                Unit::Files(found) => parsed.extend(self.parse_found(found.iter())),
                Unit::Stdin => parsed.push(self.stdin()?),
                Unit::Kustomization(overlay) => {
                    parsed.extend(self.kustomization(overlay, overlays, &mut inventory.ledger))
                }
                Unit::Blocked(entry, obstacle) => {
                    parsed.push(ParsedFile::blocked(obstacle, &files.location(&entry.path)))
                }
                Unit::Deployed(_) => {}
                Unit::Trail(trail) => {
                    inventory.ledger.add_gaps(&trail.gaps);
                    inventory.diagnostics.extend(trail.remarks.iter().cloned());
                }
                Unit::Unreached(rest) => {
                    parsed.extend(unreached::enter(rest, self, &mut inventory.ledger))
                }
                Unit::Opaque(unit) => opaque::enter(unit, files, &mut inventory.ledger),
                Unit::Undeployed { strays, all } => self.undeployed(strays, all, &mut inventory),
            }
        }
        let mut groups = Vec::new();
        for applied in self.applied(cluster, overlays) {
            inventory.ledger.add_gaps(&applied.gaps);
            inventory
                .diagnostics
                .extend(applied.remarks.iter().cloned());
            groups.extend(&applied.fallback_groups);
            parsed.push(ParsedFile {
                manifests: applied.manifests.clone(),
                ..ParsedFile::default()
            });
        }
        parsed.push(needed_groups(groups, &parsed));
        for file in &mut parsed {
            file.manifests
                .retain(|manifest| !is_followed(manifest, cluster));
        }
        inventory.add_files(files, parsed);
        Ok(inventory)
    }

    fn kustomization(
        &self,
        overlay: &Arc<Overlay>,
        overlays: Overlays,
        ledger: &mut Ledger,
    ) -> Vec<ParsedFile> {
        let recipe = Recipe::Kustomization(overlay.clone());
        let mut gaps = recipe.gaps();
        let parsed = match (overlays, &overlay.problem) {
            (_, Some(problem)) => Err(problem.clone()),
            (Overlays::AsWritten, None) => {
                gaps.extend(
                    overlay
                        .missing()
                        .map(|missing| Gap::of_failed_build(missing, overlay.fingerprint())),
                );
                Ok(self.resources_of(overlay))
            }
            (Overlays::Built, None) => self
                .builds
                .of(&recipe)
                .map(|built| vec![self.reader.text(&built.text, &built.at)]),
        };
        gaps.extend(
            parsed
                .as_ref()
                .err()
                .map(|failure| Gap::of_failed_build(failure.clone(), overlay.fingerprint())),
        );
        ledger.add_gaps(&gaps);
        parsed.unwrap_or_default()
    }

    /// Builds and reads all that the clusters need, in parallel.
    pub(crate) fn prepare<'c>(&self, clusters: impl IntoIterator<Item = &'c Cluster> + Clone) {
        let (builds, reader): (&Builds, _) = (&self.builds, self.reader);
        builds.prepare(clusters.clone().into_iter().flat_map(Cluster::recipes));
        let deployments: Vec<_> = clusters
            .into_iter()
            .flat_map(Cluster::deployments)
            .collect();
        parallel::map(&deployments, |deployment| {
            _ = deployment.built(builds, reader)
        });
    }

    /// In the order of `cluster`'s deployments.
    fn applied<'c>(&self, cluster: &'c Cluster, overlays: Overlays) -> Vec<&'c Applied> {
        let (deployments, builds, reader): (Vec<_>, &Builds, _) =
            (cluster.deployments().collect(), &self.builds, self.reader);
        parallel::map(&deployments, |deployment| match overlays {
            Overlays::Built => deployment.built(builds, reader),
            Overlays::AsWritten => deployment.as_written(reader),
        })
    }

    fn undeployed(&self, strays: &[Entry], all: &[Entry], inventory: &mut Inventory) {
        // Not the digest itself, which the ledger also counts for what this cluster deploys.
        let in_tree = |manifest: &Manifest| Fingerprint::of(("file", manifest.header().digest));
        for file in self.parse(all) {
            for manifest in file
                .manifests
                .iter()
                .filter(|manifest| manifest.may_grant())
            {
                inventory.ledger.note(in_tree(manifest));
            }
        }
        for manifest in self.parse(strays).iter().flat_map(|file| &file.manifests) {
            if manifest.may_grant() && !is_sdk_base(manifest) {
                let header = manifest.header();
                let what = if header.kind.is_empty() || matches!(manifest, Manifest::Unmodelled(_))
                {
                    "this may grant access".into()
                } else {
                    message!("this {} may grant access", words(&header.kind))
                };
                let cause = message!(
                    "{}, and the kustomization above it does not include it",
                    what
                );
                let reason = Diagnostic::unread(Code::NotDeployed, cause).at(&header.at);
                let reason = reason.help(
                    "list it there, delete it, or declare what is deployed under `clusters` in \
                     rolecast.yaml",
                );
                inventory
                    .ledger
                    .add(Unread::new(reason, [in_tree(manifest)]).only_in_reports());
            }
        }
    }
}

fn is_sdk_base(manifest: &Manifest) -> bool {
    matches!(manifest, Manifest::Csv(csv) if csv.read(KeyCase::Exact).is_ok_and(|csv| csv.is_sdk_base()))
}

/// Whether it was a deployer or a wrapper, or directed one, and so has been accounted for.
fn is_followed(manifest: &Manifest, cluster: &Cluster) -> bool {
    matches!(manifest, Manifest::Unmodelled(one)
        if matches!(one.reason.code, Code::Deployer | Code::Wrapper | Code::Embedded)
            && cluster.trails().any(|trail| trail.followed.contains(&one.key)))
}

/// Those of `groups` whose namespace has no OperatorGroup yet.
fn needed_groups(groups: Vec<&Manifest>, parsed: &[ParsedFile]) -> ParsedFile {
    let all = parsed.iter().flat_map(|file| &file.manifests);
    let mut taken: BTreeSet<&str> = all
        .filter(|one| matches!(one, Manifest::OperatorGroup(_)))
        .map(|one| &*one.header().namespace)
        .collect();
    let manifests = groups
        .into_iter()
        .filter(|group| taken.insert(&group.header().namespace))
        .cloned()
        .collect();
    ParsedFile {
        manifests,
        ..ParsedFile::default()
    }
}
