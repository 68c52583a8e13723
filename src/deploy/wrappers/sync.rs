//! ACM's ManifestWork and Hive's sync sets, which copy objects to other clusters.

use super::{deployment, grants_by_template, leave_unread};
use crate::deploy::follow::{Kind, Registry, Selector, Step, Target};
use crate::deploy::json::{items, text};
use crate::diagnostic::Diagnostic;
use crate::model;
use crate::yaml::Node;

pub(super) fn manifest_work(step: &Step, work: &Node) -> Result<(), Diagnostic> {
    let cluster = &step.held.namespace;
    if cluster.is_empty() {
        return Err(super::unread(
            "it has no namespace, which would name its cluster",
        ));
    }
    let member = step
        .members(Registry::Acm)
        .into_iter()
        .find(|member| member.name == *cluster);
    let configs = items(&step.held.spec()["manifestConfigs"]).iter();
    let read_only: Vec<_> = configs
        .filter(|config| config["updateStrategy"]["type"] == "ReadOnly")
        .map(|config| &config["resourceIdentifier"])
        .collect();
    let is_read_only = |object: &Node| {
        let resource = format!("{}s", object.text_at(&["kind"]).to_lowercase());
        let own = [
            model::group_of(object.text_at(&["apiVersion"])),
            &resource,
            object.text_at(&["metadata", "namespace"]),
            object.text_at(&["metadata", "name"]),
        ];
        read_only
            .iter()
            .any(|one| ["group", "resource", "namespace", "name"].map(|key| text(&one[key])) == own)
    };
    let mut objects = work
        .at(&["spec", "workload"])
        .map_or(Vec::new(), |workload| {
            workload.items_at("manifests").to_vec()
        });
    objects.retain(|object| !is_read_only(object));
    step.deploy(
        &member.map_or_else(|| step.target_named(cluster), |member| member.target),
        deployment(step, &objects),
    );
    Ok(())
}

pub(super) fn sync_set(step: &Step, set: &Node) -> Result<(), Diagnostic> {
    let (spec, members) = (step.held.spec(), step.members(Registry::Hive));
    let targets: Vec<Target> = if step.held.kind == Kind::SelectorSyncSet {
        step.select(members, &Selector::of(&spec["clusterDeploymentSelector"])?)
            .into_iter()
            .map(|member| member.target)
            .collect()
    } else {
        items(&spec["clusterDeploymentRefs"])
            .iter()
            .map(|reference| step.target_named(text(&reference["name"])))
            .collect()
    };
    let [resources, patches] = ["resources", "patches"]
        .map(|key| set.get("spec").map_or(&[][..], |spec| spec.items_at(key)));
    let is_open =
        |object: &Node| spec["enableResourceTemplates"] == true && grants_by_template(step, object);
    let (open, objects): (Vec<Node>, Vec<Node>) = resources.iter().cloned().partition(is_open);
    for target in &targets {
        for object in &open {
            leave_unread(
                step,
                target,
                object,
                "this has a template over the cluster's labels, which is not evaluated",
            );
        }
        for patch in patches
            .iter()
            .filter(|patch| patch.has_text(&model::names_granting_kind))
        {
            leave_unread(
                step,
                target,
                patch,
                "this patches an object that is already on the cluster",
            );
        }
        step.deploy(target, deployment(step, &objects));
    }
    Ok(())
}
