"""The DICOM node, between a real sender and a real receiver."""

import json
import time

import pytest

from covid_bundle.phantoms.anatomy import make_phantom
from tests.integrations.dicom_peers import Archive, Node, store
from tests.support import assert_same_result, cut, free_port, run_command, run_python, slices_of, wait_for


@pytest.fixture
def archive():
    with Archive(free_port()) as archive:
        yield archive


@pytest.fixture
def node(archive, tmp_path):
    with Node(tmp_path, "--send", archive.address, "--wait", 1) as node:
        yield node


def test_a_study_comes_back_as_predict_would_send_it_and_its_images_go(
    node, archive, phantom, export, expected, tmp_path
):
    assert set(store(node.port, slices_of(phantom.study))) == {0}
    wait_for(archive.reports)
    assert sorted(each.Modality for each in archive.stored.values()) == ["OT"] * 6 + ["SEG", "SR"]
    (result,) = node.results()
    assert_same_result(result, expected["chest"])
    wait_for(lambda: not node.images())
    outcome = run_command("predict", export / "chest", "--send", archive.address, "--output", tmp_path / "other")
    assert (outcome.exit_code, len(archive.stored), archive.count) == (0, 8, 16)
    assert "Phantom" not in node.log.read_text()


def test_a_late_series_supersedes_the_result_only_if_it_is_no_worse(node, archive, phantom):
    first = slices_of(phantom.study)
    same_study = {"StudyInstanceUID": first[0].StudyInstanceUID}
    store(node.port, first)
    (old,) = wait_for(archive.reports)
    store(node.port, [*slices_of(cut(phantom.study, slice(0, 3)), **same_study), old])
    wait_for(lambda: "its result stands" in node.log.read_text())
    store(node.port, slices_of(make_phantom(1, shape=(64, 96, 120)).study, **same_study))
    wait_for(lambda: len(archive.reports()) == 2)
    (reference,) = (
        archive.reports()[1].PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    )
    assert reference.ReferencedSOPInstanceUID == old.SOPInstanceUID
    assert [result["label"] for result in node.results()] == ["clear"]


def test_the_late_half_of_a_series_joins_the_first(node, phantom):
    datasets = slices_of(phantom.study)
    for half, coverage in ((datasets[:16], "part"), (datasets[16:], "whole")):
        store(node.port, half)
        wait_for(lambda coverage=coverage: [result["coverage"] for result in node.results()] == [coverage])
    wait_for(lambda: not node.images())


def test_a_better_series_that_has_begun_is_waited_for(phantom, tmp_path):
    thick = slices_of(phantom.study)
    thin = slices_of(make_phantom(1, shape=(64, 96, 120)).study, StudyInstanceUID=thick[0].StudyInstanceUID)
    with Node(tmp_path) as node:
        store(node.port, [*thin[:9], *thick])
        time.sleep(2)
        assert node.results() == []
        store(node.port, thin[9:])
        (result,) = wait_for(node.results)
    assert len(result["slices"]) == 64


def test_a_kill_and_a_destination_that_is_down_lose_nothing(phantom, tmp_path):
    datasets, archive = slices_of(phantom.study), Archive(free_port())
    with Node(tmp_path, "--send", archive.address) as node:
        store(node.port, datasets[:16])
        node.kill_and_restart()
        store(node.port, datasets[16:])
        wait_for(lambda: "tried again" in node.log.read_text())
        node.kill_and_restart()
        with archive:
            assert len(wait_for(archive.reports)) == 1
    assert [result["coverage"] for result in node.results()] == ["whole"]


def test_a_study_whose_result_cannot_be_written_waits_and_lets_the_others_by(node, phantom):
    blocked = slices_of(phantom.study, "P1")
    store(node.port, blocked)
    wait_for(lambda: node.results() and not node.images())
    (stamp,) = (node.output / ".inputs").iterdir()
    stamp.unlink()
    stamp.mkdir()
    store(node.port, blocked)
    wait_for(lambda: "tried again" in node.log.read_text())
    store(node.port, slices_of(make_phantom(2).study, "P2"))
    wait_for(lambda: len(node.results()) == 2)
    assert node.images()
    stamp.rmdir()
    wait_for(lambda: not node.images())


def test_strangers_a_short_disk_and_a_second_node_are_refused(phantom, tmp_path):
    with Node(tmp_path, "--allow", "PACS", "--min-free-gb", 1e9) as node:
        assert store(node.port, slices_of(phantom.study)[:1], "STRANGER") == []
        assert store(node.port, slices_of(phantom.study)[:1], "PACS") == [0xA700]
        second = run_python("-m", "covid_bundle", "listen", "--port", free_port(), "--output", node.output)
    assert (second.returncode, "Another node" in second.stderr) == (2, True)
    assert all(words in node.log.read_text() for words in ("@127.0.0.1:", "'STRANGER'", "short of space"))


def test_predict_keeps_what_it_could_not_send(export, tmp_path):
    outcome = run_command("predict", export / "chest", "--send", Archive(free_port()).address, "--output", tmp_path)
    assert (outcome.exit_code, "does not answer" in outcome.stderr) == (1, True)
    assert json.loads(next(tmp_path.glob("*.json")).read_text())["files"]["dicom"]
    assert "TITLE@HOST:PORT" in run_command("predict", export / "chest", "--send", "pacs").stderr
