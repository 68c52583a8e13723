//! Which of the input's bundles are installs of their own, and which only content to pick from.

use std::collections::BTreeSet;

use super::resolver::skipped;
use super::{Request, Route, Selection};
use crate::catalog::Bundle;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message};
use crate::model::csv::name_stem;

/// `selections` are what `request` got, and `requested_elsewhere` the packages that other clusters
/// ask for.
pub(crate) fn installed_directly<'a>(
    bundles: &[Bundle],
    request: &Request,
    selections: &[Selection],
    requested_elsewhere: &BTreeSet<String>,
    diagnostics: &mut Diagnostics,
) -> Vec<Selection<'a>> {
    let (facts, namespaces) = (request.facts, &request.namespaces);
    let mut requested = request.packages();
    requested.extend(requested_elsewhere.iter().map(String::as_str));
    // A lone CSV has no package, so it is also matched by its name.
    let (mut requested_stems, mut picked) = (BTreeSet::new(), BTreeSet::new());
    for Selection { bundle, route } in selections {
        let stem = name_stem(&bundle.csv.name);
        if requested.contains(bundle.operator()) {
            requested_stems.insert(stem);
        }
        let namespace = match route {
            Route::Subscription { subscription, .. } => {
                namespaces.of(&subscription.document.namespace, None)
            }
            _ => None,
        };
        for operator in [bundle.operator(), stem] {
            picked.extend([(operator, None), (operator, namespace)]);
        }
    }
    let mut direct: Vec<&Bundle> = bundles.iter().collect();
    direct.retain(|bundle| {
        let operator = bundle.operator();
        let is_requested = requested.contains(operator)
            || (bundle.metadata.package.is_empty() && requested_stems.contains(operator));
        // A mere dependency does not displace an install in another namespace.
        !is_requested && !picked.contains(&(operator, namespaces.of("", Some(bundle))))
    });

    for pin in &facts.pin {
        if requested.contains(pin.package.as_str()) || picked.contains(&(&pin.package, None)) {
            continue;
        }
        let versions: Vec<_> = direct
            .iter()
            .filter(|bundle| bundle.operator() == pin.package)
            .collect();
        if versions.is_empty() {
            let cause = message!("nothing installs the pinned package {}", pin.package);
            diagnostics.push(Diagnostic::warning(Code::Choice, cause).help("check its spelling"));
        } else if versions.iter().all(|bundle| bundle.csv.name != pin.csv) {
            let error = Diagnostic::error(
                Code::MissingBundle,
                message!("the input has no bundle {}", pin.csv),
            );
            diagnostics.push(
                error
                    .at_each(versions.iter().map(|bundle| &bundle.csv.at))
                    .help("correct --pin"),
            );
        }
    }
    let mut selections = Vec::new();
    for bundle in direct {
        if facts
            .pinned(bundle.operator())
            .is_some_and(|pin| pin != bundle.csv.name)
        {
            continue;
        }
        if facts.skips(bundle.operator()) {
            diagnostics.push(skipped(bundle.operator(), &bundle.csv.at));
        } else {
            selections.push(Selection {
                bundle: bundle.clone(),
                route: Route::Direct,
            });
        }
    }
    selections
}
