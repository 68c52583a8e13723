//! A build can read a file and drop what it says, as with a patch that matches nothing, or read
//! it in another way than kubectl does. The file still grants if it is applied as it stands.

use foldhash::HashSet;
use k8s_openapi::api::rbac::v1::Subject;

use crate::deploy::Cluster;
use crate::diagnostic::{Code, Diagnostic};
use crate::fingerprint::Fingerprint;
use crate::load::{Ledger, Unread};
use crate::model::rbac::RoleOrBinding;
use crate::model::{Manifest, ParsedFile, Valid};
use crate::pipeline::site::Site;
use crate::rbac::Object;

fn inputs((site, cluster): (&Site, &Cluster)) -> Vec<ParsedFile> {
    let inputs = cluster
        .overlays()
        .flat_map(|overlay| overlay.built_inputs());
    site.side.loader.parse(
        inputs
            .map(|input| &input.entry)
            .filter(|entry| entry.is_file()),
    )
}

fn whole_bindings(files: &[ParsedFile]) -> impl Iterator<Item = Valid<'_, RoleOrBinding>> {
    files
        .iter()
        .flat_map(ParsedFile::roles_and_bindings)
        .filter(|binding| !binding.role_ref.name.is_empty())
}

pub(super) fn claim(binding: Valid<RoleOrBinding>, subject: &Subject) -> Fingerprint {
    Fingerprint::of((
        "written",
        &binding.document.kind,
        &binding.role_ref.name,
        &subject.kind,
        &subject.name,
    ))
}

/// Why a document cannot be read as kubectl would read it, if it may grant access.
fn misreading(manifest: &Manifest) -> Option<&Diagnostic> {
    match manifest {
        Manifest::Unparsed(unparsed) if manifest.may_grant() => Some(&unparsed.error),
        Manifest::Unmodelled(unmodelled) if unmodelled.reason.code == Code::Syntax => {
            Some(&unmodelled.reason)
        }
        _ => None,
    }
}

/// Records what OLD's files said, built or not.
pub(crate) fn note(ledger: &mut Ledger, place: (&Site, &Cluster)) {
    let files = inputs(place);
    for binding in whole_bindings(&files) {
        for subject in &binding.subjects {
            ledger.note_once(claim(binding, subject));
        }
    }
    for manifest in files
        .iter()
        .flat_map(|file| &file.manifests)
        .filter(|manifest| misreading(manifest).is_some())
    {
        ledger.note_once(manifest.header().digest);
    }
}

/// What NEW's files say, and its `objects` do not show.
pub(crate) fn find(objects: &[Object], place: (&Site, &Cluster)) -> Vec<Unread> {
    let files = inputs(place);
    if files.is_empty() {
        return Vec::new();
    }
    let mut built = HashSet::default();
    for binding in objects {
        if let Some(role) = binding.bound_role() {
            let kind = binding.id.kind.name();
            built.extend(
                binding
                    .subjects()
                    .iter()
                    .map(|subject| (kind, role.name.clone(), &subject.kind, &subject.name)),
            );
        }
    }
    let mut unread = Vec::new();
    for binding in whole_bindings(&files) {
        let (kind, role) = (binding.document.kind.as_str(), &binding.role_ref.name);
        // The name of a role or an account may have gained a prefix or a suffix.
        let is_built = |subject: &&Subject| {
            let is_same = |name: &String| {
                *name == subject.name
                    || (subject.kind == "ServiceAccount" && name.contains(&subject.name))
            };
            built.contains(&(kind, role.clone(), &subject.kind, &subject.name))
                || built.iter().any(|own| {
                    own.0 == kind
                        && own.1.contains(role)
                        && *own.2 == subject.kind
                        && is_same(own.3)
                })
        };
        let dropped: Vec<_> = binding
            .subjects
            .iter()
            .filter(|subject| !is_built(subject))
            .map(|subject| claim(binding, subject))
            .collect();
        if !dropped.is_empty() {
            let cause =
                "this binding is in no build, but it grants if its file is applied as it stands";
            let reason = Diagnostic::unread(Code::NotDeployed, cause)
                .at(binding.at())
                .help("check that nothing applies it");
            unread.push(Unread::new(reason, dropped));
        }
    }
    for manifest in files.iter().flat_map(|file| &file.manifests) {
        unread.extend(
            misreading(manifest)
                .map(|reason| Unread::new(reason.clone(), [manifest.header().digest])),
        );
    }
    unread
}
