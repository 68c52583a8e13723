//! Policies, sync sets and Templates.

use serde_json::{Value, json};

use crate::deployers::found;
use crate::pull_request::*;
use crate::support::*;

const POLICY: &str = "policy.open-cluster-management.io/v1";

fn eve() -> Value {
    binding("eve", "ClusterRole cluster-admin", "User eve")
}

fn policy(action: &str, spec: Value) -> String {
    let inner = object(
        POLICY,
        "ConfigurationPolicy",
        "inner",
        json!({"spec": spec}),
    );
    let spec =
        json!({"remediationAction": action, "policy-templates": [{"objectDefinition": inner}]});
    yaml(&object(
        POLICY,
        "Policy",
        "policies/access",
        json!({"spec": spec}),
    ))
}

fn having(object: Value) -> Value {
    json!({"object-templates": [{"complianceType": "musthave", "objectDefinition": object}]})
}

/// With a placement that binds the policy to `east`, and not to `west`.
fn hub() -> Tree {
    let cluster = |name| {
        object(
            "cluster.open-cluster-management.io/v1",
            "ManagedCluster",
            name,
            json!({"metadata": {"labels": {"site": name}}}),
        )
    };
    let predicates =
        json!([{"requiredClusterSelector": {"labelSelector": {"matchLabels": {"site": "east"}}}}]);
    let placement = object(
        "cluster.open-cluster-management.io/v1beta1",
        "Placement",
        "policies/some",
        json!({"spec": {"predicates": predicates}}),
    );
    let bound = json!({"placementRef": {"kind": "Placement", "name": "some"}, "subjects": [{"kind": "Policy", "name": "access"}]});
    Tree::new()
        .with("fleet.yaml", stream(&[cluster("east"), cluster("west")]))
        .with(
            "placement.yaml",
            stream(&[
                placement,
                object(POLICY, "PlacementBinding", "policies/some", bound),
            ]),
        )
}

#[test]
fn enforcing_a_policy_or_placing_it_wider_is_a_gain() {
    let with = |action| hub().with("policy.yaml", policy(action, having(eve())));
    with("inform")
        .rolecast("audit")
        .succeeds()
        .prints("only informs");
    PullRequest::on(with("inform"))
        .with("policy.yaml", policy("Enforce", having(eve())))
        .exits(1)
        .prints("in east");
    PullRequest::on(with("enforce"))
        .after("sed -i s/east/west/ placement.yaml")
        .exits(1)
        .prints("in west");
}

#[test]
fn without_any_cluster_each_policy_is_judged_alone() {
    assert_eq!(
        found(&Tree::new().with("policy.yaml", policy("enforce", having(eve())))),
        ["policy/access: eve"]
    );
}

#[test]
fn what_a_policy_leaves_to_the_cluster_is_unread() {
    let (mut templated, mut fragment) = (eve(), eve());
    templated["subjects"][0]["name"] = "{{ fromClusterClaim \"owner\" }}".into();
    fragment["roleRef"].take();
    let mut everywhere = having(rbac(
        "RoleBinding",
        "eve",
        json!({"roleRef": eve()["roleRef"], "subjects": eve()["subjects"]}),
    ));
    everywhere["namespaceSelector"] = json!({"include": ["team-*"]});
    for spec in [
        having(templated),
        having(fragment),
        json!({"object-templates-raw": "{{ lookup }}"}),
        everywhere.clone(),
    ] {
        PullRequest::on(hub())
            .with("policy.yaml", policy("enforce", spec))
            .exits(3)
            .prints("[wrapper]");
    }
    let listed = config("clusters: {east: {namespaces: [team-a, other]}}");
    let tree = hub()
        .with("policy.yaml", policy("enforce", everywhere))
        .with("rolecast.yaml", listed);
    tree.rolecast("who-can delete pods -n team-a")
        .prints("User eve")
        .hides("Unread");
    tree.rolecast("who-can delete pods -n other")
        .hides("User eve");
}

#[test]
fn a_sync_sets_patch_of_a_binding_is_unread() {
    let patches = json!([{"kind": "ClusterRoleBinding", "name": "admins", "patch": "{}"}]);
    let set = object(
        "hive.openshift.io/v1",
        "SyncSet",
        "set",
        json!({"spec": {"clusterDeploymentRefs": [{"name": "east"}], "patches": patches}}),
    );
    Tree::new()
        .with("set.yaml", yaml(&set))
        .rolecast("audit")
        .exits(3)
        .prints("already on the cluster")
        .prints("in east");
}

#[test]
fn a_templates_parameter_without_a_value_is_unknown_until_it_is_stated() {
    let fields = json!({"parameters": [{"name": "WHO", "generate": "expression"}], "objects": [binding("eve", "ClusterRole cluster-admin", "User ${WHO}")]});
    let tree = Tree::new().with(
        "template.yaml",
        yaml(&object(
            "template.openshift.io/v1",
            "Template",
            "access",
            fields,
        )),
    );
    tree.rolecast("audit").exits(3).prints("[template]");
    tree.write("rolecast.yaml", config("parameters: {WHO: mallory}"));
    tree.rolecast("audit")
        .exits(1)
        .prints("User mallory")
        .prints("by Template access");
}

#[test]
fn a_policy_template_changes_with_the_config_map_that_it_names() {
    let mut templated = eve();
    templated["subjects"][0]["name"] = "{{hub fromConfigMap \"\" \"owners\" \"a\" hub}}".into();
    let base = || {
        PullRequest::on(
            hub()
                .with("policy.yaml", policy("enforce", having(templated.clone())))
                .with("a.yaml", config_map("owners", "ann")),
        )
    };
    base()
        .with("a.yaml", config_map("owners", "eve"))
        .is_unjudged(&["wrapper"]);
    base().with("b.yaml", config_map("other", "eve")).exits(0);
}
