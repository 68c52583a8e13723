"""Builds a cluster of tenants, ten subjects to a namespace, of which some have routes of several steps."""

import json
from pathlib import Path

RBAC = "rbac.authorization.k8s.io"


def manifest(kind: str, name: str, namespace: str, body: str) -> str:
    version = f"{RBAC}/v1" if "Role" in kind else "apps/v1" if kind == "Deployment" else "v1"
    place = f"  namespace: {namespace}\n" if namespace else ""
    return f"---\napiVersion: {version}\nkind: {kind}\nmetadata:\n  name: {name}\n{place}{body}"


def binding(name: str, namespace: str, role: str, subject: dict[str, str]) -> str:
    kind, role_name = role.split("/")
    body = f"roleRef:\n  apiGroup: {RBAC}\n  kind: {kind}\n  name: {role_name}\nsubjects:\n- {json.dumps(subject)}\n"
    return manifest("RoleBinding" if namespace else "ClusterRoleBinding", name, namespace, body)


def tenant(number: int) -> str:
    namespace = f"team-{number}"
    text = manifest("Namespace", namespace, "", "  labels:\n    pod-security.kubernetes.io/enforce: restricted\n")
    for role in ("admin", "edit", "edit", "view", "view"):
        user = f"{role}-{number}-{text.count('User')}"
        text += binding(user, namespace, f"ClusterRole/{role}", {"kind": "User", "name": user})
    # The first account of each tenant may log in as that of the tenant before it, in chains of five.
    rules = [("serviceaccounts/token", "create"), ("secrets", "get"), ("configmaps", "list"), ("pods/exec", "create"), ("pods", "get")]
    for position, (resource, verb) in enumerate(rules):
        name = f"app-{position}"
        home = f"team-{number - 1}" if position == 0 and number % 5 else namespace
        text += manifest("ServiceAccount", name, namespace, "")
        text += manifest("Role", f"{name}-{number}", home, f'rules:\n- apiGroups: [""]\n  resources: [{resource}]\n  verbs: [{verb}]\n')
        text += binding(f"{name}-{number}", home, f"Role/{name}-{number}", {"kind": "ServiceAccount", "name": name, "namespace": namespace})
    text += manifest("Deployment", "web", namespace, "spec:\n  template:\n    spec:\n      serviceAccountName: app-1\n")
    if number % 25 == 0:
        text += binding(namespace, "", "ClusterRole/cluster-admin", {"kind": "ServiceAccount", "name": "app-1", "namespace": namespace})
    return text


def build(folder: Path, subjects: int) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(subjects // 10):
        (folder / f"team-{number}.yaml").write_text(tenant(number))
