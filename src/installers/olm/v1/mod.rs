//! OLM v1, as of v1.11 (operator-framework/operator-controller, df2c201).

mod account;
mod refusals;
mod watch;

use std::collections::BTreeSet;

use self::watch::{honours_watch, watch_namespace};
use super::placement::read_csv;
use super::{copies, names, shipped};
use crate::catalog::Bundle;
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::installers::{Context, Expansion, Install};
use crate::model::csv::{Csv, InstallMode, Permission, name_stem, or_default_account};
use crate::model::olm::ClusterExtension;
use crate::model::{Manifest, Valid};
use crate::rbac::validate::is_dns_label;
use crate::rbac::{Class, Kind, Object, Origin, labels, service_account};
use crate::resolve::Route;
use crate::settings::Release;
use crate::yaml::KeyCase;

/// What differs between releases.
struct Generation {
    /// A promoted role gains a rule for namespaces, which is also hashed into its name.
    adds_namespaces_rule: bool,
    makes_deployment_accounts: bool,
    has_webhooks: bool,
    reads_watch_annotation: bool,
    reads_watch_config: bool,
    uses_installer_account: bool,
}

impl Generation {
    /// Without a release, the latest, except that an installer account counts: OpenShift still
    /// requires one.
    fn of(release: Option<Release>) -> Self {
        let since =
            |minor, patch| release.is_none_or(|release| release >= Release(1, minor, patch));
        Self {
            adds_namespaces_rule: since(3, 0),
            makes_deployment_accounts: !since(3, 0),
            has_webhooks: since(3, 0),
            reads_watch_annotation: since(2, 0) && !since(6, 0),
            reads_watch_config: since(5, 1),
            uses_installer_account: release.is_none() || !since(11, 0),
        }
    }
}

struct Extension<'a> {
    manifest: Valid<'a, ClusterExtension>,
    generation: Generation,
    namespace: &'a str,
    /// `None` is all namespaces.
    watched: Option<&'a str>,
}

/// A bundle, with the RBAC that OLM renders from it.
struct Rendered<'a> {
    bundle: &'a Bundle,
    csv: Valid<'a, Csv>,
    objects: Vec<Object>,
}

pub(crate) fn expand(context: &Context, out: &mut Expansion) {
    for selection in context.selections {
        if let Route::Extension {
            extension,
            previous,
        } = &selection.route
        {
            let installed = install(
                context,
                *extension,
                &selection.bundle,
                previous.as_deref(),
                out,
            );
            out.diagnostics.ok(installed);
        }
    }
}

fn install(
    context: &Context,
    manifest: Valid<ClusterExtension>,
    bundle: &Bundle,
    previous: Option<&Bundle>,
    out: &mut Expansion,
) -> Result<(), Diagnostic> {
    let namespace = manifest.value.spec.namespace.as_str();
    if !is_dns_label(namespace) {
        return Err(Diagnostic::error(
            Code::OlmV1,
            "a ClusterExtension needs a valid `spec.namespace`",
        )
        .at(manifest.at())
        .help("name the namespace to install into"));
    }
    let generation = Generation::of(context.facts.olm_v1_version);
    let mut watched =
        watch_namespace(manifest, &generation, out).map_err(|error| error.at(manifest.at()))?;
    if watched.is_some() && !honours_watch(context, manifest, bundle, out) {
        watched = None;
    }
    let extension = Extension {
        manifest,
        generation,
        namespace,
        watched,
    };
    let rendered = extension.render(bundle, out)?;
    extension.check_mode(rendered.csv)?;
    for refusal in refusals::of(&rendered, &extension.generation) {
        out.diagnostics.push(
            Diagnostic::error(
                Code::OlmV1,
                message!("OLM v1 refuses this bundle: {}", refusal),
            )
            .at(rendered.csv.at())
            .help("install it with a Subscription, or choose another version"),
        );
    }
    let previous = previous
        .map(|bundle| extension.render(bundle, &mut Expansion::default()))
        .transpose()?;
    account::add(&extension, &rendered, previous.as_ref(), context.facts, out);

    let is_same_operator = |other: &&Install| {
        other.namespace.as_deref() == Some(namespace)
            && other.csv.as_deref().map(name_stem) == Some(name_stem(rendered.csv.name()))
    };
    if let Some(other) = out.installs.iter().find(is_same_operator) {
        let cause = message!(
            "{} would install twice into the namespace {}",
            name_stem(rendered.csv.name()),
            namespace
        );
        out.diagnostics.push(
            Diagnostic::fault(Code::OlmV1, cause)
                .at(&other.at)
                .at(manifest.at())
                .help("keep one"),
        );
    }
    let shipped = bundle
        .shipped
        .iter()
        .filter(|shipped| matches!(shipped, Manifest::Rbac(_)));
    out.judged.extend(
        shipped
            .map(|shipped| shipped.header().digest)
            .chain([manifest.document.digest, bundle.csv.digest]),
    );
    let mode = format!("watches {}", watched.unwrap_or("all namespaces"));
    out.installs.push(Install {
        csv: Some(rendered.csv.name().into()),
        ..Install::of(manifest.document, Some(namespace), mode)
    });
    // OLM refuses objects that already exist, unless these let Helm adopt them.
    let managed = labels([("app.kubernetes.io/managed-by", "Helm")]);
    let release = labels([
        ("meta.helm.sh/release-name", manifest.name()),
        ("meta.helm.sh/release-namespace", namespace),
    ]);
    out.add(rendered.objects.into_iter().map(|mut object| {
        object.annotations.overlay(&release);
        object.labelled(&managed)
    }));
    Ok(())
}

impl Extension<'_> {
    fn check_mode(&self, csv: Valid<Csv>) -> Result<(), Diagnostic> {
        let needed = match self.watched {
            None => InstallMode::AllNamespaces,
            Some(watched) if watched == self.namespace => InstallMode::OwnNamespace,
            Some(_) => InstallMode::SingleNamespace,
        };
        if csv.supports(needed) {
            return Ok(());
        }
        Err(Diagnostic::error(
            Code::OlmV1,
            message!(
                "{} supports {}, but this ClusterExtension needs {}",
                csv.name(),
                words(csv.supported_modes()),
                words(format!("{needed:?}"))
            ),
        )
        .at(self.manifest.at())
        .help(
            "set `spec.config.inline.watchNamespace` to the install namespace for OwnNamespace, \
             to another for SingleNamespace, or remove it for AllNamespaces",
        ))
    }

    fn render<'b>(
        &self,
        bundle: &'b Bundle,
        out: &mut Expansion,
    ) -> Result<Rendered<'b>, Diagnostic> {
        // Unlike v0, v1 matches keys exactly.
        let csv = read_csv(bundle, KeyCase::Exact)?;
        csv.warn_of_unknown_keys("OLM v1", &mut out.diagnostics);
        let (name, strategy) = (csv.name(), csv.value.strategy());
        out.diagnostics.extend(
            bundle
                .shipped
                .iter()
                .filter_map(Manifest::parse_error)
                .cloned(),
        );
        let shipped = bundle
            .shipped
            .iter()
            .filter(|manifest| manifest.may_be_rbac());
        let mut objects: Vec<Object> = shipped
            .filter_map(|document| {
                shipped::read(document, KeyCase::Exact, name, self.namespace, out)
            })
            .collect();

        let entries = || {
            strategy
                .permissions
                .iter()
                .chain(&strategy.cluster_permissions)
        };
        let mut accounts: BTreeSet<&str> = entries()
            .map(|entry| or_default_account(&entry.service_account_name))
            .collect();
        if self.generation.makes_deployment_accounts {
            accounts.extend(
                strategy
                    .deployments
                    .iter()
                    .map(|deployment| deployment.account()),
            );
        }
        accounts.remove("default");
        for shipped in objects
            .iter()
            .filter(|object| object.id.kind == Kind::ServiceAccount)
        {
            accounts.remove(shipped.id.name.as_str());
        }
        let origin = Origin::new(csv.at(), format!("account of {name}"));
        objects.extend(
            accounts
                .into_iter()
                .map(|account| Object::account(self.namespace, account, &origin)),
        );

        let mut grant = |entry: &Permission, line, scope, step: String, class| {
            let account = or_default_account(&entry.service_account_name);
            let role_name =
                names::hashed_name(&format!("{name}-{account}"), entry, names::V1_RADIX);
            let origin = Origin::new(&csv.at().on(line), step).of_class(class);
            let role = Object::role_sharing(
                scope,
                &role_name,
                entry.rules.clone().unwrap_or_default(),
                &origin,
            );
            objects.extend(role.bound_to(vec![service_account(Some(self.namespace), account)]));
        };
        for entry in &strategy.cluster_permissions {
            let class = if self.watched.is_some() {
                Class::WiderThanTarget
            } else {
                Class::Installed
            };
            grant(
                entry,
                entry.line(),
                None,
                format!("clusterPermissions of {name}"),
                class,
            );
        }
        for entry in &strategy.permissions {
            if self.watched.is_some() {
                grant(
                    entry,
                    entry.line(),
                    self.watched,
                    format!("permissions of {name}"),
                    Class::Installed,
                );
                continue;
            }
            let mut promoted = Permission::clone(entry);
            if self.generation.adds_namespaces_rule {
                promoted.rules = Some(copies::with_namespaces_rule(
                    entry.rules.as_deref().unwrap_or_default(),
                ));
            }
            let step = format!(
                "permissions of {name}, promoted to cluster scope by ClusterExtension {}",
                self.manifest.name()
            );
            grant(&promoted, entry.line(), None, step, Class::Promoted);
        }
        Ok(Rendered {
            bundle,
            csv,
            objects,
        })
    }
}
