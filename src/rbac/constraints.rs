//! OpenShift's SecurityContextConstraints (SCCs): what they let a pod do, and who may use them.

use serde::Deserialize;

use super::access::{Request, Target};
use super::{Body, Class, Identity, Kind, Object, Origin, Rule, Rules, named_subject};
use crate::diagnostic::Location;

pub(crate) const GROUP: &str = "security.openshift.io";
pub(crate) const RESOURCE: &str = "securitycontextconstraints";

/// With the value 0 or 1, this label turns SCC admission off in a namespace.
pub(crate) const RUN_LEVEL: &str = "openshift.io/run-level";

/// The most that a pod can reach, mildest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SccClass {
    #[default]
    Harmless,
    /// Root inside its container.
    Root,
    /// The node's network, IPC or kernel settings.
    Host,
    /// The whole node.
    Node,
}

/// An SCC is a role and a binding in one: its `users` and `groups` hold `use` on its name.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraints {
    pub class: SccClass,
    /// Without its main fields it is a patch, and leaves those of an existing SCC as they are.
    pub is_whole: bool,
    pub rules: Rules,
    pub subjects: Vec<k8s_openapi::api::rbac::v1::Subject>,
}

/// The fields that decide the class, and who has it. `volumes` does not: a host path needs
/// `allowHostDirVolumePlugin`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Scc {
    allow_privileged_container: Option<bool>,
    allow_host_dir_volume_plugin: Option<bool>,
    #[serde(rename = "allowHostPID")]
    allow_host_pid: Option<bool>,
    allow_host_network: Option<bool>,
    allow_host_ports: Option<bool>,
    #[serde(rename = "allowHostIPC")]
    allow_host_ipc: Option<bool>,
    allowed_capabilities: Vec<String>,
    default_add_capabilities: Vec<String>,
    allowed_unsafe_sysctls: Vec<String>,
    se_linux_context: Strategy,
    run_as_user: Strategy,
    user_namespace_level: String,
    users: Vec<String>,
    groups: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Strategy {
    #[serde(rename = "type")]
    name: String,
    uid: Option<i64>,
    uid_range_min: Option<i64>,
}

impl Scc {
    fn node_switches(&self) -> [Option<bool>; 3] {
        [
            self.allow_privileged_container,
            self.allow_host_dir_volume_plugin,
            self.allow_host_pid,
        ]
    }

    fn host_switches(&self) -> [Option<bool>; 3] {
        [
            self.allow_host_network,
            self.allow_host_ports,
            self.allow_host_ipc,
        ]
    }

    /// The container runtime takes a capability in any case, with or without its prefix.
    fn has_capability(&self, wanted: &[&str]) -> bool {
        let mut all = self
            .allowed_capabilities
            .iter()
            .chain(&self.default_add_capabilities);
        all.any(|name| wanted.contains(&name.to_uppercase().trim_start_matches("CAP_")))
    }

    pub(crate) fn lists_group(&self, name: &str) -> bool {
        self.groups.iter().any(|group| group == name)
    }

    fn class(&self) -> SccClass {
        let user = &self.run_as_user;
        let may_be_root = user.name == "RunAsAny"
            || (user.name == "MustRunAs" && user.uid == Some(0))
            || (user.name == "MustRunAsRange" && user.uid_range_min == Some(0));
        if self.node_switches().contains(&Some(true))
            || self.has_capability(&["*", "ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO"])
        {
            SccClass::Node
        } else if self.host_switches().contains(&Some(true))
            || self.se_linux_context.name == "RunAsAny"
            || !self.allowed_unsafe_sysctls.is_empty()
            || self.has_capability(&["NET_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH", "BPF"])
        {
            SccClass::Host
        } else if may_be_root && self.user_namespace_level != "RequirePodLevel" {
            SccClass::Root
        } else {
            SccClass::Harmless
        }
    }

    pub(crate) fn to_object(&self, name: &str, origin: Origin) -> Object {
        let users = self.users.iter().map(|name| named_subject("User", name));
        let groups = self.groups.iter().map(|name| named_subject("Group", name));
        let switches = [self.node_switches(), self.host_switches()].concat();
        let constraints = Constraints {
            class: self.class(),
            is_whole: !switches.contains(&None) && !self.run_as_user.name.is_empty(),
            rules: [Rule::new(GROUP, RESOURCE, "use").named(name).into()].into(),
            subjects: users.chain(groups).collect(),
        };
        Object::new(
            identity(name),
            Body::Constraints(Box::new(constraints)),
            &origin,
        )
    }

    /// As an object of the input.
    pub(crate) fn written(&self, name: &str, at: &Location) -> Object {
        let allows = match self.class() {
            SccClass::Harmless => "confines its pods",
            SccClass::Root => "lets pods run as root",
            SccClass::Host => "gives pods parts of the host",
            SccClass::Node => "gives pods the whole node",
        };
        let step = format!("the SCC {name}, which {allows}");
        self.to_object(name, Origin::new(at, step).of_class(Class::Plain))
    }
}

pub(crate) fn identity(name: &str) -> Identity {
    Identity::new(Kind::SecurityContextConstraints, "", name)
}

/// The request that SCC admission makes. Without a name, for any SCC at all.
pub(crate) fn use_of(name: Option<&str>) -> Request<'_> {
    Request {
        verb: "use",
        target: Target::Resource {
            group: GROUP,
            resource: RESOURCE,
            name,
        },
    }
}

/// A namespace in which SCC admission is off. It is as if its accounts could use every SCC there.
pub(crate) fn unconfined_namespace(name: &str, at: &Location) -> Object {
    let constraints = Constraints {
        class: SccClass::Node,
        is_whole: true,
        rules: [Rule::new(GROUP, RESOURCE, "use").into()].into(),
        subjects: vec![named_subject(
            "Group",
            &format!("system:serviceaccounts:{name}"),
        )],
    };
    let origin = Origin::new(
        at,
        format!("the label {RUN_LEVEL}, which turns SCC admission off"),
    );
    Object::new(
        Identity::new(Kind::Namespace, "", name),
        Body::Constraints(Box::new(constraints)),
        &origin.of_class(Class::Plain),
    )
}
