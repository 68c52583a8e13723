//! The sizes past which rolecast refuses its input. `docs/input.md` states them for users.

pub(crate) const MIB: usize = 1 << 20;

/// One file, or standard input. Catalog files are read in pieces and may be larger.
pub(crate) const FILE_BYTES: usize = 256 * MIB;

/// Documents in one file. rolecast's own largest output fits.
pub(crate) const FILE_DOCUMENTS: usize = OUTPUT_OBJECTS + 1;

/// Keys and values in one document, or in one item of a List.
pub(crate) const DOCUMENT_NODES: usize = 1_500_000;

/// The same for a kustomize ResourceList, which holds a whole build.
pub(crate) const RESOURCE_LIST_NODES: usize = 8_000_000;

/// Lists and maps inside each other.
pub(crate) const NESTING: usize = 200;

/// Aliases may repeat this many times a document's own size, and at most [`ALIAS_BYTES`].
pub(crate) const ALIAS_FACTOR: usize = 200;
pub(crate) const ALIAS_BYTES: usize = 16 * MIB;

/// The computed set, in objects and in approximate bytes of YAML.
pub(crate) const OUTPUT_OBJECTS: usize = 1_000_000;
pub(crate) const OUTPUT_BYTES: usize = 512 * MIB;

/// Steps spent on comparing one rule with the rules that might cover it, beyond a linear share.
pub(crate) const COMPARISON_STEPS: usize = 20_000_000;

/// Identities and sets of rights that are visited to find the steps which take several of them.
pub(crate) const ESCALATION_STEPS: usize = 20_000_000;

/// Roles that aggregation selectors must be tested against, summed over the selectors.
pub(crate) const AGGREGATION_PAIRS: usize = 2_000_000;

/// Rules held in a report that goes through them all, summed over subjects and scopes.
pub(crate) const GRANTS: usize = 50_000_000;
/// The same, where subjects of the same roles count once.
pub(crate) const DISTINCT_GRANTS: usize = 5_000_000;

/// Permissions that `explain` lists, or that one side of `diff` gains.
pub(crate) const PERMISSIONS: usize = 1_000_000;

/// One run of kustomize or helm. Its output is limited as a file is.
pub(crate) const BUILD_SECONDS: u64 = 60;
#[cfg(target_os = "linux")]
pub(crate) const BUILD_MEMORY_BYTES: u64 = 4 << 30;
/// Charts inside each other, and files in one chart with all of those.
pub(crate) const CHART_DEPTH: usize = 10;
pub(crate) const CHART_FILES: usize = 20_000;
/// A chart's archive, unpacked. It is Helm's limit too.
pub(crate) const CHART_BYTES: u64 = 100 << 20;
/// Applications from one ApplicationSet, and sets of parameters from one generator.
pub(crate) const GENERATED: usize = 10_000;
/// Text that the templates of one ApplicationSet make, or the parameters of one Template.
pub(crate) const EXPANDED_BYTES: usize = 64 * MIB;
/// Units of all clusters, and those of them that must be built to find further deployers.
pub(crate) const DEPLOYMENTS: usize = 50_000;
pub(crate) const BUILDS_TO_FOLLOW: usize = 2_000;
/// Deployers and wrappers on the way to one object.
pub(crate) const CHAIN: usize = 12;

/// A manifest, an image's config, or a token.
pub(crate) const MANIFEST_BYTES: u64 = 4 << 20;
pub(crate) const LAYERS: usize = 128;
/// All layers of a bundle, packed or unpacked, and the files in them.
pub(crate) const BUNDLE_BYTES: u64 = 64 << 20;
pub(crate) const BUNDLE_FILES: usize = 10_000;
/// One layer of a catalog as it is downloaded, and the catalog's files in it.
pub(crate) const LAYER_BYTES: u64 = 8 << 30;
pub(crate) const LAYER_FILES: usize = 200_000;
/// It may unpack to this many times its size beyond [`BUNDLE_BYTES`], and to at most twice
/// [`LAYER_BYTES`].
pub(crate) const LAYER_FACTOR: u64 = 100;
/// What the cache keeps.
pub(crate) const CACHE_BYTES: u64 = 4 << 30;
/// How often `vendor` finds that what it has fetched needs more.
pub(crate) const VENDOR_ROUNDS: usize = 100;
