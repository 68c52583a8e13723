//! What is true of a cluster, and cannot be read from its manifests.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::values::{BundleChoice, Release, SourceImage};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::rbac::validate::is_dns_label;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Kubernetes,
    Openshift,
    /// Kubernetes, with the audit's check for Amazon's aws-auth ConfigMap
    Eks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KubermaticCluster {
    Master,
    Seed,
    User,
}

/// [`Layer`](super::Layer) says what each means.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub install_namespace: Option<String>,
    /// Argo CD's destination, where it puts an object that has no namespace.
    pub destination_namespace: Option<String>,
    pub target_namespaces: Vec<String>,
    pub platform: Option<Platform>,
    pub openshift_version: Option<Release>,
    pub images: Vec<SourceImage>,
    pub pin: Vec<BundleChoice>,
    pub skip_package: Vec<String>,
    pub olm_version: Option<Release>,
    pub olm_v1_version: Option<Release>,
    pub olm_v1_watch_namespaces: Option<bool>,
    pub upgrade_from: Vec<BundleChoice>,
    pub kots_version: Option<Release>,
    pub kots_minimal_rbac: bool,
    pub kots_all_installs: bool,
    pub kubermatic_cluster: Option<KubermaticCluster>,
    pub kubermatic_all_projects: bool,
    pub che_version: Option<Release>,
    pub che_flavor: Option<String>,
    pub che_service_monitors: Option<bool>,
    pub che_operator_namespace: Option<String>,
    pub che_devworkspace_namespace: Option<String>,
}

impl Facts {
    pub(super) fn check(&self) -> Result<(), Diagnostic> {
        let targets = if self.target_namespaces == ["*"] {
            &[]
        } else {
            &self.target_namespaces[..]
        };
        let others = [
            &self.install_namespace,
            &self.che_operator_namespace,
            &self.che_devworkspace_namespace,
        ];
        if let Some(invalid) = others
            .into_iter()
            .flatten()
            .chain(targets)
            .find(|name| !is_dns_label(name))
        {
            return Err(Diagnostic::error(
                Code::Config,
                message!("{} is not a valid namespace", invalid),
            )
            .help(
                "use 1 to 63 lower-case letters, digits and inner dashes; as a target, '*' must \
                 stand alone",
            ));
        }
        if self.olm_version.is_some_and(|release| release.0 != 0)
            || self.olm_v1_version.is_some_and(|release| release.0 != 1)
        {
            let cause = "--olm-version takes a release 0.x, and --olm-v1-version a release 1.x";
            return Err(Diagnostic::error(Code::Config, cause).help(
                "give OLM's own release, not OpenShift's: --olm-version 0.26 for 4.14, \
                 --olm-v1-version 1.1 for 4.18",
            ));
        }
        for one in &self.images {
            if self.image_of(&one.source) != Some(&one.image) {
                let cause = message!("two images are named for the source {}", one.source);
                return Err(Diagnostic::error(Code::Config, cause).help("keep one"));
            }
        }
        if self
            .openshift_version
            .is_some_and(|release| release < Release(4, 6, 0))
        {
            return Err(Diagnostic::error(
                Code::Config,
                "OpenShift has catalog images from 4.6 on",
            )
            .help("give OpenShift's own release, such as 4.20; in YAML, put it in quotes"));
        }
        for choices in [&self.pin, &self.upgrade_from] {
            for choice in choices {
                if chosen(choices, &choice.package) != Some(&choice.csv) {
                    let cause =
                        message!("two bundles are named for the package {}", choice.package);
                    return Err(Diagnostic::error(Code::Config, cause).help("keep one"));
                }
            }
        }
        Ok(())
    }

    pub fn default_namespace(&self) -> Option<&str> {
        self.install_namespace
            .as_deref()
            .or(self.destination_namespace.as_deref())
    }

    /// The namespace of an object that may state its own.
    pub fn namespace_for<'a>(&'a self, own: &'a str) -> Option<&'a str> {
        if own.is_empty() {
            self.default_namespace()
        } else {
            Some(own)
        }
    }

    /// The name of the CSV that `package` is pinned to.
    pub fn pinned(&self, package: &str) -> Option<&str> {
        chosen(&self.pin, package)
    }

    /// The name of the CSV of `package` that a ClusterExtension has now.
    pub fn installed(&self, package: &str) -> Option<&str> {
        chosen(&self.upgrade_from, package)
    }

    pub fn image_of(&self, source: &str) -> Option<&str> {
        let stated = self.images.iter().find(|one| one.source == source);
        stated.map(|one| one.image.as_str())
    }

    pub fn skips(&self, package: &str) -> bool {
        self.skip_package.iter().any(|skipped| skipped == package)
    }

    pub fn is_openshift(&self) -> bool {
        self.platform == Some(Platform::Openshift)
    }

    pub fn is_eks(&self) -> bool {
        self.platform == Some(Platform::Eks)
    }
}

fn chosen<'a>(choices: &'a [BundleChoice], package: &str) -> Option<&'a str> {
    choices
        .iter()
        .find(|choice| choice.package == package)
        .map(|choice| choice.csv.as_str())
}
