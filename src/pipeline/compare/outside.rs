//! The files of a site that are not judged as part of one cluster, and what they refer to.

use std::cell::OnceCell;
use std::path::Path;

use foldhash::HashSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::elsewhere::Part;
use crate::deploy::{Found, Recipe, Survey, Unit};
use crate::model::{Manifest, ParsedFile};
use crate::rbac::{Kind, Object, selector};
use crate::text::word_starts;
use crate::yaml::{self, KeyCase};
use crate::{parallel, tree};

pub(super) struct Outside<'a> {
    part: Part<'a>,
    files: Vec<&'a Found>,
    /// Of those that are manifests, if the site has several tops.
    parsed: Vec<ParsedFile>,
    texts: OnceCell<Vec<String>>,
}

impl<'a> Outside<'a> {
    pub(super) fn new(part: Part<'a>) -> Self {
        let Part { site, cluster, .. } = part;
        let built = cluster
            .overlays()
            .flat_map(|overlay| overlay.built_inputs());
        let deployed = cluster
            .deployments()
            .flat_map(|one| &one.recipes)
            .flat_map(Recipe::inputs);
        let own: HashSet<&Path> = (built.map(|input| &input.entry))
            .chain(deployed.map(|(_, entry)| entry))
            .chain(cluster.files().map(|file| &file.entry))
            .map(|entry| entry.real.as_path())
            .collect();
        let is_outside = |file: &&Found| !own.contains(file.entry.real.as_path());
        let opaque: HashSet<&Path> = (cluster.units.iter())
            .flat_map(|unit| match unit {
                Unit::Opaque(unit) => &unit.inputs[..],
                _ => &[],
            })
            .map(|entry| entry.real.as_path())
            .collect();
        let surveys = site
            .surveys
            .iter()
            .filter(|(name, _)| name.is_none() || *name == cluster.name.as_deref());
        let files = surveys
            .flat_map(|(_, survey)| &survey.walked)
            .filter(|file| {
                tree::has_manifest_extension(&file.place)
                    || opaque.contains(file.entry.real.as_path())
            });
        let manifests = site
            .nested_tops()
            .into_iter()
            .flat_map(Survey::manifest_files);
        Self {
            part,
            files: files.filter(is_outside).collect(),
            parsed: (site.side.loader).parse(manifests.filter(is_outside).map(|file| &file.entry)),
            texts: OnceCell::new(),
        }
    }

    /// Whether a binding or an aggregate uses `role`, and not a namesake that comes with it.
    pub(super) fn binds(&self, role: &Object) -> bool {
        let (kind, name) = (role.id.kind.name(), role.id.name.as_str());
        let (mut users, mut namesakes) = (Vec::new(), HashSet::default());
        for file in &self.parsed {
            let real = file.entry.as_ref().map(|entry| entry.real.as_path());
            for one in file.roles_and_bindings() {
                let gathers = (one.aggregation_rule.iter())
                    .flat_map(|rule| rule.cluster_role_selectors.iter().flatten());
                if (&*one.role_ref.kind, &*one.role_ref.name) == (kind, name)
                    || is_selected(role, gathers)
                {
                    users.extend(real);
                } else if (one.document.kind.as_str(), one.name()) == (kind, name) {
                    namesakes.extend(real);
                }
            }
        }
        let comes_with_namesake = |user: &Path| {
            let tops = self
                .part
                .site
                .nested_tops()
                .into_iter()
                .flat_map(|survey| &survey.tops);
            let mut inputs = tops.map(|top| {
                let inputs = top.overlay.inputs.iter();
                inputs.map(|input| input.entry.real.as_path())
            });
            namesakes.contains(user)
                || inputs.any(|mut paths| {
                    paths.clone().any(|path| path == user)
                        && paths.any(|path| namesakes.contains(path))
                })
        };
        users.into_iter().any(|user| !comes_with_namesake(user))
    }

    pub(super) fn binds_group(&self, name: &str) -> bool {
        let mut all = self.parsed.iter().flat_map(ParsedFile::roles_and_bindings);
        let listed = self.parsed.iter().flat_map(|file| &file.manifests).any(|manifest| {
            matches!(manifest, Manifest::Scc(scc) if scc.read(KeyCase::Exact).is_ok_and(|scc| scc.lists_group(name)))
        });
        listed
            || all.any(|one| {
                one.subjects
                    .iter()
                    .any(|subject| subject.kind == "Group" && subject.name == name)
            })
    }

    /// Whether a role names the SCC, or a binding the role that `oc` makes for it.
    pub(super) fn uses_scc(&self, name: &str) -> bool {
        self.parsed
            .iter()
            .flat_map(ParsedFile::roles_and_bindings)
            .any(|one| {
                one.role_ref.name.strip_prefix("system:openshift:scc:") == Some(name)
                    || one
                        .rules
                        .iter()
                        .any(|rule| rule.resource_names.iter().any(|own| own == name))
            })
    }

    /// Whether `name` is a word in a patch, a template or a chart's values.
    pub(super) fn names(&self, name: &str) -> bool {
        let texts = self.texts.get_or_init(|| {
            let files = &self.part.site.side.loader.files;
            // What is plain RBAC has been asked already, and a namesake is no use of the role.
            let plain = self
                .parsed
                .iter()
                .filter(|file| file.roles_and_bindings().next().is_some());
            let plain: HashSet<&Path> = plain
                .filter_map(|file| Some(file.entry.as_ref()?.real.as_path()))
                .collect();
            let others: Vec<_> = self
                .files
                .iter()
                .filter(|file| !plain.contains(file.entry.real.as_path()))
                .collect();
            parallel::map(&others, |file| {
                yaml::decode_text(&files.read(&file.entry).unwrap_or_default()).into_owned()
            })
        });
        // A kustomization that lists a file of that name makes no use of it either.
        let is_file_name = |rest: &str| {
            [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| rest.starts_with(end))
        };
        texts.iter().any(|text| {
            word_starts(text, name).any(|start| !is_file_name(&text[start + name.len()..]))
        })
    }
}

pub(super) fn is_selected<'a>(
    role: &Object,
    mut by: impl Iterator<Item = &'a LabelSelector>,
) -> bool {
    role.id.kind == Kind::ClusterRole && by.any(|one| selector::matches(one, &role.labels))
}
