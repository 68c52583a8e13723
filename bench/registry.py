"""Times `vendor` against `crane export` with tar, on a real registry on loopback."""

import json
import re
import shutil
import subprocess
from pathlib import Path

HOST = "127.0.0.1:21950"
SUBSCRIPTIONS = 10
# With the sample's 37, about as many packages and bytes as 93 of Red Hat's.
COPIES = 2


def push(scripts: Path, folder: Path, name: str, *options: str) -> str:
    command = [scripts / "push-image", folder, f"docker://{HOST}/{name}", "--dest-tls-verify=false", *options]
    digest = subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
    return f"{HOST}/{name.split(':')[0]}@{digest}"


def build(sample: Path, scripts: Path) -> None:
    """Pushes the images, and writes the input in `subscriber` and the job by hand in `by-hand.sh`."""
    shutil.copytree(sample / "catalogs/v4.20", "index")
    for package in sorted(Path("index").iterdir()):
        # No entry may go on naming a real host.
        text = re.sub(r"(?m)^image: .*", f"image: {HOST}/absent:any", (package / "catalog.yaml").read_text())
        (package / "catalog.yaml").write_text(text)
        for copy in range(1, COPIES):
            other = package.with_name(f"copy{copy}-{package.name[::-1]}")
            other.mkdir()
            (other / "catalog.yaml").write_text(text.replace(package.name, other.name))

    rows = [line.split("\t") for line in (sample / "subscriptions.tsv").read_text().splitlines()]
    heads = [(package, csv) for package, channel, csv, needs, has_bundle in rows if (channel, needs, has_bundle) == ("", "", "yes")]
    Path("subscriber").mkdir()
    by_hand = f"crane export --insecure {HOST}/index:v1 - | tar x -C $1 configs\n"
    for package, csv in heads[:SUBSCRIPTIONS]:
        image = push(scripts, sample / "operators" / package / csv.split(".v", 1)[1], f"{package}:head")
        file = Path("index", package, "catalog.yaml")
        file.write_text(file.read_text().replace(f"image: {HOST}/absent:any\nname: {csv}\n", f"image: {image}\nname: {csv}\n"))
        subscription = {
            "apiVersion": "operators.coreos.com/v1alpha1",
            "kind": "Subscription",
            "metadata": {"name": package, "namespace": package},
            "spec": {"name": package, "source": "index"},
        }
        Path("subscriber", f"{package}.json").write_text(json.dumps(subscription))
        by_hand += f"mkdir $1/{package}; crane export --insecure {image} - | tar x -C $1/{package}\n"
    push(scripts, Path("index"), "index:v1", "--shape=redhat", "--base-mb=150")
    Path("by-hand.sh").write_text(by_hand)


def downloaded(command: str) -> tuple[int, int]:
    """The bytes that the registry sends for one run, and how many blobs."""
    log = Path("registry/registry.log")
    known = len(log.read_text())
    subprocess.run(f"{command} && sleep 0.5", shell=True, check=True, capture_output=True)
    requests = re.findall(r'"GET (\S+) HTTP/1.1" \d+ (\d+)', log.read_text()[known:])
    return sum(int(size) for _, size in requests), sum("/blobs/" in path for path, _ in requests)
