//! Eclipse Che: what che-operator creates for a CheCluster (eclipse-che/che-operator, 7.27.2
//! and e87bf41). This file has what the generations share; each has a file for what it decides.

mod current;
mod tables;
mod v7_27;

use k8s_openapi::api::rbac::v1::Subject;

use self::tables::{Generation, On, Row};
use super::{Context, Expansion};
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::model::Valid;
use crate::model::che::CheCluster;
use crate::rbac::{Kind, Object, Origin, Rule, labels, service_account};
use crate::settings::{Platform, Release};
use crate::yaml::KeyCase;

const CURRENT_SINCE: Release = Release(7, 121, 0);

/// One CheCluster, with the facts that its manifest does not state.
struct Che<'a> {
    context: &'a Context<'a>,
    manifest: Valid<'a, CheCluster>,
    generation: &'static Generation,
    is_v1: bool,
    is_openshift: bool,
    namespace: String,
    flavor: &'a str,
}

pub(crate) fn expand(context: &Context, out: &mut Expansion) {
    let mut on_current = Vec::new();
    for manifest in context.judge_all(&context.inventory.che, out) {
        let che = Che::new(context, manifest, out).map_err(|error| error.at(manifest.at()));
        match out.diagnostics.ok(che) {
            Some((che, true)) => {
                current::expand(&che, out);
                on_current.push(manifest.at());
            }
            Some((che, false)) => v7_27::expand(&che, out),
            None => {}
        }
    }
    if on_current.len() > 1 {
        out.diagnostics.push(
            Diagnostic::fault(
                Code::Che,
                "the Che operator allows one CheCluster in a cluster",
            )
            .at_each(on_current)
            .help("name one at a time"),
        );
    }
}

/// The first of `values` that is not empty. To Che, an empty string is an absent field.
fn first_set<'a>(values: impl IntoIterator<Item = &'a str>) -> &'a str {
    values
        .into_iter()
        .find(|value| !value.is_empty())
        .unwrap_or_default()
}

impl<'a> Che<'a> {
    /// Also says whether the operator is of the current generation.
    fn new(
        context: &'a Context,
        manifest: Valid<'a, CheCluster>,
        out: &mut Expansion,
    ) -> Result<(Self, bool), Diagnostic> {
        let (facts, spec) = (context.facts, &manifest.value.spec);
        let is_v1 = match manifest.document.api_version.as_str() {
            "org.eclipse.che/v1" => true,
            "org.eclipse.che/v2" => false,
            other => {
                return Err(Diagnostic::error(
                    Code::Che,
                    message!("{} is not a CheCluster's apiVersion", other),
                )
                .help("use org.eclipse.che/v2 or org.eclipse.che/v1"));
            }
        };
        let is_current = match facts.che_version {
            // Today's operator serves v1 too, and fights roles that are not its own.
            None if is_v1 && !context.wants_all() => {
                let cause = "both Che 7.27 and today's operator serve a v1 CheCluster, and their roles differ";
                let help = message!(
                    "say which runs: --che-version 7.27, or --che-version {}",
                    words(CURRENT_SINCE)
                );
                return Err(Diagnostic::error(Code::Che, cause).help(help));
            }
            None if is_v1 => {
                out.diagnostics.push(
                    Diagnostic::assumption(
                        Code::Che,
                        "this v1 CheCluster is for the 7.27 operator; on a newer one these roles \
                         would be wrong",
                    )
                    .at(manifest.at())
                    .help(message!(
                        "for today's operator, pass --che-version {}",
                        words(CURRENT_SINCE)
                    )),
                );
                false
            }
            None => true,
            Some(release) if release >= CURRENT_SINCE => true,
            Some(Release(7, 26 | 27, _)) if is_v1 => false,
            Some(Release(7, 26 | 27, _)) => {
                return Err(Diagnostic::error(
                    Code::Config,
                    "Che 7.27 does not know org.eclipse.che/v2",
                )
                .help("correct --che-version"));
            }
            Some(release) => {
                return Err(Diagnostic::error(
                    Code::Config,
                    message!(
                        "rolecast does not know the rules of Che {}, and the operator fights any \
                         that differ",
                        words(release)
                    ),
                )
                .help(message!(
                    "it knows 7.26, 7.27, and {} and later; correct --che-version",
                    words(CURRENT_SINCE)
                )));
            }
        };
        let domain = if is_v1 {
            &spec.k8s.ingress_domain
        } else {
            &spec.networking.domain
        };
        let is_openshift = context.platform() == Some(Platform::Openshift);
        if domain.is_empty() && !is_openshift {
            let field = if is_v1 {
                "spec.k8s.ingressDomain"
            } else {
                "spec.networking.domain"
            };
            let stops = message!(
                "on Kubernetes the operator creates nothing until `{}` is set",
                words(field)
            );
            match context.platform() {
                None => {
                    return Err(Diagnostic::error(
                        Code::Che,
                        "this CheCluster names no domain, so it does not tell the platform, and \
                         Che's roles depend on that",
                    )
                    .help("pass --platform openshift or --platform kubernetes"));
                }
                Some(_) => out
                    .diagnostics
                    .push(Diagnostic::warning(Code::Che, stops).at(manifest.at())),
            }
        } else if context.platform().is_none() {
            out.diagnostics.push(
                Diagnostic::assumption(
                    Code::Che,
                    "the platform is Kubernetes, as the CheCluster names a domain (set it with \
                     --platform)",
                )
                .at(manifest.at()),
            );
        }
        let flavor = if is_current {
            facts.che_flavor.as_deref().unwrap_or_default()
        } else {
            &spec.server.che_flavor
        };
        let che = Self {
            context,
            manifest,
            generation: if is_current {
                &tables::CURRENT
            } else {
                &tables::V7_27
            },
            is_v1,
            is_openshift,
            namespace: context.namespace_of(manifest.document, out),
            flavor: first_set([flavor, "che"]),
        };
        Ok((che, is_current))
    }

    fn origin(&self, step: &str) -> Origin {
        Origin::new(self.manifest.at(), format!("Che's {step}"))
    }

    fn subject(&self, account: &str) -> Vec<Subject> {
        vec![service_account(Some(&self.namespace), account)]
    }

    fn rules(&self, rows: &[Row]) -> Vec<Rule> {
        let rows = rows
            .iter()
            .filter(|(on, ..)| *on == On::Any || self.is_openshift);
        rows.map(|(_, group, resources, verbs)| Rule::new(group, resources, verbs))
            .collect()
    }

    /// Adds `objects` with Che's labels.
    fn add(&self, component: &str, objects: impl IntoIterator<Item = Object>, out: &mut Expansion) {
        let manager = format!("{}-operator", self.flavor);
        let part_of = self
            .generation
            .part_of
            .map(|value| ("app.kubernetes.io/part-of", value));
        let own = labels(part_of.into_iter().chain([
            ("app.kubernetes.io/name", self.flavor),
            ("app.kubernetes.io/instance", self.flavor),
            ("app.kubernetes.io/managed-by", &manager),
            ("app.kubernetes.io/component", component),
        ]));
        out.add(objects.into_iter().map(|object| object.labelled(&own)));
    }

    fn annotated(&self, mut object: Object) -> Object {
        object.annotations.insert(
            "che.eclipse.org/namespace".into(),
            self.namespace.as_str().into(),
        );
        object
    }

    fn add_account(&self, name: &str, out: &mut Expansion) {
        self.add(
            self.flavor,
            [Object::account(
                &self.namespace,
                name,
                &self.origin("accounts"),
            )],
            out,
        );
    }

    fn add_cluster_grants(&self, out: &mut Expansion) {
        let origin = self.origin("cluster roles");
        for grant in self.generation.cluster_grants {
            let role = Object::role(
                None,
                &format!("{}-{}", self.namespace, grant.suffix),
                self.rules(grant.rules),
                &origin,
            );
            let [role, binding] = role.bound_to(self.subject(grant.account));
            let role = if self.generation.annotates_cluster_roles {
                self.annotated(role)
            } else {
                role
            };
            self.add(self.flavor, [role, self.annotated(binding)], out);
        }
    }

    fn add_extra_role(&self, binding: &str, role: &str, out: &mut Expansion) {
        let binding = Object::binding(
            None,
            binding,
            (Kind::ClusterRole, role),
            self.subject("che"),
            &self.origin("extra server roles"),
        );
        self.add(self.flavor, [self.annotated(binding)], out);
    }

    fn add_gateway(&self, out: &mut Expansion) {
        let (name, origin) = ("che-gateway", self.origin("gateway"));
        let role = Object::role(
            Some(&self.namespace),
            name,
            self.rules(tables::GATEWAY),
            &origin,
        );
        // Upstream leaves the namespace off this subject.
        self.add(name, role.bound_to(vec![service_account(None, name)]), out);
        self.add(name, [Object::account(&self.namespace, name, &origin)], out);
    }

    /// On Kubernetes, a job makes the certificate unless its Secret is already there.
    fn add_tls_job(&self, secret: &str, out: &mut Expansion) {
        let facts = self.context.facts;
        let named = self.context.inventory.secrets.iter().filter(|found| {
            found.name == secret
                && facts
                    .namespace_for(&found.namespace)
                    .is_none_or(|own| own == self.namespace)
        });
        let mut readable = named.filter_map(|found| found.read(KeyCase::Exact).ok());
        if self.is_openshift
            || secret.is_empty()
            || readable.any(|found| found.has("tls.crt") && found.has("tls.key"))
        {
            return;
        }
        out.diagnostics.push(
            Diagnostic::assumption(
                Code::Che,
                message!(
                    "the Secret {} is not on the cluster yet, so Che runs its TLS job",
                    secret
                ),
            )
            .at(self.manifest.at()),
        );
        let (account, scope, origin) = (
            "che-tls-job-service-account",
            Some(self.namespace.as_str()),
            self.origin("TLS job"),
        );
        let role = Object::role(
            scope,
            "che-tls-job-role",
            [Rule::new("", "secrets", self.generation.tls_job_verbs)],
            &origin,
        );
        let binding = Object::binding(
            scope,
            "che-tls-job-role-binding",
            (Kind::Role, &role.id.name),
            self.subject(account),
            &origin,
        );
        self.add(
            self.flavor,
            [
                Object::account(&self.namespace, account, &origin),
                role,
                binding,
            ],
            out,
        );
    }
}
