//! Running helm, with none of the user's plugins, repositories or clusters.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::Capabilities;
use crate::deploy::sandbox;
use crate::tree::Scratch;

static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| sandbox::find("helm"));

/// A schema may refer to any file or URL, and decides nothing about the output.
pub(super) const NO_SCHEMA: &str = "--skip-schema-validation";

pub(crate) fn is_installed() -> bool {
    PROGRAM.is_some()
}

fn isolate(command: &mut Command, scratch: &Scratch) {
    for name in [
        "HELM_CACHE_HOME",
        "HELM_CONFIG_HOME",
        "HELM_DATA_HOME",
        "HELM_PLUGINS",
        "KUBECONFIG",
    ] {
        command.env(name, scratch.unused_path());
    }
    command
        .env_remove("HELM_NAMESPACE")
        .env_remove("HELM_DEBUG");
}

pub(super) fn command(scratch: &Scratch) -> Option<Command> {
    let mut command = Command::new(PROGRAM.as_ref()?);
    isolate(&mut command, scratch);
    Some(command)
}

/// Lets `kustomize` render the charts that are on disk.
///
/// It passes a chart's settings on as arguments, where one could pose as `--post-renderer`, which
/// runs a program. So it gets a helm that takes only the flags that kustomize itself has.
///
/// <https://github.com/kubernetes-sigs/kustomize/blob/12f9e6391/api/types/helmchartargs.go>
pub(crate) fn wrapper_for_kustomize(
    kustomize: &mut Command,
    scratch: &Scratch,
    capabilities: &Capabilities,
) -> io::Result<()> {
    let script = format!(
        r#"#!/bin/sh
case $1 in version) exec "$ROLECAST_HELM" "$@" ;; template) shift ;; *) exit 1 ;; esac
for argument do
  case $argument in
    -f | --namespace | --name-template | --api-versions | --kube-version | --generate-name) ;;
    --include-crds | --skip-tests | --no-hooks | --debug | --devel) ;;
    -*) echo "a chart's setting may not start with a dash" >&2; exit 1 ;;
  esac
done
exec "$ROLECAST_HELM" template {NO_SCHEMA} --kube-version="$ROLECAST_KUBE" --api-versions="$ROLECAST_APIS" "$@"
"#
    );
    let folder = scratch.add_program("checked-helm", &script)?;
    isolate(kustomize, scratch);
    kustomize
        .env("ROLECAST_KUBE", capabilities.kube_version())
        .env("ROLECAST_APIS", capabilities.all_api_versions().join(","));
    kustomize.env("ROLECAST_HELM", PROGRAM.clone().unwrap_or_default());
    kustomize
        .arg("--enable-helm")
        .arg("--helm-command")
        .arg(folder.join("checked-helm"));
    Ok(())
}
