"""Builds a repository in which one ApplicationSet deploys six overlays to each of ten clusters."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from inputs import write

CLUSTERS = 10
COMPONENTS = 6
SERVICES = 8
URL = "https://git.example.com/fleet.git"
RBAC = "rbac.authorization.k8s.io"


def block(value: Any, indent: str = "") -> str:
    """In the style in which people write YAML."""
    if isinstance(value, dict):
        return "".join(f"\n{indent}{key}:{block(inner, indent + '  ')}" for key, inner in value.items())
    if isinstance(value, list):
        return "".join(f"\n{indent}-{block(item, indent + '  ')}" for item in value)
    return f" {value}" if isinstance(value, str) and value.isalpha() else f" {json.dumps(value)}"


def crd(component: str) -> dict[str, Any]:
    properties = {f"field{n}": {"type": "string", "description": "What the operator does with this field."} for n in range(200)}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}}}
    spec = {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Part", "plural": f"{component}s"}, "versions": [version]}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": f"{component}s.example.com"}, "spec": spec}


def service(name: str) -> list[dict[str, Any]]:
    """A workload with its account, its role and its settings."""
    metadata = {"name": name, "labels": {"app": name}}
    container = {"name": name, "image": f"example.com/{name}:1", "env": [{"name": f"OPTION_{n}", "value": str(n)} for n in range(10)]}
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": name, "containers": [container]}}
    rules = [{"apiGroups": [""], "resources": [kind], "verbs": ["get", "list"]} for kind in ("pods", "services", "configmaps")]
    binding = {"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name}, "subjects": [{"kind": "ServiceAccount", "name": name}]}
    bodies: list[tuple[str, str, dict[str, Any]]] = [
        ("v1", "ServiceAccount", {}),
        ("v1", "ConfigMap", {"data": {f"key{n}": "value" for n in range(10)}}),
        ("v1", "Service", {"spec": {"selector": {"app": name}, "ports": [{"port": 80}]}}),
        ("apps/v1", "Deployment", {"spec": {"selector": {"matchLabels": {"app": name}}, "template": pod}}),
        (f"{RBAC}/v1", "Role", {"rules": rules}),
        (f"{RBAC}/v1", "RoleBinding", binding),
    ]
    return [{"apiVersion": version, "kind": kind, "metadata": metadata} | body for version, kind, body in bodies]


def overlay(cluster: str, component: str, resource: str) -> str:
    patch = [{"op": "add", "path": "/rules/-", "value": {"apiGroups": [""], "resources": [resource], "verbs": ["get"]}}]
    patches = [{"target": {"kind": "Role", "name": f"{component}-0"}, "patch": json.dumps(patch)}]
    labels = [{"pairs": {"cluster": cluster}}]
    return json.dumps({"resources": [f"../../../base/{component}"], "namespace": component, "labels": labels, "patches": patches})


def build(folder: Path, base: Path) -> None:
    """In `folder`, one overlay has changed since the commit. `base` is a copy of that commit."""
    for component in (f"part{n}" for n in range(COMPONENTS)):
        names = [f"{component}-{n}" for n in range(SERVICES)]
        for name in names:
            write(folder / f"base/{component}/{name}.yaml", "".join(f"---{block(one)}\n" for one in service(name)))
        write(folder / f"base/{component}/crd.yaml", block(crd(component)))
        write(folder / f"base/{component}/kustomization.yaml", block({"resources": [f"{name}.yaml" for name in [*names, "crd"]]}))
        for cluster in (f"site{n}" for n in range(CLUSTERS)):
            write(folder / f"clusters/{cluster}/{component}/kustomization.yaml", overlay(cluster, component, "events"))
    spec = {"project": "default", "destination": {"name": "{{path[1]}}"}, "source": {"repoURL": URL, "path": "{{path}}"}}
    generators = [{"git": {"repoURL": URL, "directories": [{"path": "clusters/*/*"}]}}]
    template = {"metadata": {"name": "{{path[1]}}-{{path.basename}}"}, "spec": spec}
    kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "fleet"}}
    write(folder / "bootstrap/fleet.yaml", json.dumps(kind | {"spec": {"generators": generators, "template": template}}))
    shutil.copytree(folder, base)
    script = "git init && git add . && git -c user.name=bench -c user.email=bench@example.com commit -m bench"
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)
    write(folder / "clusters/site3/part2/kustomization.yaml", overlay("site3", "part2", "secrets"))
