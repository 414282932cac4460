"""Whatever ends a run, resuming it gives the weights of an unbroken one."""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest

from covid_bundle.inference import load_model
from covid_bundle.weights import read_checkpoint
from tests.support import QUICK_TRAINING

EPOCHS = 16
SMALL = ("--set=network_name=lesion_net", "--set=network_arguments={trunk: small}", f"--epochs={EPOCHS}")


def start(phantoms, run, **options):
    command = ["-m", "covid_bundle", "train", phantoms, "--output", run, "--resume", *QUICK_TRAINING, *SMALL]
    return subprocess.Popen(
        [sys.executable, *map(str, command), "--set=patience=null"], stderr=subprocess.PIPE, text=True, **options
    )


def wait_for(training, words):
    assert any(words in line for line in training.stderr)


def final_weights(phantoms, run):
    training = start(phantoms, run)
    assert not training.wait(), training.stderr.read()
    weights = read_checkpoint(run / "checkpoints/last.pt")["network"]
    return load_model(run).info.id, [tensor.tolist() for tensor in weights.values()]


@pytest.fixture(scope="module")
def unbroken(phantoms, tmp_path_factory):
    return final_weights(phantoms, tmp_path_factory.mktemp("unbroken") / "run")


def test_five_kills_a_ctrl_c_a_sigterm_and_a_full_disk(phantoms, unbroken, tmp_path):
    run, moments = tmp_path / "run", random.Random(0)
    for stop in [*[signal.SIGKILL] * 5, signal.SIGINT, signal.SIGTERM]:
        training = start(phantoms, run, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_for(training, "Epoch")
        began = time.perf_counter()
        wait_for(training, "Epoch")
        time.sleep(moments.random() ** 2 * (time.perf_counter() - began))  # an early moment falls within a checkpoint
        os.kill(training.pid, stop)
        assert training.wait()

    before = {file: file.read_bytes() for file in (run / "checkpoints").glob("*.pt") if file.name[0] != "."}
    training = start(phantoms, run, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    assert training.stderr.read().endswith(".pt: File too large.\n")
    assert len(before) == 2
    assert {file: file.read_bytes() for file in (run / "checkpoints").iterdir()} == before
    assert final_weights(phantoms, run) == unbroken
