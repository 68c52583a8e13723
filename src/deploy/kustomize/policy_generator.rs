//! ACM's PolicyGenerator, as far as it decides which objects are enforced on which clusters.
//!
//! <https://github.com/open-cluster-management-io/policy-generator-plugin/tree/5c92998/internal>

use std::path::Path;

use serde_json::{Value, json};

use crate::deploy::json::{documents, items, text};
use crate::deploy::merge;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::tree::{Entry, Files};
use crate::yaml::{self, Node};

const API_VERSION: &str = "policy.open-cluster-management.io/v1";

type Build<'a> = &'a dyn Fn(&Path) -> Result<String, Diagnostic>;

struct Generator<'a> {
    configuration: &'a Value,
    files: &'a Files,
    /// Paths start here.
    folder: &'a Entry,
    build: Build<'a>,
}

/// The documents that the generators in `configuration` make. `build` builds a real folder.
pub(super) fn expand(
    configuration: &str,
    files: &Files,
    folder: &Entry,
    build: Build,
) -> Result<String, Diagnostic> {
    let mut output = String::new();
    for configuration in &documents(configuration, &files.location(&folder.path))? {
        for object in (Generator {
            configuration,
            files,
            folder,
            build,
        })
        .objects()?
        {
            output.push_str("---\n");
            yaml::write_document(&mut output, &Node::of_json(&object, 0), 0);
        }
    }
    Ok(output)
}

/// The value in the first of `levels` that has one.
fn setting<'a>(levels: &[&'a Value], key: &str) -> &'a Value {
    let is_given = |value: &&Value| !value.is_null() && *value != "" && **value != json!({});
    levels
        .iter()
        .map(|level| &level[key])
        .find(is_given)
        .unwrap_or(&Value::Null)
}

fn or(value: &Value, default: &str) -> Value {
    if value.is_null() {
        default.into()
    } else {
        value.clone()
    }
}

impl Generator<'_> {
    fn objects(&self) -> Result<Vec<Value>, Diagnostic> {
        let defaults = &self.configuration["policyDefaults"];
        let mut sets: Vec<Value> = items(&self.configuration["policySets"]).to_vec();
        let mut objects = Vec::new();
        for policy in items(&self.configuration["policies"]) {
            let levels = [policy, defaults];
            objects.push(self.policy(policy)?);
            for name in items(setting(&levels, "policySets")) {
                if !sets.iter().any(|set| set["name"] == *name) {
                    sets.push(json!({"name": name}));
                }
                for set in sets.iter_mut().filter(|set| set["name"] == *name) {
                    set["policies"] = [items(&set["policies"]), &[policy["name"].clone()]]
                        .concat()
                        .into();
                }
            }
            let is_listed = sets
                .iter()
                .any(|set| items(&set["policies"]).contains(&policy["name"]));
            if *setting(&levels, "generatePolicyPlacement") != false
                && (!is_listed || *setting(&levels, "generatePlacementWhenInSet") == true)
            {
                objects.extend(self.binding(
                    "Policy",
                    &policy["name"],
                    setting(&levels, "placement"),
                )?);
            }
        }
        for set in &sets {
            let levels = [set, &self.configuration["policySetDefaults"], defaults];
            objects.push(self.object(
                API_VERSION,
                "PolicySet",
                text(&set["name"]),
                json!({"policies": set["policies"]}),
            ));
            if *setting(&levels, "generatePolicySetPlacement") != false {
                objects.extend(self.binding(
                    "PolicySet",
                    &set["name"],
                    setting(&levels, "placement"),
                )?);
            }
        }
        // Several policies may share the file of one placement.
        let mut seen = foldhash::HashSet::default();
        objects.retain(|object| seen.insert(object.to_string()));
        Ok(objects)
    }

    fn object(&self, api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
        let namespace = &self.configuration["policyDefaults"]["namespace"];
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
    }

    fn policy(&self, policy: &Value) -> Result<Value, Diagnostic> {
        let (defaults, mut templates) = (&self.configuration["policyDefaults"], Vec::new());
        for manifest in items(&policy["manifests"]) {
            let levels = [manifest, policy, defaults];
            let (mut wrapped, mut specs) = (Vec::new(), Vec::new());
            for object in self.manifests(manifest)? {
                let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
                if object["object-templates-raw"].is_string() {
                    specs.push(json!({"object-templates-raw": object["object-templates-raw"]}));
                } else if api_version.starts_with("policy.open-cluster-management.io")
                    && kind != "Policy"
                    && kind.ends_with("Policy")
                {
                    templates.push(json!({"objectDefinition": object}));
                } else {
                    let compliance = or(setting(&levels, "complianceType"), "musthave");
                    wrapped.push(json!({"complianceType": compliance, "objectSelector": setting(&levels, "objectSelector"), "objectDefinition": object}));
                }
            }
            for mut spec in specs
                .into_iter()
                .chain([json!({"object-templates": wrapped})])
            {
                spec["remediationAction"] = or(setting(&levels, "remediationAction"), "inform");
                spec["namespaceSelector"] = setting(&levels, "namespaceSelector").clone();
                let metadata = json!({"name": policy["name"], "annotations": setting(&levels, "configurationPolicyAnnotations")});
                templates.push(json!({"objectDefinition": {"apiVersion": API_VERSION, "kind": "ConfigurationPolicy", "metadata": metadata, "spec": spec}}));
            }
        }
        let is_disabled = *setting(&[policy, defaults], "disabled") == true;
        Ok(self.object(
            API_VERSION,
            "Policy",
            text(&policy["name"]),
            json!({"disabled": is_disabled, "policy-templates": templates}),
        ))
    }

    fn manifests(&self, manifest: &Value) -> Result<Vec<Value>, Diagnostic> {
        let mut objects = self.read(text(&manifest["path"]))?;
        let is_alone = objects.len() == 1;
        for patch in items(&manifest["patches"]) {
            let identity = |object: &Value| {
                [
                    &object["kind"],
                    &object["metadata"]["name"],
                    &object["metadata"]["namespace"],
                ]
                .map(Value::clone)
            };
            for object in objects
                .iter_mut()
                .filter(|object| is_alone || identity(object) == identity(patch))
            {
                merge::patch(object, patch);
            }
        }
        Ok(objects)
    }

    /// A file, a folder's own files, or the build of a kustomization.
    fn read(&self, path: &str) -> Result<Vec<Value>, Diagnostic> {
        let files = self.files;
        let entry = files.find_in(self.folder, path);
        if !entry.real.starts_with(&self.folder.real) {
            let cause = message!(
                "a PolicyGenerator may not name {}, which is outside its folder",
                path
            );
            return Err(
                Diagnostic::error(Code::BuildFailed, cause).help("move it into that folder")
            );
        }
        let mut entries = vec![entry.clone()];
        if entry.is_folder() {
            if !super::Kustomization::files_in(files, &entry).is_empty() {
                return documents(&(self.build)(&entry.real)?, &files.location(&entry.path));
            }
            entries = files
                .list(&entry)
                .map_err(|obstacle| files.error(&entry, &obstacle))?;
            entries.retain(|file| {
                !file.is_folder()
                    && file
                        .path
                        .extension()
                        .is_some_and(|ending| ending == "yaml" || ending == "yml")
            });
        }
        let mut objects = Vec::new();
        for file in &entries {
            objects.extend(documents(
                &yaml::decode_text(&files.require(file)?),
                &files.location(&file.path),
            )?);
        }
        Ok(objects)
    }

    /// With the placement, unless that is only named.
    fn binding(
        &self,
        kind: &str,
        name: &Value,
        placement: &Value,
    ) -> Result<Vec<Value>, Diagnostic> {
        let given = |key| setting(&[placement], key);
        let own_name = format!("{}-{}", kind.to_lowercase(), text(name));
        let mut objects = Vec::new();
        let reference = if given("placementName").is_string() {
            json!({"kind": "Placement", "name": given("placementName")})
        } else if given("placementRuleName").is_string() {
            json!({"kind": "PlacementRule", "name": given("placementRuleName")})
        } else {
            let path = given("placementPath")
                .as_str()
                .or(given("placementRulePath").as_str());
            let own = match path {
                Some(path) => self
                    .read(path)?
                    .into_iter()
                    .find(|object| text(&object["kind"]).starts_with("Placement"))
                    .unwrap_or_default(),
                None => {
                    let selectors =
                        ["labelSelector", "clusterSelector", "clusterSelectors"].map(given);
                    let selector = selectors
                        .into_iter()
                        .find(|one| !one.is_null())
                        .map_or(json!({}), label_selector);
                    let spec = json!({"predicates": [{"requiredClusterSelector": {"labelSelector": selector}}]});
                    self.object(
                        "cluster.open-cluster-management.io/v1beta1",
                        "Placement",
                        &own_name,
                        spec,
                    )
                }
            };
            let reference = json!({"kind": own["kind"], "name": own["metadata"]["name"]});
            objects.extend(own.is_object().then_some(own));
            reference
        };
        let mut binding = self.object(API_VERSION, "PlacementBinding", &own_name, json!({}));
        binding["placementRef"] = reference;
        binding["subjects"] = json!([{"kind": kind, "name": name}]);
        objects.push(binding);
        Ok(objects)
    }
}

/// The older form is a map of labels, in which an empty value asks only for the key.
fn label_selector(written: &Value) -> Value {
    if written
        .get("matchLabels")
        .or(written.get("matchExpressions"))
        .is_some()
    {
        return written.clone();
    }
    let expression = |(key, value): (&String, &Value)| match value.as_str() {
        Some("") => json!({"key": key, "operator": "Exists"}),
        _ => json!({"key": key, "operator": "In", "values": [value]}),
    };
    json!({"matchExpressions": written.as_object().into_iter().flatten().map(expression).collect::<Value>()})
}
