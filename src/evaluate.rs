//! One cluster's inventory to its RBAC: resolves packages, runs the installers, and closes the
//! ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::catalog::{Bundle, Catalogs, Locked, Offer};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Level, Location, message, values};
use crate::dump::Dump;
use crate::environment::Environment;
use crate::fingerprint::Fingerprint;
use crate::installers::{self, Context, Install};
use crate::load::{Inventory, Ledger, redirections};
use crate::lock::{Lock, Want};
use crate::mode::{Coverage, Mode};
use crate::model::{self, Header, Manifest};
use crate::rbac::authorizer::Authorizer;
use crate::rbac::baseline::Baseline;
use crate::rbac::{Body, Class, Identity, Object, Rules, set};
use crate::resolve::{self, Images, Namespaces, Request, Selection};
use crate::settings::Settings;
use crate::tree::normalized;
use crate::yaml::KeyCase;

/// All that goes into an evaluation beside the inventory.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub settings: &'a Settings,
    pub mode: Mode,
    pub catalogs: &'a Catalogs,
    pub lock: &'a Lock,
    /// See [`Images::elsewhere`].
    pub images_elsewhere: &'a [(String, String)],
    pub baseline: &'a Baseline,
    pub dump: Option<&'a Dump>,
    pub neighbours: &'a Neighbours,
    /// See [`Context::counterparts`].
    pub counterparts: &'a [Install],
}

/// How a cluster's packages tie in with the rest of its repository.
#[derive(Default)]
pub(crate) struct Neighbours {
    /// What lies outside the cluster, and serves its Subscriptions too.
    pub offer: Offer,
    /// What other clusters subscribe to. This one's bundles of those are content, and not
    /// installs.
    pub requested: BTreeSet<String>,
}

#[derive(Default)]
pub(crate) struct Evaluation {
    /// Sorted by identity.
    pub objects: Vec<Object>,
    /// Less what the objects take the place of.
    pub baseline: Baseline,
    pub environment: Arc<Environment>,
    pub installs: Vec<Install>,
    /// Those whose namespace nothing states.
    pub placed_by_assumption: Vec<Install>,
    pub diagnostics: Diagnostics,
    /// Still open: see [`Self::close_ledger`].
    pub ledger: Ledger,
    judged: HashSet<Fingerprint>,
}

pub(crate) fn evaluate(inventory: &Inventory, inputs: Inputs) -> Evaluation {
    let Inputs {
        settings,
        mode,
        baseline,
        dump,
        counterparts,
        ..
    } = inputs;
    let (mut diagnostics, mut ledger) = (inventory.diagnostics.clone(), inventory.ledger.clone());
    let (selections, locked) = select(inventory, inputs, &mut diagnostics);
    for unread in redirections::find(&locked, inputs.lock, inventory) {
        ledger.add(unread.if_changed().only_in_reports());
    }
    let context = Context {
        inventory,
        selections: &selections,
        facts: &settings.facts,
        mode,
        baseline,
        dump,
        counterparts,
    };
    let expansion = installers::expand(&context);
    diagnostics.extend(expansion.diagnostics);

    let mut judged: HashSet<_> = expansion.judged.into_iter().collect();
    // A bundle's CSV is only content until something picks it, and a copy of a picked one adds
    // nothing.
    let picked: BTreeSet<&str> = selections
        .iter()
        .map(|selection| selection.bundle.csv.name.as_str())
        .collect();
    for bundle in &inventory.offer.bundles {
        if !bundle.metadata.package.is_empty() || picked.contains(bundle.csv.name.as_str()) {
            judged.insert(bundle.csv.digest);
        }
    }
    for Selection { bundle, route } in &selections {
        if !matches!(route, resolve::Route::Direct) {
            for manifest in bundle
                .shipped
                .iter()
                .chain([&Manifest::Csv(bundle.csv.clone())])
            {
                ledger.enter_once(manifest);
            }
        }
    }

    let mut objects = diagnostics
        .ok(expansion.objects.into_objects())
        .unwrap_or_default();
    if mode.coverage != Coverage::Everything {
        for object in &mut objects {
            leave_aggregated_rules_to_kubernetes(object);
        }
    }
    let mut baseline = baseline.clone();
    baseline.drop_all(superseded(dump, &selections, &expansion.installs));
    baseline.apply(&objects);
    let mut faults = Diagnostics::default();
    let objects = match exported_cluster_admin(inventory, mode) {
        Some(at) => {
            let note = "this input looks like a whole cluster, whose defaults then count twice";
            diagnostics.push(
                Diagnostic::note(Code::ClusterDump, note)
                    .at(at)
                    .help("pass it with --cluster-dump"),
            );
            let mut without_defaults = baseline.clone();
            let plain = objects
                .iter()
                .filter(|object| object.origin.class == Class::Plain);
            without_defaults.drop_all(plain.map(|object| object.id.clone()));
            set::merge(objects, &without_defaults, &mut faults)
        }
        None => set::merge(objects, &baseline, &mut faults),
    };
    diagnostics.extend(
        faults
            .into_iter()
            .map(|fault| with_installs(fault, &selections, &expansion.installs)),
    );
    let assumed: HashSet<String> = expansion.assumed_namespaces.into_iter().collect();
    let mut installs = expansion.installs;
    installs
        .sort_by(|a, b| (&a.namespace, &a.kind, &a.name).cmp(&(&b.namespace, &b.kind, &b.name)));
    let is_assumed = |install: &&Install| {
        install
            .namespace
            .as_ref()
            .is_some_and(|own| assumed.contains(own))
    };
    let placed_by_assumption = installs.iter().filter(is_assumed).cloned().collect();
    let environment = match mode.coverage {
        Coverage::Everything => Environment::of(&context, &installs, &objects),
        _ => Environment::default(),
    };
    Evaluation {
        objects,
        baseline,
        environment: environment.into(),
        installs,
        placed_by_assumption,
        diagnostics,
        ledger,
        judged,
    }
}

/// What resolving asks of the lock, and what it has to say.
pub(crate) fn wants(inventory: &Inventory, inputs: Inputs) -> (BTreeSet<Want>, Diagnostics) {
    let mut diagnostics = Diagnostics::default();
    let (_, locked) = select(inventory, inputs, &mut diagnostics);
    (locked.wants.into_inner(), diagnostics)
}

impl Evaluation {
    /// For a report that goes through every grant.
    pub(crate) fn policy(&self) -> Result<Authorizer<'_>, Diagnostic> {
        Authorizer::for_review(&self.objects, &self.baseline)
    }

    pub(crate) fn only_objects(&self) -> Self {
        Self {
            objects: self.objects.clone(),
            environment: self.environment.clone(),
            ..Self::default()
        }
    }

    /// For a report, which goes on where `render` stops: what failed becomes unread. Only a
    /// mistake in the settings and input past a limit remain errors.
    pub(crate) fn close_ledger(&mut self) {
        let is_fatal = |found: &Diagnostic| {
            found.level == Level::Error
                && matches!(found.code, Code::Config | Code::Usage | Code::Limit)
        };
        let problems = self.diagnostics.take(|found| {
            !is_fatal(found)
                && (matches!(found.level, Level::Error | Level::Unread)
                    || found.code == Code::Template)
        });
        self.ledger.close(&self.judged, problems);
        let past_limits = self
            .ledger
            .unread()
            .iter()
            .filter(|unread| unread.reason.code == Code::Limit);
        self.diagnostics
            .extend(past_limits.map(|unread| Diagnostic {
                level: Level::Error,
                ..unread.reason.clone()
            }));
    }

    /// Whether a narrower reading of the input could come out differently.
    pub(crate) fn has_other_readings(&self) -> bool {
        let is_about_breadth = |code| {
            matches!(
                code,
                Code::OperatorGroup | Code::Approval | Code::Namespace | Code::OlmV1
            )
        };
        self.diagnostics
            .iter()
            .any(|found| found.level == Level::Assumption && is_about_breadth(found.code))
    }
}

/// What a dump has of the packages that the input installs too.
fn superseded(
    dump: Option<&Dump>,
    selections: &[Selection],
    installs: &[Install],
) -> Vec<Identity> {
    let Some(dump) = dump else {
        return Vec::new();
    };
    let bundles = selections.iter().map(|selection| &selection.bundle);
    let packages: HashMap<&str, &str> = bundles
        .map(|bundle| (&*bundle.csv.name, bundle.operator()))
        .collect();
    let made = installs.iter().filter_map(|install| {
        Some(dump.made_for(
            install.namespace.as_ref()?,
            packages.get(install.csv.as_deref()?)?,
        ))
    });
    made.flatten().map(|object| object.id.clone()).collect()
}

/// Where a report's input has `cluster-admin` as a server returns it.
fn exported_cluster_admin(inventory: &Inventory, mode: Mode) -> Option<&Location> {
    if mode.coverage != Coverage::Everything {
        return None;
    }
    let named = inventory
        .rbac
        .iter()
        .filter(|document| document.name == "cluster-admin");
    let mut valid = named.filter_map(|document| document.read(KeyCase::Exact).ok());
    valid
        .find(|one| one.metadata.uid.is_some())
        .map(|one| one.at())
}

/// Where one bundle clashes with itself, the cause is in what installs it twice.
fn with_installs(fault: Diagnostic, selections: &[Selection], installs: &[Install]) -> Diagnostic {
    let is_twice =
        fault.code == Code::Duplicate && fault.places.iter().all(|at| *at == fault.places[0]);
    if !is_twice {
        return fault;
    }
    let holds_it = |bundle: &&Bundle| {
        let mut headers = bundle
            .shipped
            .iter()
            .map(Manifest::header)
            .chain([&**bundle.csv]);
        headers.any(|header| fault.places.iter().any(|at| at.source == header.at.source))
    };
    let mut bundles = selections.iter().map(|selection| &selection.bundle);
    let Some(bundle) = bundles.find(holds_it) else {
        return fault;
    };
    let own: Vec<&Install> = installs
        .iter()
        .filter(|install| install.csv.as_ref() == Some(&bundle.csv.name))
        .collect();
    if own.len() < 2 {
        return fault;
    }
    let help = message!(
        "{} installs into the namespaces {}, and a cluster holds only one such object; install it once, or give each OperatorGroup its own targets",
        bundle.csv.name,
        values(own.iter().flat_map(|install| &install.namespace))
    );
    fault
        .at_each(own.iter().map(|install| &install.at))
        .help(help)
}

/// Writing any `rules` on an aggregated role would fight the controller that fills them in.
fn leave_aggregated_rules_to_kubernetes(object: &mut Object) {
    if let Body::Role {
        rules,
        aggregation: Some(_),
    } = &mut object.body
    {
        *rules = Rules::default();
    }
}

/// The bundles that will be installed.
fn select<'a>(
    inventory: &'a Inventory,
    inputs: Inputs<'a>,
    diagnostics: &mut Diagnostics,
) -> (Vec<Selection<'a>>, Locked<'a>) {
    let (facts, catalogs) = (&inputs.settings.facts, &inputs.settings.input.catalogs);
    let has_named_catalog = catalogs.iter().any(|catalog| catalog.source.is_some());
    let asks = !(inventory.subscriptions.is_empty() && inventory.extensions.is_empty());
    let has_lock = asks && inputs.lock.exists();
    let catalog_objects = if has_named_catalog || has_lock {
        &inventory.catalog_objects[..]
    } else {
        &[]
    };
    let namespace = |header: &'a Header| facts.namespace_for(&header.namespace);
    let request = Request {
        subscriptions: model::distinct(&inventory.subscriptions, namespace, diagnostics),
        extensions: model::distinct(&inventory.extensions, |_| None, diagnostics),
        catalog_objects: model::distinct(
            catalog_objects,
            |header| Some(&header.namespace),
            diagnostics,
        ),
        registries: inventory
            .registries
            .iter()
            .filter_map(|one| one.read(KeyCase::Exact).ok())
            .collect(),
        has_lock,
        namespaces: Namespaces::new(&inventory.operator_groups, facts),
        facts,
        dump: inputs.dump,
        mode: inputs.mode,
    };
    let mut images = BTreeMap::new();
    if has_lock {
        images = Images {
            request: &request,
            locked: inputs.lock.sources(),
            prefers_locked: inputs.lock.is_superseded,
            elsewhere: inputs.images_elsewhere,
        }
        .sources();
    }
    let (locked, mut selections) = (Locked::new(inputs.lock, images), Vec::new());
    if !request.packages().is_empty() {
        let resolved = resolve_from_catalogs(&request, inventory, inputs, &locked, diagnostics);
        selections = diagnostics.ok(resolved).unwrap_or_default();
    }
    let elsewhere = &inputs.neighbours.requested;
    let direct = resolve::installed_directly(
        &inventory.offer.bundles,
        &request,
        &selections,
        elsewhere,
        diagnostics,
    );
    selections.extend(direct);
    (selections, locked)
}

fn resolve_from_catalogs<'a>(
    request: &Request<'a>,
    inventory: &Inventory,
    inputs: Inputs,
    locked: &Locked,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Selection<'a>>, Diagnostic> {
    diagnostics.extend(check_sources(request, inputs.settings)?);
    let mut offer = inventory.offer.clone();
    offer
        .bundles
        .extend_from_slice(&inputs.neighbours.offer.bundles);
    offer
        .catalog_files
        .extend_from_slice(&inputs.neighbours.offer.catalog_files);
    let sources = inputs
        .catalogs
        .sources(&inputs.settings.input, offer, locked, diagnostics)?;
    let mut index = sources.empty_index();
    loop {
        match resolve::resolve(request, &index) {
            Ok(resolution) => {
                diagnostics.extend(resolution.diagnostics);
                return Ok(resolution.selections);
            }
            Err(lacks) => {
                for lack in lacks {
                    sources.supply(lack, &mut index);
                }
            }
        }
    }
}

/// The same package can hold different bundles in two catalogs, so they must not be confused.
/// Returns what has to be assumed of a catalog that is tied to no source.
fn check_sources(request: &Request, settings: &Settings) -> Result<Option<Diagnostic>, Diagnostic> {
    let mut sources: BTreeMap<&String, &Location> = BTreeMap::new();
    for subscription in &request.subscriptions {
        let spec = &subscription.value.spec;
        if !settings.facts.skips(&spec.package) && !spec.source.is_empty() {
            sources.insert(&spec.source, subscription.at());
        }
    }
    let mut catalogs = settings.input.catalogs.iter();
    let Some(untied) = catalogs.find(|catalog| catalog.source.is_none()) else {
        return Ok(None);
    };
    if sources.len() > 1 {
        let cause = message!(
            "the Subscriptions name several sources ({}), and a catalog is tied to none",
            values(sources.keys())
        );
        return Err(Diagnostic::error(Code::Config, cause)
            .at_each(sources.into_values())
            .help("say which is which: --catalog SOURCE=PATH"));
    }
    // These have many packages in common, and users have copies of several.
    let is_unclear = |source: &str| {
        resolve::default_priority(source) != 0 && !untied.path.iter().any(|part| part == source)
    };
    let Some((source, at)) = sources.pop_first().filter(|(source, _)| is_unclear(source)) else {
        return Ok(None);
    };
    let assumed = message!(
        "the catalog {} is the source {} (say so with --catalog SOURCE=PATH)",
        normalized(&untied.path).to_string_lossy(),
        source
    );
    Ok(Some(Diagnostic::assumption(Code::Catalog, assumed).at(at)))
}
