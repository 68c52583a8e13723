//! What a diagnostic is about, in a word that programs can rely on. `docs/codes.md` explains each.

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    // The run itself.
    Usage = "usage",
    Config = "config",
    Clusters = "clusters",
    ClusterDump = "cluster-dump",
    Platform = "platform",
    Git = "git",
    Limit = "limit",
    OutsideRepository = "outside-repository",
    CannotWrite = "cannot-write",
    OutputFolder = "output-folder",
    NoInstaller = "no-installer",
    PluginWiring = "plugin-wiring",

    // Files and documents.
    CannotRead = "cannot-read",
    Submodule = "submodule",
    LfsPointer = "lfs-pointer",
    Syntax = "syntax",
    Template = "template",
    InvalidObject = "invalid-object",
    UnknownKey = "unknown-key",
    Duplicate = "duplicate",

    // What is not followed or not modelled.
    BuildFailed = "build-failed",
    RemoteBase = "remote-base",
    Chart = "chart",
    Deployer = "deployer",
    Wrapper = "wrapper",
    Hook = "hook",
    UnmodelledKind = "unmodelled-kind",
    Embedded = "embedded",
    NotDeployed = "not-deployed",
    UnknownRole = "unknown-role",
    UnknownAggregate = "unknown-aggregate",
    UnknownScc = "unknown-scc",
    UnboundGroup = "unbound-group",

    // Choosing bundles.
    Bundle = "bundle",
    Catalog = "catalog",
    MissingPackage = "missing-package",
    MissingBundle = "missing-bundle",
    SkippedPackage = "skipped-package",
    Channel = "channel",
    Dependency = "dependency",
    Choice = "choice",
    Approval = "approval",

    // The lock, and filling it.
    Lock = "lock",
    LockFormat = "lock-format",
    CatalogImage = "catalog-image",
    Fetch = "fetch",
    Login = "login",
    Image = "image",
    // Installers, and the RBAC that they make.
    Namespace = "namespace",
    OperatorGroup = "operator-group",
    Olm = "olm",
    OlmV1 = "olm-v1",
    Kots = "kots",
    Kubermatic = "kubermatic",
    Che = "che",
    ArgoCd = "argocd",
    InvalidRbac = "invalid-rbac",
}
