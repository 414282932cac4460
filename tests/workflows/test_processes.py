"""Several processes give what one does."""

import json
import shutil
import subprocess
import sys

import pytest

from covid_bundle.inference import load_model
from covid_bundle.locations import CONFIGS, RECIPES
from tests.support import ROOT, json_lines, read_rows, require, run_command, run_together, save_class_folders

MONAI = ("monai.bundle", "run", "--config_file")
SMALL = ("--network_name", "lesion_net", "--image_size", 32, "--batch_size", 4, "--epochs", 2)
# Each host is a network namespace, within one that cuts both off from this machine.
TWO_HOSTS = """
mount -t tmpfs none /run
ip link add one type veth peer name two
for host in one two; do
  ip netns add $host; ip link set $host netns $host; ip -n $host link set lo up; ip -n $host link set $host up
done
ip -n one address add 192.0.2.1/24 dev one
ip -n two address add 192.0.2.2/24 dev two
python=$1; shift
run="$python -m torch.distributed.run --nnodes=2 --master-addr=192.0.2.1"
GLOO_SOCKET_IFNAME=two ip netns exec two $run --node-rank=1 -m "$@" &
GLOO_SOCKET_IFNAME=one ip netns exec one $run --node-rank=0 -m "$@"
wait $!
"""


def on_two_hosts(*arguments):
    require(shutil.which("ip") and shutil.which("unshare"), "iproute2 and unshare")
    command = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec", TWO_HOSTS, "sh", sys.executable]
    return subprocess.run([*command, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """Validation and test sets of odd size."""
    folder = tmp_path_factory.mktemp("pictures")
    files = sorted(
        save_class_folders(folder, ["normal", "covid"], each=21).rglob("*.png"), key=lambda file: file.name[::-1]
    )
    splits = ["val"] * 9 + ["test"] * 11 + ["train"] * 22
    rows = [f"{file},{file.parent.name},{file.stem},{split}\n" for file, split in zip(files, splits, strict=True)]
    (folder / "cohort.csv").write_text("image,label,patient,split\n" + "".join(rows))
    return folder / "cohort.csv"


@pytest.mark.parametrize("launch", [run_together, on_two_hosts])
def test_training_and_evaluation(launch, pictures, tmp_path):
    configs = [
        str(each) for each in (CONFIGS / "train.json", RECIPES / "phantom.yaml", CONFIGS / "multi_gpu_train.json")
    ]
    run, data = tmp_path / "run", ("--dataset_dir", pictures, "--cache_dir", tmp_path / "cache")
    outcome = launch(*MONAI, configs, *data, "--output_dir", run, *SMALL)
    assert outcome.returncode == 0, outcome.stderr
    assert outcome.stderr.count("Epoch 1 of 2") == 1
    assert len(list((run / "tensorboard").iterdir())) == 2
    (alone,) = json_lines(run_command("evaluate", run, pictures, "--split", "val", "--json"))
    best = load_model(run).info.training.best
    assert (alone["n"], alone["accuracy"], alone["auc"]) == (9, best["val_accuracy"], pytest.approx(best["val_auc"]))

    outcome = launch(*MONAI, CONFIGS / "evaluate.json", *data, "--model", run, "--output_dir", tmp_path / "report")
    assert outcome.returncode == 0, outcome.stderr
    together = json.loads((tmp_path / "report/evaluation.json").read_text())
    (alone,) = json_lines(run_command("evaluate", run, pictures, "--json"))
    assert together["n"] == 11
    for metric, figure in alone["by_image"]["overall"].items():
        assert together["by_image"]["overall"][metric] == pytest.approx(figure, abs=1e-5)


def test_a_cohort_is_scored_once(export, expected, tmp_path):
    outcome = run_together(*MONAI, CONFIGS / "inference.json", "--dataset_dir", export, "--output_dir", tmp_path)
    assert "1 of the studies could not be read" in outcome.stderr
    rows = {row["source"]: row for row in read_rows(tmp_path / "results.csv")}
    assert len(rows) == 5
    for ours in expected.values():
        assert rows[ours["source"]]["status"] == ours["status"]
        if ours["probabilities"]:
            assert float(rows[ours["source"]]["p_covid"]) == pytest.approx(ours["probabilities"]["covid"], abs=1e-3)
