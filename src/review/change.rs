//! What a comparison gains and loses, over all of its readings.

use foldhash::{HashMap, HashSet};

use super::InCluster;
use super::audit::{self, Finding, Verdict};
use super::permissions::{self, Permission};
use crate::diagnostic::{Diagnostic, Location};
use crate::parallel;
use crate::pipeline::{Compared, Comparison, Reading};
use crate::rbac::authorizer::Authorizer;
use crate::rbac::subject::{Subject, SubjectKind};
use crate::severity::Severity;

/// The gravest check that a permission triggers.
pub(crate) type Risk = Option<(Severity, &'static str)>;

#[derive(Default)]
pub(crate) struct Change<'a> {
    pub gained: Vec<InCluster<'a, (Permission<'a>, Risk)>>,
    pub lost: Vec<InCluster<'a, (Permission<'a>, Risk)>>,
}

fn policies(compared: &Compared) -> Result<[Authorizer<'_>; 2], Diagnostic> {
    let (old, new) = parallel::join(|| compared.old.policy(), || compared.new.policy());
    Ok([old?, new?])
}

/// Leaves out every namespace, since those are what another reading may see differently.
fn gist<'a>(subject: Subject<'a>, at: Location) -> (SubjectKind, &'a str, Location) {
    (subject.kind, subject.name, at)
}

/// A gain under any reading counts. A loss counts only if OLD's config sees it too.
pub(crate) fn permissions<'a>(comparison: &'a Comparison) -> Result<Change<'a>, Diagnostic> {
    let (mut change, mut shown) = (Change::default(), HashSet::default());
    let mut lost_under_old_config: HashMap<Option<&str>, HashSet<_>> = HashMap::default();
    let has_further_readings = comparison
        .clusters
        .iter()
        .any(|compared| compared.reading != Reading::First);
    let key = |permission: &Permission<'a>| {
        (
            gist(permission.grant.subject, permission.grant.at()),
            permission.access.clone(),
        )
    };
    let exactly = |permission: &Permission<'a>| {
        (
            permission.grant.subject,
            permission.grant.scope,
            permission.access.clone(),
        )
    };
    for compared in &comparison.clusters {
        let [old, new] = policies(compared)?;
        let cluster = compared.name.as_deref();
        let losses = || {
            if compared.reading == Reading::OtherAssumptions {
                Ok(Vec::new())
            } else {
                permissions::gained(&new, &old)
            }
        };
        let (gained, lost) = parallel::join(|| permissions::gained(&old, &new), losses);
        let (mut gained, lost) = (gained?, lost?);
        match compared.reading {
            Reading::First => change.lost.extend(InCluster::all(
                cluster,
                lost.into_iter().map(|permission| (permission, None)),
            )),
            Reading::UnderOldConfig => {
                _ = lost_under_old_config.insert(cluster, lost.iter().map(exactly).collect())
            }
            Reading::OtherAssumptions => {}
        }
        if compared.reading != Reading::First {
            gained.retain(|permission| !shown.contains(&(cluster, key(permission))));
        }
        if has_further_readings {
            shown.extend(gained.iter().map(|permission| (cluster, key(permission))));
        }
        let rated = gained.into_iter().map(|permission| {
            let risk = audit::risk(&permission, &new, compared.settings.facts.is_eks());
            (permission, risk)
        });
        change.gained.extend(InCluster::all(cluster, rated));
    }
    change.lost.retain(|lost| {
        lost_under_old_config
            .get(&lost.cluster)
            .is_none_or(|also| also.contains(&exactly(&lost.item.0)))
    });
    Ok(change)
}

/// The findings that NEW has and OLD has not, under any reading.
pub(crate) fn findings<'a>(comparison: &'a Comparison) -> Result<Verdict<'a>, Diagnostic> {
    let (mut verdict, mut shown) = (Verdict::default(), HashMap::<_, Severity>::default());
    for compared in &comparison.clusters {
        let [old, new] = policies(compared)?;
        let cluster = compared.name.as_deref();
        let key = |finding: &Finding<'a>| {
            (
                cluster,
                finding.lead.check.id,
                gist(finding.lead.subject, finding.lead.at()),
            )
        };
        let mut findings = audit::findings(&new, Some(&old), compared.settings.facts.is_eks());
        if compared.reading != Reading::First {
            findings.retain(|finding| {
                shown
                    .get(&key(finding))
                    .is_none_or(|severity| *severity < finding.lead.severity)
            });
        }
        shown.extend(
            findings
                .iter()
                .map(|finding| (key(finding), finding.lead.severity)),
        );
        verdict.add(cluster, findings, &compared.accept);
    }
    Ok(verdict)
}
