#!/usr/bin/env python3
"""Times every command and host entry point, and prints the tables of docs/performance.md.

Needs hyperfine, yq (the Go one), kustomize, git, crane, skopeo and docker-registry on PATH, a release build, and 6 GB of disk.
Exits 1 if a goal is missed.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import fleet
import inputs
import registry
import subjects

SIZES = ["1", "300", "3000"]
YQ = "yq .spec.install.spec.permissions"
ARGOCD = "ARGOCD_APP_PARAMETERS='[{\"name\":\"installNamespace\",\"string\":\"bench\"}]'"

# Each is run in the work folder, with {n} as the size.
COMMANDS = {
    "render, CSVs alone": "rolecast render -n bench csvs-{n}",
    "render": "rolecast render -n bench bundles-{n}",
    "render --out, unchanged": "cd repository-{n} && rolecast render -n bench operators --out rbac",
    "render --out, new folder": "rm -rf new && rolecast render -n bench bundles-{n} --out new",
    "render --check": "cd repository-{n} && rolecast render -n bench operators --out rbac --check",
    "escalation": "rolecast escalation -n bench bundles-{n}",
    "explain --summary": "rolecast explain --summary -n bench bundles-{n}",
    "explain": "rolecast explain -n bench bundles-{n}",
    "audit, CSVs alone": "rolecast audit -n bench csvs-{n}",
    "audit": "rolecast audit -n bench bundles-{n}",
    "audit on OpenShift": "rolecast audit -n bench --platform openshift bundles-{n}",
    "diff, CSVs alone, all upgraded": "rolecast diff -n bench csvs-{n} upgraded-{n}",
    "diff --base": "cd repository-{n} && rolecast diff -n bench --base HEAD operators",
    "can-i": "rolecast can-i get secrets --as nobody --install-namespace bench -f bundles-{n}",
    "who-can": "rolecast who-can get secrets --install-namespace bench -f bundles-{n}",
    "argocd": f"cd bundles-{{n}} && {ARGOCD} rolecast argocd",
    "pre-commit": "cd repository-{n} && rolecast pre-commit -n bench operators --out rbac",
    "KRM function, CSVs alone": "rolecast < resource-list-{n}.yaml",
    "legacy plugin, CSVs alone": "KUSTOMIZE_PLUGIN_CONFIG_ROOT=. rolecast ./plugin-config.yaml < stream-{n}.yaml",
}

# Reports whose time is bounded by a multiple of render's.
RENDER = "rolecast render -n bench csvs-300"
REPORTS = [
    ("audit", "rolecast audit -n bench csvs-300", 2.0),
    ("diff, none changed", "rolecast diff -n bench csvs-300 csvs-300", 2.5),
    ("diff, all upgraded", "rolecast diff -n bench csvs-300 upgraded-300", 2.5),
]


@dataclass
class Figure:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        milliseconds = self.seconds * 1000
        return f"{milliseconds:.{1 if milliseconds < 100 else 0}f} ms, {self.megabytes:.0f} MB"


def measure(command: str) -> Figure:
    """The median time by hyperfine, and the peak memory of one more run."""
    child = subprocess.Popen(command, shell=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
        raise SystemExit(f"failed: {command}")
    runs = "3" if usage.ru_utime + usage.ru_stime > 2 else "10"
    options = ["--ignore-failure", "--warmup", "1", "--min-runs", runs, "--max-runs", "100", "--export-json", "times.json"]
    subprocess.run(["hyperfine", *options, command], check=True, capture_output=True)
    return Figure(json.loads(Path("times.json").read_text())["results"][0]["median"], usage.ru_maxrss / 1024)


def ratio(first: str, second: str, rounds: int = 9) -> float:
    """How many times as long `first` takes. The two alternate, so that a slow minute affects both."""
    options = ["--ignore-failure", "--warmup", "1", "--runs", "2", "--export-json", "times.json"]
    ratios = []
    for _ in range(rounds):
        subprocess.run(["hyperfine", *options, first, second], check=True, capture_output=True)
        one, other = (result["median"] for result in json.loads(Path("times.json").read_text())["results"])
        ratios.append(one / other)
    return statistics.median(ratios)


def fleet_goals() -> list[tuple[str, float, str, float]]:
    """Against `kustomize build` of each entry point in turn."""
    loop = "for overlay in {}/clusters/*/*; do kustomize build $overlay; done"
    audit, diff = "cd fleet && rolecast audit", "cd fleet && rolecast diff --base HEAD"
    return [
        (f"Ten clusters, 60 overlays: the loop's time / audit's ({measure(audit)})", ratio(loop.format("fleet"), audit, 3), "at least", 1.5),
        (
            f"One overlay changed: the loop's time on both revisions / that of diff --base ({measure(diff)})",
            ratio(f"{loop.format('fleet')}; {loop.format('fleet-base')}", diff, 3),
            "at least",
            4,
        ),
    ]


def escalation_goals() -> list[tuple[str, float, str, float]]:
    for count in (1_000, 10_000):
        subjects.build(Path(f"subjects-{count}"), count)
    large, small = (f"rolecast escalation subjects-{count}" for count in (10_000, 1_000))
    return [
        (f"escalation on 10,000 subjects ({measure(large)}) / who-can", ratio(large, "rolecast who-can get secrets subjects-10000"), "at most", 2),
        ("escalation on 10,000 subjects / on 1,000", ratio(large, small), "at most", 12),
    ]


def vendor_goals(sample: Path, scripts: Path) -> list[tuple[str, float, str, float]]:
    """Each run starts with no lock and no cache."""
    vendor = f"XDG_CACHE_HOME=$PWD/cache rolecast vendor subscriber --image index={registry.HOST}/index:v1 --insecure-registry {registry.HOST}"
    cold, by_hand = f"rm -rf cache rolecast.lock && {vendor}", "rm -rf out && mkdir out && sh -e by-hand.sh out"
    Path("vendor").mkdir(exist_ok=True)
    with contextlib.chdir("vendor"):
        subprocess.run([scripts / "test-registry", "registry", registry.HOST.split(":")[1]], check=True)
        try:
            if not Path("by-hand.sh").exists():
                registry.build(sample, scripts)
            figure, (sent, _) = measure(cold), registry.downloaded(cold)
            name = f"Vendoring ten Subscriptions ({figure.seconds * 1000:.0f} ms, {sent / 1e6:.1f} MB downloaded)"
            return [
                (f"{name}: bytes / crane's", sent / registry.downloaded(by_hand)[0], "at most", 0.2),
                (f"{name}: time / crane's with tar", ratio(cold, by_hand, 3), "at most", 0.2),
                (f"{name}: MB of memory", figure.megabytes, "at most", 200),
                ("--update with nothing new and no cache: blobs", registry.downloaded(f"rm -r cache && {vendor} --update")[1], "at most", 0),
            ]
        finally:
            subprocess.run("kill $(cat registry/pids)", shell=True, check=True)


def goals(figures: dict[str, list[Figure]]) -> list[tuple[str, float, str, float]]:
    """Each goal as its name, the measured value, `at least` or `at most`, and the bound."""
    csvs, bundles = figures["render, CSVs alone"], figures["render"]
    rows = [
        ("One CSV: yq's time / render's", measure(f"{YQ} csvs-1/*").seconds / csvs[0].seconds, "at least", 2.5),
        ("300 CSVs: yq's time / render's", measure(f"{YQ} csvs-300/*").seconds / csvs[1].seconds, "at least", 4),
        (
            "300 bundles with CRDs: yq's time / render's",
            measure(f"{YQ} bundles-300/*/*/manifests/*").seconds / bundles[1].seconds,
            "at least",
            12,
        ),
        *((f"300 CSVs: {name} / render", ratio(command, RENDER), "at most", bound) for name, command, bound in REPORTS),
        (
            "300 bundles: diff --base / diff of two folders",
            ratio(COMMANDS["diff --base"].replace("{n}", "300"), "rolecast diff -n bench bundles-300 repository-300/operators"),
            "at most",
            2,
        ),
        ("CSVs: 3,000 / 300", csvs[2].seconds / csvs[1].seconds, "at most", 12),
        ("Bundles: 3,000 / 300", bundles[2].seconds / bundles[1].seconds, "at most", 12),
        ("3,000 CSVs: MB", csvs[2].megabytes, "at most", 300),
    ]
    for layout in ("folders", "inline"):
        render = measure(f"rolecast render subscription.json --catalog catalog-{layout}")
        cat = measure(f"find catalog-{layout} -type f -exec cat {{}} +")
        name = f"One Subscription, 5,000 bundles ({layout}), {render.seconds * 1000:.0f} ms"
        rows += [(f"{name}: render / cat", render.seconds / cat.seconds, "at most", 0.5)]
        rows += [(f"{name}: MB", render.megabytes, "at most", 200)]
    for question in ("can-i get secrets -n team7 --as owner7", "who-can get secrets"):
        few, many = (measure(f"rolecast {question} -f dump-{n}.yaml --cluster-dump dump-{n}.yaml") for n in (1000, 10000))
        name = f"{question.split()[0]} on a dump of 10,000 namespaces, {many.seconds * 1000:.0f} ms"
        rows += [(f"{name}: MB", many.megabytes, "at most", 500)]
        rows += [(f"{name}: time / that of 1,000", many.seconds / few.seconds, "at most", 12)]
    rows += fleet_goals()
    few, many = (measure(f"rolecast render kubermatic-{clusters}.yaml") for clusters in (1000, 10000))
    name = f"Kubermatic Clusters, 10,000 ({many}) / 1,000"
    rows += [(f"{name}: time", many.seconds / few.seconds, "at most", 12)]
    return rows + [(f"{name}: memory", many.megabytes / few.megabytes, "at most", 12)]


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", type=Path, help="a folder of <package>/<version>/{manifests,metadata}, beside catalogs/ and subscriptions.tsv")
    parser.add_argument("--work", type=Path, default=root / "target/bench", help="where the inputs are built and kept")
    parser.add_argument("--binaries", type=Path, default=root / "target/release", help="the folder that holds rolecast")
    arguments = parser.parse_args()
    sample = arguments.operators.resolve().parent
    os.environ["PATH"] = f"{arguments.binaries.resolve()}{os.pathsep}{os.environ['PATH']}"
    if not arguments.work.exists():
        # In a process of its own, because a child's peak memory starts at its parent's size.
        if os.fork() == 0:
            inputs.build(arguments.operators.resolve(), arguments.work.resolve(), "rolecast")
            os._exit(0)
        if os.wait()[1] != 0:
            raise SystemExit(f"could not build the inputs; remove {arguments.work} before trying again")
    os.chdir(arguments.work)
    if not Path("fleet").exists():
        fleet.build(Path("fleet"), Path("fleet-base"))
    for size in SIZES:
        # The files are hard links, whose ctime changes with any other link. Git would then read each one on every run.
        subprocess.run(["git", "status"], cwd=f"repository-{size}", check=True, capture_output=True)

    figures: dict[str, list[Figure]] = {}
    print("| Command | 1 operator | 300 | 3,000 |\n|---|---|---|---|")
    for name, command in COMMANDS.items():
        figures[name] = [measure(command.replace("{n}", size)) for size in SIZES]
        print(f"| {name} | {' | '.join(map(str, figures[name]))} |", flush=True)
    print("\n| Goal | Measured | Bound |\n|---|---|---|")
    missed = False
    for name, value, relation, bound in goals(figures) + escalation_goals() + vendor_goals(sample, root / "tests"):
        is_met = value >= bound if relation == "at least" else value <= bound
        missed |= not is_met
        print(f"| {name} | {value:.3g}{'' if is_met else ' (missed)'} | {relation} {bound} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
