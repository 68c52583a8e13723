//! An Application: where it deploys, and from which sources.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::deploy::Deployment;
use crate::deploy::checkout::Checkout;
use crate::deploy::deployment::{Applier, Options, UNKNOWN};
use crate::deploy::follow::{IN_CLUSTER, Kind, Member, OWN_SERVER, Registry, Step, Target, unread};
use crate::deploy::json::{items, text};
use crate::deploy::repository::{Revision, shown_url};
use crate::diagnostic::{Diagnostic, Link};

pub(super) struct Application<'a> {
    pub step: &'a Step<'a>,
    pub name: &'a str,
    pub spec: &'a Value,
    pub target: Target,
}

pub(in crate::deploy) fn application(step: &Step) -> Result<(), Diagnostic> {
    let target = destination(
        step,
        step.held.spec(),
        &step.members(Registry::ArgoCd),
        None,
    )?;
    let sync = &step.held.json["operation"]["sync"];
    if ["manifests", "revision", "revisions", "source", "sources"]
        .iter()
        .any(|key| !sync[key].is_null())
    {
        step.gap(
            &target,
            unread("its `operation` syncs something other than its source")
                .help("take `operation` out of Git"),
            sync,
        );
    }
    Application {
        step,
        name: &step.held.name,
        spec: step.held.spec(),
        target,
    }
    .deploy();
    Ok(())
}

/// `chosen` is the cluster that a generator made it for.
pub(super) fn destination(
    step: &Step,
    spec: &Value,
    members: &[Member],
    chosen: Option<&Member>,
) -> Result<Target, Diagnostic> {
    let [name, server] =
        ["name", "server"].map(|key| text(&spec["destination"][key]).trim_end_matches('/'));
    if name.is_empty() == server.is_empty() {
        return Err(
            unread("its destination needs either a `name` or a `server`")
                .help("give one of the two"),
        );
    }
    let is_meant = |member: &&Member| {
        if name.is_empty() {
            member.server == server
        } else {
            member.name == name
        }
    };
    if let Some(member) = chosen.filter(is_meant).or_else(|| {
        members
            .iter()
            .find(is_meant)
            .filter(|_| name != UNKNOWN && server != UNKNOWN)
    }) {
        step.note_server(&member.target, &member.server);
        Ok(member.target.clone())
    } else if name == IN_CLUSTER
        || server
            .trim_end_matches(":443")
            .trim_end_matches(".cluster.local")
            == OWN_SERVER
    {
        Ok(step.here.clone())
    } else if name.contains(UNKNOWN) || server.contains(UNKNOWN) {
        Err(unread("its destination is not known")
            .help("list the clusters under `clusters` in rolecast.yaml"))
    } else {
        let host = shown_url(server).replace("https://", "").replace(':', "_");
        let target = step.target_named(if name.is_empty() { &host } else { name });
        step.note_server(&target, server);
        Ok(target)
    }
}

impl Application<'_> {
    pub(super) fn namespace(&self) -> &str {
        text(&self.spec["destination"]["namespace"])
    }

    pub(super) fn sources(&self) -> Vec<Value> {
        let hydrated = &self.spec["sourceHydrator"]["drySource"];
        match items(&self.spec["sources"]) {
            _ if hydrated.is_object() => vec![hydrated.clone()],
            [] => vec![self.spec["source"].clone()],
            several => several.to_vec(),
        }
    }

    pub(super) fn checkout(&self, source: &Value) -> Result<Rc<Checkout>, Diagnostic> {
        self.step.checkout(
            text(&source["repoURL"]),
            Revision::Any(text(&source["targetRevision"])),
        )
    }

    fn link(&self) -> Arc<Link> {
        let own = self.step.link();
        if self.step.held.kind == Kind::Application {
            return own;
        }
        // It is written nowhere but in its set. What is not known of its name reads as a star.
        Arc::new(Link {
            kind: Kind::Application.name().into(),
            name: self.name.replace(UNKNOWN, "*"),
            at: self.step.held.at.via(Some(own)),
        })
    }

    /// A source that cannot be built leaves the others be.
    pub(super) fn deploy(&self) {
        let mut recipes = Vec::new();
        for source in &self.sources() {
            match self.recipe(source) {
                Ok(recipe) => recipes.extend(recipe),
                Err(reason) => self.step.gap(
                    &self.target,
                    reason,
                    (
                        source,
                        self.name,
                        self.namespace(),
                        self.local_inputs(source),
                    ),
                ),
            }
        }
        if !recipes.is_empty() {
            let options = Options {
                namespace: self.namespace().into(),
                applier: Applier::ArgoCd,
                ..Options::default()
            };
            self.step.deploy(
                &self.target,
                Deployment::new(recipes, options, Some(self.link())),
            );
        }
    }

    /// With Argo CD's build variables filled in. Any other is empty.
    pub(super) fn expand(&self, source: &Value, template: &str) -> String {
        let mut expanded = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            let (name, after) = match after
                .strip_prefix('{')
                .and_then(|inner| inner.split_once('}'))
            {
                Some(braced) => braced,
                None if after.starts_with('$') => after.split_at(1),
                None => after.split_at(
                    after
                        .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                        .unwrap_or(after.len()),
                ),
            };
            expanded.push_str(match name {
                "" | "$" => "$",
                "ARGOCD_APP_NAME" => self.name,
                "ARGOCD_APP_NAMESPACE" => self.namespace(),
                "ARGOCD_APP_PROJECT_NAME" => text(&self.spec["project"]),
                "ARGOCD_APP_SOURCE_PATH" => text(&source["path"]),
                "ARGOCD_APP_SOURCE_REPO_URL" => text(&source["repoURL"]),
                "ARGOCD_APP_SOURCE_TARGET_REVISION" => text(&source["targetRevision"]),
                _ if name.starts_with("ARGOCD_APP_REVISION") => UNKNOWN,
                _ => "",
            });
            rest = after;
        }
        expanded + rest
    }
}
