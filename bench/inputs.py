"""Builds the benchmark's inputs from a folder of real bundles."""

import base64
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

OPERATORS = 300
CATALOG_BUNDLES = 5000
CSV_KIND = re.compile(r"^kind: ['\"]?ClusterServiceVersion", re.MULTILINE)
PACKAGE = re.compile(r"(bundle\.package\.v1['\"]?: *['\"]?)([\w.-]+)")


@dataclass
class Bundle:
    folder: Path
    csv: Path
    csv_name: str

    @property
    def package(self) -> str:
        match = PACKAGE.search((self.folder / "metadata/annotations.yaml").read_text())
        assert match, self.folder
        return match[2]

    def renamed_csv(self, prefix: str) -> str:
        return self.csv.read_text().replace(self.csv_name, prefix + self.csv_name)

    def copy(self, into: Path, prefix: str) -> None:
        """The same bundle as another operator's. Files that do not change are hard links."""
        target = into / (prefix + self.package) / self.folder.name
        shutil.copytree(self.folder, target, copy_function=link_or_copy)
        annotations = target / "metadata/annotations.yaml"
        replace(annotations, PACKAGE.sub(rf"\g<1>{prefix}\2", annotations.read_text()))
        replace(target / "manifests" / self.csv.name, self.renamed_csv(prefix))


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def replace(path: Path, text: str) -> None:
    path.unlink()
    path.write_text(text)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def choose(operators: Path, rolecast: str) -> list[Bundle]:
    """One bundle of each of the first packages that can be installed side by side."""
    chosen: list[Bundle] = []
    made: dict[tuple[str, str], object] = {}
    for package in sorted(path for path in operators.iterdir() if path.is_dir()):
        folder = max((path for path in package.iterdir() if (path / "manifests").is_dir()), default=None)
        if folder is None:
            continue
        run = subprocess.run([rolecast, "render", "-n", "bench", "--format", "json", folder], capture_output=True)
        items = json.loads(run.stdout)["items"] if run.returncode == 0 else []
        names = {item["metadata"]["labels"].get("olm.owner") for item in items} - {None}
        bodies = {
            (item["kind"], item["metadata"]["name"]): [item.get(key) for key in ("rules", "roleRef", "subjects")]
            for item in items
        }
        if len(names) != 1 or any(made.get(key, body) != body for key, body in bodies.items()):
            continue
        name = names.pop()
        if any(other.csv_name.split(".")[0] == name.split(".")[0] for other in chosen):
            continue
        made |= bodies
        csv = next(path for path in (folder / "manifests").iterdir() if CSV_KIND.search(path.read_text()))
        chosen.append(Bundle(folder, csv, name))
        if len(chosen) == OPERATORS:
            return chosen
    raise SystemExit(f"{operators} has only {len(chosen)} usable operators, and {OPERATORS} are needed")


def subscription(package: str) -> str:
    metadata = {"name": package, "namespace": "bench"}
    kind = {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription"}
    return json.dumps(kind | {"metadata": metadata, "spec": {"name": package}})


def inline_catalog(bundle: Bundle, package: str) -> str:
    """A file-based catalog with the bundle's manifests inline, as those up to OpenShift 4.16 have."""
    text = f"schema: olm.package\nname: {package}\ndefaultChannel: stable\n---\n"
    text += f"schema: olm.channel\npackage: {package}\nname: stable\nentries:\n- name: {bundle.csv_name}\n---\n"
    text += f"schema: olm.bundle\npackage: {package}\nname: {bundle.csv_name}\nproperties:\n"
    for path in sorted((bundle.folder / "manifests").iterdir()):
        text += f"- type: olm.bundle.object\n  value:\n    data: {base64.b64encode(path.read_bytes()).decode()}\n"
    return text


def kubermatic(clusters: int) -> str:
    header = "---\napiVersion: kubermatic.k8c.io/v1\n"
    projects = (f"{header}kind: Project\nmetadata:\n  name: p{number}\n" for number in range(clusters // 10))
    owned = (
        f"{header}kind: Cluster\nmetadata:\n  name: c{number}\n  labels:\n    project-id: p{number // 10}\n"
        for number in range(clusters)
    )
    return "".join([*projects, *owned])


def cluster_dump(namespaces: int, aggregated: int) -> str:
    """As kubectl writes it. Each namespace has OpenShift's accounts and bindings, an admin, and a Role of its own."""
    rbac = "rbac.authorization.k8s.io"

    def item(kind: str, namespace: str, name: str, body: str = "", labels: str = "") -> str:
        version = "v1" if kind in ("Namespace", "ServiceAccount") else f"{rbac}/v1"
        return (
            f"- apiVersion: {version}\n  kind: {kind}\n  metadata:\n    annotations:\n"
            f"      openshift.io/description: Made with the project, and put back if it is removed from {namespace}.\n"
            f'    creationTimestamp: "2026-01-02T03:04:05Z"\n{labels}    name: {name}\n'
            + (f"    namespace: {namespace}\n" if namespace else "")
            + f'    resourceVersion: "123456"\n    uid: 0b0e4f6e-3f6d-4c55-9d53-5f0f1c2d3e4f\n{body}'
        )

    def rules(group: str, resources: list[str], verbs: str) -> str:
        listed = "".join(f"    - {verb}\n" for verb in verbs.split())
        return "  rules:\n" + "".join(f"  - apiGroups:\n    - {group}\n    resources:\n    - {one}\n    verbs:\n{listed}" for one in resources)

    def binding(namespace: str, name: str, role: str, kind: str, subject: str) -> str:
        role_kind = "Role" if role == "local" else "ClusterRole"
        body = f"  roleRef:\n    apiGroup: {rbac}\n    kind: {role_kind}\n    name: {role}\n  subjects:\n  - kind: {kind}\n    name: {subject}\n"
        return item("RoleBinding" if namespace else "ClusterRoleBinding", namespace, name, body)

    selector = f'  aggregationRule:\n    clusterRoleSelectors:\n    - matchLabels:\n        {rbac}/aggregate-to-admin: "true"\n'
    label = f'    labels:\n      {rbac}/aggregate-to-admin: "true"\n'
    items = [
        item("ClusterRole", "", "cluster-admin", rules("'*'", ["'*'"], "'*'")),
        binding("", "cluster-admin", "cluster-admin", "Group", "system:masters"),
        item("ClusterRole", "", "admin", selector),
        item("ClusterRole", "", "core", rules("''", ["pods", "secrets"], "get list create"), label),
    ]
    defaults = {"system:image-puller": "default", "system:image-builder": "builder", "system:deployer": "deployer"}
    items += [item("ClusterRole", "", role, rules("image.openshift.io", ["imagestreams/layers"], "get")) for role in defaults]
    for number in range(aggregated):
        resources = [f"things{kind}" for kind in range(5)]
        items.append(item("ClusterRole", "", f"operator{number}", rules(f"g{number}.example.com", resources, "get list create delete"), label))
    for number in range(namespaces):
        name = f"team{number}"
        items += [item("Namespace", "", name), item("Role", name, "local", rules("''", ["configmaps"], "get"))]
        items += [binding(name, role, role, "User", f"owner{number}") for role in ("admin", "local")]
        for role, account in defaults.items():
            items += [item("ServiceAccount", name, account), binding(name, f"{role}s", role, "ServiceAccount", account)]
    return "apiVersion: v1\nitems:\n" + "".join(items) + "kind: List\n"


def resource_list(documents: list[str]) -> str:
    def item(document: str) -> str:
        lines = [line for line in document.splitlines() if not line.startswith("---")]
        return "-\n" + "".join(f"  {line}\n" for line in lines)

    return (
        "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n"
        + "".join(map(item, documents))
        + "functionConfig: {apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {installNamespace: bench}}\n"
    )


def build(operators: Path, work: Path, rolecast: str) -> None:
    bundles = choose(operators, rolecast)
    median = sorted(bundles, key=lambda bundle: bundle.csv.stat().st_size)[OPERATORS // 2]
    sizes = {"1": [(median, "")], "300": [(bundle, "") for bundle in bundles]}
    sizes["3000"] = [(bundle, f"c{copy}-") for copy in range(10) for bundle in bundles]
    for size, members in sizes.items():
        csvs = [bundle.renamed_csv(prefix) for bundle, prefix in members]
        for (bundle, prefix), csv in zip(members, csvs):
            write(work / f"csvs-{size}/{prefix}{bundle.package}.yaml", csv)
            # The next version of each: another name, and one verb changed throughout.
            upgraded = csv.replace(bundle.csv_name, bundle.csv_name + "1").replace("- patch\n", "- deletecollection\n", 1)
            write(work / f"upgraded-{size}/{prefix}{bundle.package}.yaml", upgraded)
            bundle.copy(work / f"bundles-{size}", prefix)
        write(work / f"resource-list-{size}.yaml", resource_list(csvs))
        write(work / f"stream-{size}.yaml", "\n---\n".join(csvs))
        repository = work / f"repository-{size}"
        shutil.copytree(work / f"bundles-{size}", repository / "operators", copy_function=link_or_copy)
        identity = "-c user.name=bench -c user.email=bench@example.com -c core.compression=1"
        script = f"{rolecast} render -n bench operators --out rbac && git init && git add . && git {identity} commit -m bench"
        subprocess.run(script, shell=True, cwd=repository, check=True, capture_output=True)
    write(work / "plugin-config.yaml", "{apiVersion: rolecast.dev/v1, kind: Rolecast, spec: {installNamespace: bench}}")

    for number in range(CATALOG_BUNDLES):
        bundle, prefix = bundles[number % OPERATORS], f"c{number // OPERATORS}-"
        bundle.copy(work / "catalog-folders", prefix)
        write(work / f"catalog-inline/{prefix}{bundle.package}/catalog.yaml", inline_catalog(bundle, prefix + bundle.package))
    write(work / "subscription.json", subscription("c3-" + median.package))
    for clusters in (1000, 10000):
        write(work / f"kubermatic-{clusters}.yaml", kubermatic(clusters))
    for namespaces in (1000, 10000):
        write(work / f"dump-{namespaces}.yaml", cluster_dump(namespaces, 200))
