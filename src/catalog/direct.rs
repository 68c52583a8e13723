//! Which of the input's bundles are installs of their own, and which only content to pick from.

use std::collections::BTreeSet;

use super::{Bundle, Namespaces, Route, Selection};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message};
use crate::manifests::csv::name_stem;
use crate::settings::{Choice, Settings};

/// `requested` are the packages that Subscriptions and ClusterExtensions name, and `selections` what they got.
pub fn bundles(
    mut bundles: Vec<Bundle>,
    requested: &BTreeSet<String>,
    selections: &[Selection],
    namespaces: &Namespaces,
    settings: &Settings,
    diagnostics: &mut Diagnostics,
) -> Vec<Bundle> {
    // A lone CSV has no package, so it is also matched by its name.
    let (mut requested_stems, mut picked) = (BTreeSet::new(), BTreeSet::new());
    for Selection { bundle, route } in selections {
        let stem = name_stem(&bundle.csv.name);
        requested_stems.extend(requested.contains(bundle.operator()).then_some(stem));
        let namespace =
            if let Route::Subscription { namespace, .. } = route { namespaces.of(namespace, None) } else { None };
        picked.extend(
            [bundle.operator(), stem].into_iter().flat_map(|operator| [(operator, None), (operator, namespace)]),
        );
    }
    bundles.retain(|bundle| {
        let operator = bundle.operator();
        let is_requested =
            requested.contains(operator) || (bundle.metadata.package.is_empty() && requested_stems.contains(operator));
        // A mere dependency does not displace an install in another namespace.
        !is_requested && !picked.contains(&(operator, namespaces.of("", Some(bundle))))
    });

    for pin in
        settings.pin.iter().filter(|pin| !requested.contains(&pin.package) && !picked.contains(&(&pin.package, None)))
    {
        let mut versions = bundles.iter().filter(|bundle| bundle.operator() == pin.package).peekable();
        if versions.peek().is_none() {
            diagnostics.push(
                Diagnostic::warning(Code::Choice, message!("nothing installs the pinned package {}", pin.package))
                    .help("check its spelling"),
            );
        } else if versions.all(|bundle| bundle.csv.name != pin.csv) {
            diagnostics.push(
                Diagnostic::error(Code::MissingBundle, message!("the input has no bundle {}", pin.csv))
                    .help("correct --pin"),
            );
        }
    }
    bundles.retain(|bundle| Choice::of(&settings.pin, bundle.operator()).is_none_or(|pin| pin == bundle.csv.name));
    bundles
}
