//! What a comparison gains and loses, over all of its readings.

use foldhash::{HashMap, HashSet};

use super::audit::{self, Finding, Verdict};
use super::escalation::{self, Gain, Hop, Route, Target};
use super::permissions::{self, Permission};
use super::summary::{self, Admin, Standings};
use super::{InCluster, Surroundings};
use crate::diagnostic::{Diagnostic, Location};
use crate::parallel;
use crate::pipeline::{Compared, Comparison, Reading, Rename};
use crate::rbac::authorizer::Authorizer;
use crate::rbac::subject::{Subject, SubjectKind};
use crate::severity::Severity;

/// The gravest check that a permission triggers.
pub(crate) type Risk = Option<(Severity, &'static str)>;

#[derive(Default)]
pub(crate) struct Change<'a> {
    pub gained: Vec<InCluster<'a, (Permission<'a>, Risk)>>,
    pub lost: Vec<InCluster<'a, (Permission<'a>, Risk)>>,
    /// The subjects that can now become cluster-admin, or now are.
    pub escalations: Vec<InCluster<'a, Escalation<'a>>>,
    pub renames: Vec<InCluster<'a, &'a Rename>>,
    /// NEW's.
    pub standings: HashMap<Option<&'a str>, Standings<'a>>,
}

pub(crate) struct Escalation<'a> {
    pub route: Route<'a>,
    /// The position of the last step that OLD does not have. Past the end, it is the rule at which
    /// the route arrives.
    pub new_step: usize,
}

fn sides<'p, 'a>(
    compared: &'a Compared,
    [old, new]: &'p [Authorizer<'a>; 2],
) -> [Surroundings<'p, 'a>; 2] {
    [(old, &compared.old), (new, &compared.new)].map(|(policy, side)| Surroundings {
        policy,
        environment: &side.environment,
    })
}

/// It goes by who has a certain route, and not by the route.
fn escalations<'a>(
    [old, new]: [Surroundings<'_, 'a>; 2],
    renames: &'a [Rename],
) -> Result<(Vec<Escalation<'a>>, Standings<'a>), Diagnostic> {
    let routes = |side| escalation::routes(side, Target::ClusterAdmin, None);
    let (before, after) = parallel::join(|| routes(old), || routes(new));
    let (mut before, after) = (summary::standings(&before?), after?);
    for Rename {
        namespace,
        old,
        new,
    } in renames
    {
        if let Some(standing) = before.remove(&Subject::account(namespace, old)) {
            before.insert(Subject::account(namespace, new), standing);
        }
    }
    let standings = summary::standings(&after);
    let earlier = |subject: Subject<'a>| before.get(&subject).copied().unwrap_or_default();
    let is_new = |route: &Route<'a>| {
        let has_risen = standings
            .get(&route.subject)
            .is_some_and(|&now| now > earlier(route.subject));
        has_risen && route.is_certain() && route.is_notable(new) && !route.is_of_group()
    };
    let with_new_step = |route: Route<'a>| {
        let was_there = |hop: &Hop<'a>| match hop.gain {
            Gain::Identity(subject) => earlier(subject) >= Admin::Can,
            gain => gain == Gain::Admin,
        };
        let new_step = route
            .hops
            .iter()
            .position(was_there)
            .unwrap_or(route.hops.len());
        Escalation { route, new_step }
    };
    Ok((
        after
            .into_iter()
            .filter(is_new)
            .map(with_new_step)
            .collect(),
        standings,
    ))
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
    let mut escalating = HashSet::default();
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
        let policies = policies(compared)?;
        let ([old, new], sides) = (&policies, sides(compared, &policies));
        let cluster = compared.name.as_deref();
        let renamed = compared
            .renamed_objects
            .as_ref()
            .map(|objects| Authorizer::new(objects, old.baseline))
            .transpose()?;
        let old = renamed.as_ref().unwrap_or(old);
        let (mut found, standings) = escalations(sides, &compared.renames)?;
        change.standings.entry(cluster).or_insert(standings);
        found.retain(|one| escalating.insert((cluster, one.route.subject)));
        change.escalations.extend(InCluster::all(cluster, found));
        if compared.reading == Reading::First {
            change
                .renames
                .extend(InCluster::all(cluster, &compared.renames));
        }
        let losses = || {
            if compared.reading == Reading::OtherAssumptions {
                Ok(Vec::new())
            } else {
                permissions::gained(new, old)
            }
        };
        let (gained, lost) = parallel::join(|| permissions::gained(old, new), losses);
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
            let risk = audit::risk(&permission, sides[1]);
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
        let policies = policies(compared)?;
        let [old, new] = sides(compared, &policies);
        let cluster = compared.name.as_deref();
        let key = |finding: &Finding<'a>| {
            (
                cluster,
                finding.lead.check.id,
                gist(finding.lead.subject, finding.lead.at()),
            )
        };
        let mut audited = audit::findings(new, Some(old), &compared.expect)?;
        let findings = &mut audited.findings;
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
        verdict.add(cluster, audited, &compared.accept);
    }
    Ok(verdict)
}
