//! From a `sourceRef` to the tree that Flux would build from.

use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;

use crate::deploy::checkout::{Checkout, Star, glob};
use crate::deploy::follow::{Held, Kind, Step, unread};
use crate::deploy::json::{items, text};
use crate::deploy::repository::{Repository, Revision};
use crate::diagnostic::{Diagnostic, message};
use crate::fingerprint::Fingerprint;
use crate::tree::{self, IgnoreRules, Links};

/// The name that `flux bootstrap` gives its source, and its folder.
pub(in crate::deploy) const OWN_SOURCE: &str = "flux-system";

/// Those of Flux's defaults that could be manifests or charts.
///
/// <https://github.com/fluxcd/pkg/blob/e2cfd1a2/sourceignore/sourceignore.go>
const IGNORED: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\ncodeship-services.yml\ncodeship-steps.yml\n**/.goreleaser.yml\n**/.sops.yaml\n**/.flux.yaml\n*.tar.gz\n*.zip";

pub(super) fn namespace_of<'a>(reference: &'a Value, referrer: &'a Held) -> &'a str {
    reference["namespace"]
        .as_str()
        .unwrap_or(&referrer.namespace)
}

/// `extra` is a GitRepository's `ignore`.
pub(in crate::deploy) fn with_ignored(
    repository: &Repository,
    checkout: &Rc<Checkout>,
    extra: &str,
) -> Result<Rc<Checkout>, Diagnostic> {
    repository.derived(
        Fingerprint::of(("ignoring", Rc::as_ptr(checkout), extra)),
        || {
            let root = &checkout.root.real;
            let rules = IgnoreRules {
                root: root.clone(),
                file_name: ".sourceignore",
                extra: extra.into(),
                defaults: IGNORED,
            };
            Ok(checkout.derived(checkout.files.ignoring(rules), root))
        },
    )
}

/// `path` is what is wanted from it.
pub(super) fn checkout(
    step: &Step,
    reference: &Value,
    referrer: &Held,
    path: &str,
) -> Result<Rc<Checkout>, Diagnostic> {
    let (name, namespace) = (text(&reference["name"]), namespace_of(reference, referrer));
    match text(&reference["kind"]) {
        "GitRepository" => git(step, namespace, name, path),
        "ExternalArtifact" => artifact(step, namespace, name),
        other => {
            // So that a change to it counts as one to the deployer.
            step.find(Kind::OciRepository, namespace, name)?;
            Err(unread(message!(
                "its source is the {} {}, which is not fetched",
                other,
                name
            )))
        }
    }
}

fn git(step: &Step, namespace: &str, name: &str, path: &str) -> Result<Rc<Checkout>, Diagnostic> {
    let Some(source) = step.find(Kind::GitRepository, namespace, name)? else {
        if name == OWN_SOURCE {
            return with_ignored(step.repository, &step.repository.work_tree, "");
        }
        return Err(unread(message!(
            "its source, the GitRepository {}, is not in the repository",
            name
        ))
        .help("commit it"));
    };
    let (spec, url) = (source.spec(), text(&source.spec()["url"]));
    if !items(&spec["include"]).is_empty() {
        return Err(unread(message!(
            "its source, the GitRepository {}, includes others",
            name
        )));
    }
    // In order of precedence.
    let given = ["commit", "name", "semver", "tag", "branch"]
        .into_iter()
        .find_map(|key| Some((key, spec["ref"][key].as_str()?)));
    let revision = match given {
        Some(("name", name)) => Revision::Any(name),
        Some(("branch", name)) => Revision::Branch(name),
        Some((_, name)) => Revision::Pinned(name),
        None => Revision::Branch(""),
    };
    step.repository.claim(url, path);
    with_ignored(
        step.repository,
        &step.checkout(url, revision)?,
        text(&spec["ignore"]),
    )
}

/// A new tree, whose files are links to those that an ArtifactGenerator copies.
fn artifact(step: &Step, namespace: &str, name: &str) -> Result<Rc<Checkout>, Diagnostic> {
    let own = |generator: &Held| {
        items(&generator.spec()["artifacts"])
            .iter()
            .find(|one| one["name"] == name)
            .cloned()
    };
    let generators = step.all(Kind::ArtifactGenerator, |generator| {
        generator.may_be_in(namespace) && own(generator).is_some()
    });
    let [generator] = &generators[..] else {
        return Err(unread(message!(
            "its source, the ExternalArtifact {}, is not made by just one ArtifactGenerator here",
            name
        )));
    };
    step.find(
        Kind::ArtifactGenerator,
        &generator.namespace,
        &generator.name,
    )?;
    let artifact = own(generator).unwrap_or_default();
    let mut copies = Vec::new();
    for copy in items(&artifact["copy"]) {
        let (alias, from) = text(&copy["from"])
            .trim_start_matches('@')
            .split_once('/')
            .unwrap_or_default();
        let source = items(&generator.spec()["sources"])
            .iter()
            .find(|source| source["alias"] == alias && source["kind"] == "GitRepository");
        let is_plain = matches!(text(&copy["strategy"]), "" | "Overwrite")
            && generator.spec()["pathPattern"].is_null();
        let Some(source) = source.filter(|_| is_plain) else {
            return Err(unread(message!(
                "its source, the ExternalArtifact {}, is more than a plain copy from Git",
                name
            )));
        };
        copies.push((
            copy,
            from,
            git(
                step,
                namespace_of(source, generator),
                text(&source["name"]),
                literal_start(from),
            )?,
        ));
    }
    let Some((.., first)) = copies
        .first()
        .filter(|(.., first)| copies.iter().all(|(.., other)| Rc::ptr_eq(first, other)))
    else {
        return Err(unread(message!(
            "its source, the ExternalArtifact {}, is not copied from just one repository",
            name
        )));
    };
    step.repository
        .derived(Fingerprint::of((&artifact, Rc::as_ptr(first))), || {
            let (root, mut links) = (first.root.real.join("@artifact"), Links::new());
            for (copy, from, source) in &copies {
                for (to, real) in copied(copy, from, source)? {
                    links.insert(root.join(tree::normalized(&to)), real);
                }
            }
            Ok(first.derived(first.files.with_links(root.clone(), links), &root))
        })
}

/// The folder before the first wildcard, or all of a path that has none.
fn literal_start(pattern: &str) -> &str {
    match pattern.find(['*', '?', '[', '{']) {
        Some(wildcard) => &pattern[..pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1)],
        None => pattern,
    }
}

/// Each file's path in the artifact, and its real one. It works as `cp` does.
fn copied(
    copy: &Value,
    from: &str,
    source: &Checkout,
) -> Result<Vec<(PathBuf, PathBuf)>, Diagnostic> {
    let to = text(&copy["to"])
        .trim_start_matches("@artifact")
        .trim_start_matches('/');
    let (start, entry) = (literal_start(from), source.find(from));
    let name = PathBuf::from(entry.path.file_name().unwrap_or_default());
    let mut files: Vec<(String, PathBuf, PathBuf)> = Vec::new();
    if start != from {
        let matcher = glob(from, Star::StaysInFolder)?;
        for (path, file) in source
            .candidates_for(from)
            .into_iter()
            .filter(|(path, _)| matcher.is_match(path))
        {
            let inner = if from.ends_with("/**") {
                &path[start.len()..]
            } else {
                &path
            };
            files.push((path.clone(), PathBuf::from(to).join(inner), file.real));
        }
    } else if entry.is_folder() {
        let all = source.files_under(&entry).into_iter();
        files.extend(all.map(|(inner, file)| {
            (
                format!("{}/{inner}", from.trim_end_matches('/')),
                PathBuf::from(to).join(&name).join(inner),
                file.real,
            )
        }));
    } else {
        let is_folder = to.is_empty() || to.ends_with('/');
        files.push((
            from.into(),
            if is_folder {
                PathBuf::from(to).join(name)
            } else {
                to.into()
            },
            entry.real,
        ));
    }
    for pattern in items(&copy["exclude"]).iter().map(text) {
        let matcher = glob(pattern, Star::StaysInFolder)?;
        // One without a slash is for the file's name, at any depth.
        files.retain(|(path, ..)| {
            !matcher.is_match(if pattern.contains('/') {
                path
            } else {
                path.rsplit('/').next().unwrap_or(path)
            })
        });
    }
    Ok(files.into_iter().map(|(_, to, real)| (to, real)).collect())
}
