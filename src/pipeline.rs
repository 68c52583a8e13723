//! Runs the stages in order, from settings to a settled set of RBAC objects.

use std::path::Path;
use std::sync::LazyLock;

use crate::catalog::{self, Offered};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Level};
use crate::input::{self, Documents, File, Files, Generated, Kind, Reader};
use crate::installers::{Context, Expansion, INSTALLERS, Install, plain};
use crate::manifests;
use crate::manifests::csv::Csv;
use crate::manifests::olm::{ClusterExtension, Subscription};
use crate::rbac::{Body, Object, Rules, set};
use crate::settings::{self, KubermaticCluster, Purpose, Settings};

/// Reads every kind that any stage asks for.
pub fn reader() -> Reader<'static> {
    static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
        INSTALLERS.iter().flat_map(|installer| installer.kinds).chain(manifests::KINDS).copied().collect()
    });
    Reader::new(&KINDS)
}

/// Input that has been read, and not yet interpreted.
pub struct Loaded {
    pub settings: Settings,
    pub read: Vec<File>,
    files: Files,
}

pub struct Computed {
    /// Sorted by identity.
    pub objects: Vec<Object>,
    pub installs: Vec<Install>,
}

impl Loaded {
    pub fn new(files: &Files, settings: Settings, diagnostics: &mut Diagnostics) -> Result<Self, Failed> {
        let files = diagnostics.require(files.configured_by(&settings))?;
        Ok(Self { read: input::read(&files, &reader(), &settings, diagnostics), files, settings })
    }

    pub fn has_installer(&self) -> bool {
        self.settings.kubermatic_cluster == Some(KubermaticCluster::User)
            || self.read.iter().flat_map(|file| &file.documents).any(|document| document.drives_install)
    }

    /// Its header, if the input is rolecast's own output and nothing that installs.
    pub fn as_own_output(&self) -> Option<Generated> {
        self.read.iter().filter(|file| file.is_named).find_map(|file| file.generated).filter(|_| !self.has_installer())
    }

    /// What `render` writes. Here a fault is an error, and so is finding nothing to render.
    pub fn render(self, diagnostics: &mut Diagnostics) -> Result<Computed, Failed> {
        // If these install nothing and there is no error, each was left out on purpose.
        let mut documents = self.read.iter().flat_map(|file| &file.documents);
        let names_packages = documents
            .any(|document| document.is::<Csv>() || document.is::<Subscription>() || document.is::<ClusterExtension>());
        let skips_packages = names_packages && !self.settings.skip_package.is_empty();
        let computed = self.compute(Purpose::Render, &[], diagnostics);
        diagnostics
            .iter_mut()
            .filter(|diagnostic| diagnostic.level == Level::Fault)
            .for_each(|fault| fault.level = Level::Error);
        diagnostics.check()?;
        let computed = computed?;
        if computed.objects.is_empty() && computed.installs.is_empty() && !skips_packages {
            return Err(diagnostics.fail(
                Diagnostic::error(Code::NoInstaller, "found no installer with RBAC to render, and empty output would make a GitOps controller prune everything").help(
                    "name a path with a ClusterServiceVersion, Subscription, ClusterExtension, KOTS Application, \
                     Kubermatic object or CheCluster; if the last one is gone on purpose, delete the rendered folder too",
                ),
            ));
        }
        Ok(computed)
    }

    /// See [`Context::counterparts`].
    pub fn compute(
        self,
        purpose: Purpose,
        counterparts: &[Install],
        diagnostics: &mut Diagnostics,
    ) -> Result<Computed, Failed> {
        let Self { settings, mut read, files } = self;
        let bundles = catalog::bundle::extract(&files, &mut read, diagnostics);
        let catalog_files =
            read.iter().filter(|file| file.holds_catalog).filter_map(|file| file.path.clone()).collect();
        let documents = remaining_documents(read, purpose, diagnostics);
        let offered = Offered { documents: &documents, bundles, catalog_files };
        let selections = catalog::select(&files, reader(), offered, &settings, purpose, diagnostics);

        let context =
            Context { documents: &documents, selections: &selections, settings: &settings, purpose, counterparts };
        let mut expansion = Expansion::default();
        INSTALLERS.iter().for_each(|installer| (installer.expand)(&context, &mut expansion));
        if purpose == Purpose::Report {
            plain::expand(&context, &mut expansion);
        }
        diagnostics.extend(expansion.diagnostics);

        let mut objects = diagnostics.require(expansion.objects.into_objects())?;
        if purpose == Purpose::Render {
            objects.iter_mut().for_each(leave_aggregated_rules_to_kubernetes);
        }
        let objects = set::settle(objects, diagnostics);
        let mut installs = expansion.installs;
        installs.sort_by(|a, b| (&a.namespace, &a.kind, &a.name).cmp(&(&b.namespace, &b.kind, &b.name)));
        diagnostics.check().map(|()| Computed { objects, installs })
    }
}

/// Everything outside bundles, less the RBAC of any rolecast output that a walk came across.
fn remaining_documents(read: Vec<File>, purpose: Purpose, diagnostics: &mut Diagnostics) -> Documents {
    let (mut documents, mut own_output, mut passed_over) = (Vec::new(), Vec::new(), Vec::new());
    for mut file in read {
        if file.generated.is_some() && !file.is_named {
            let skipped = file.documents.extract_if(.., |document| catalog::bundle::is_rbac(document));
            own_output.extend(skipped.map(|document| document.at.clone()));
        }
        documents.append(&mut file.documents);
        passed_over.append(&mut file.passed_over);
    }
    if !own_output.is_empty() && purpose == Purpose::Report {
        diagnostics.push(
            Diagnostic::assumption(
                Code::NoInstaller,
                "files with rolecast's header are its own output, and add nothing",
            )
            .at_each(&own_output),
        );
    }
    if !passed_over.is_empty() {
        diagnostics.push(
            Diagnostic::note(Code::NoInstaller, "passed over what does not parse and names no kind that matters")
                .at_each(&passed_over),
        );
    }
    Documents(documents)
}

/// Writing any `rules` on an aggregated role would fight the controller that fills them in.
fn leave_aggregated_rules_to_kubernetes(object: &mut Object) {
    if let Body::Role { rules, aggregation: Some(_) } = &mut object.body {
        *rules = Rules::default();
    }
}

/// The settings in `config`, or else in the working directory's `rolecast.yaml`, if there is one.
pub fn read_settings(files: &Files, config: Option<&Path>, diagnostics: &mut Diagnostics) -> Result<Settings, Failed> {
    let path = config.unwrap_or(Path::new(settings::FILE_NAME));
    if config.is_none() && !diagnostics.require(files.locate(path))?.exists() {
        let misnamed = path.with_extension("yml");
        return if files.is_file(&misnamed) {
            Err(diagnostics.fail(
                Diagnostic::error(Code::NoInstaller, "rolecast does not look for its config under this name")
                    .at(&files.location(&misnamed))
                    .help("rename it to rolecast.yaml, or pass it with --config"),
            ))
        } else {
            Ok(Settings::default())
        };
    }
    settings::from_file(path, &diagnostics.require(files.read(path))?, diagnostics)
}
