import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from frcnn_tools import FrcnnError, audit_dataset, box_iou, check_dataset, load_model, load_roidb
from frcnn_tools.proposals.audit import ranking
from helpers import ROOT, noise, proposal_line, read_lines, run, write_image, write_lines, write_pickle, write_xml

SIZE = (320, 160)
UNLABELLED, LOOSE = 3, 7


def scene(number):
    """Writes an image, and returns the boxes of its two discs and of its chequered square, which is of no class."""
    random, pixels, boxes = np.random.default_rng(number), noise(*SIZE, number) // 4 + 96, []
    for place, column in enumerate(random.permutation(3)):
        x, y, radius = 55 + 105 * int(column), int(random.integers(50, 110)), int(random.integers(30, 42))
        boxes.append([x - radius, y - radius, x + radius, y + radius])
        if place < 2:
            cv2.circle(pixels, (x, y), radius, (30, 30, 220), -1)
        else:
            squares = (np.indices((2 * radius + 1,) * 2) // 8).sum(0) % 2
            pixels[y - radius : y + radius + 1, x - radius : x + radius + 1] = 255 * squares[..., None]
    Path("discs").mkdir(exist_ok=True)
    cv2.imwrite(f"discs/{number:02}.jpg", pixels)
    return boxes


def label(number, boxes):
    write_xml(f"discs/{number:02}.xml", [("disc", *(value + 1 for value in box)) for box in boxes], SIZE)


@pytest.fixture
def truth():
    """Twenty images, with one disc unlabelled and one half labelled. The proposals like the squares best."""
    scenes, lines = [scene(number) for number in range(20)], []
    for number, boxes in enumerate(scenes):
        label(number, boxes[:2])
        lines.append(proposal_line(f"{number:02}", [*boxes, [0, 0, 99, 30]], [0.7, 0.8, 0.9, 0.05], "discs", SIZE))
    write_lines("p.jsonl", lines)
    label(UNLABELLED, scenes[UNLABELLED][1:2])
    (x1, y1, x2, y2), other, _ = scenes[LOOSE]
    label(LOOSE, [[x1, y1, (x1 + x2) // 2, y2], other])
    return {("unlabelled-object", "03.jpg"): scenes[UNLABELLED][0], ("loose-box", "07.jpg"): scenes[LOOSE][0]}


def drawn(suspects):
    return {(suspect.kind, Path(suspect.entry.name).name): list(suspect.corners) for suspect in suspects}


def audit(path="discs", **options):
    return check_dataset(path, audit=True, **{"proposals": "p.jsonl"} | options)


def messages(report, kind):
    return " ".join(str(warning) for warning in report.warnings if warning.kind == kind)


def test_faults_rank_above_more_confident_things_of_no_class(truth):
    suspects = json.loads(run("check", "discs", "--audit", "--proposals", "p.jsonl", "--json").stdout)["suspects"]
    assert {(row["kind"], Path(row["image"]).name): row["corners"] for row in suspects[:2]} == truth
    scores = [row["score"] for row in suspects]
    assert scores == sorted(scores, reverse=True) and scores[0] <= 1
    assert max(scores[2:], default=0) < scores[1] / 2
    (loose,) = (row for row in suspects[:2] if row["kind"] == "loose-box")
    assert loose["class"] == "disc" and box_iou([loose["labelled"]], [loose["corners"]]) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("model", [None, "default"])
def test_a_model_finds_the_faults(truth, model):
    found = drawn(audit(proposals=None, model=model).suspects[:2])
    assert all(box_iou([box], [found[key]]) > 0.7 for key, box in truth.items())


def test_the_ranking_is_the_same_for_any_workers(truth):
    first, second = (audit(workers=workers).suspects for workers in (1, 3))
    assert first and [suspect.as_json() for suspect in first] == [suspect.as_json() for suspect in second]


def test_images_beyond_those_learned_from_are_audited(truth, monkeypatch):
    monkeypatch.setattr(ranking, "_CANDIDATES_TO_LEARN_FROM", 40)
    for number in range(20):
        if number != LOOSE:
            label(number, [[x1, y1, x2, y2] for x1, y1, x2, y2 in scene(number)[:2]])
    assert drawn(audit().suspects[:1]) == {("loose-box", "07.jpg"): truth["loose-box", "07.jpg"]}


@pytest.mark.parametrize("scores", ["logits", "low", "none"])
def test_scores_of_any_scale_will_do(truth, scores):
    lines = read_lines("p.jsonl")
    for line in lines:
        values = np.array(line["scores"])
        line["scores"] = {"logits": np.log(values / (1 - values)).tolist(), "low": (values / 10).tolist()}.get(scores)
    write_lines("p.jsonl", lines)
    assert drawn(audit().suspects[:2]) == truth


def test_things_far_smaller_than_any_label_do_not_crowd_out_the_objects(truth):
    specks, lines = [[x, y, x + 5, y + 5] for x in range(0, 300, 15) for y in range(0, 150, 15)], read_lines("p.jsonl")
    for line in lines:
        line["boxes"], line["scores"] = specks + line["boxes"], [0.95] * len(specks) + line["scores"]
    write_lines("p.jsonl", lines)
    assert drawn(audit().suspects[:2]) == truth


def test_an_object_in_a_crowd_area_is_no_suspect(truth):
    dataset = load_roidb("discs")
    dataset[UNLABELLED].dontcare = np.array([[0, 0, 319, 159]], np.float32)
    found = drawn(audit_dataset(dataset, proposals="p.jsonl"))
    assert ("loose-box", "07.jpg") in found and ("unlabelled-object", "03.jpg") not in found


def test_a_roidbs_own_proposals_are_not_taken_for_labels(truth):
    assert drawn(audit_dataset(load_roidb("discs", proposals="p.jsonl"), proposals="p.jsonl")[:2]) == truth


def test_a_cache_without_images_is_audited_by_its_boxes(truth):
    rows = [{"boxes": entry.boxes, "gt_classes": entry.classes, "flipped": False} for entry in load_roidb("discs")]
    write_pickle("cache.pkl", rows)
    write_pickle("p.pkl", [np.c_[line["boxes"], line["scores"]] for line in read_lines("p.jsonl")])
    loose = next(suspect for suspect in audit("cache.pkl", proposals="p.pkl").suspects if suspect.kind == "loose-box")
    assert list(loose.corners) == truth["loose-box", "07.jpg"]


def test_images_that_cannot_be_audited_are_named(truth):
    write_lines("p.jsonl", read_lines("p.jsonl")[1:])
    dataset = load_roidb("discs")
    Path("discs/01.jpg").write_bytes(Path("discs/01.jpg").read_bytes()[:2000])
    assert drawn(audit_dataset(dataset, proposals="p.jsonl")[:2]) == truth
    (finding,) = dataset.findings
    assert all(words in finding.message for words in ("2 images", "00.jpg", "01.jpg"))


def test_proposals_that_miss_the_labels_are_called_weak(truth):
    assert not messages(audit(), "weak-audit")
    write_lines("p.jsonl", [line | {"boxes": [[0, 0, 9, 9]], "scores": [0.5]} for line in read_lines("p.jsonl")])
    assert "model train" in messages(audit(), "weak-audit")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("boxes", [[], [[10, 10, 59, 59]], [[0, 0, 0, 0], [10, 10, 59, 59], [500, 0, 600, 50]]])
@pytest.mark.parametrize("objects", [[], [("cat", 11, 11, 60, 60)], [("cat", 11, 11, 60, 60, 1)]])
def test_one_image_is_enough(boxes, objects):
    write_image("data/a.jpg")
    write_xml("data/a.xml", objects)
    write_image("data/b.jpg")
    write_xml("data/b.xml", [("cat", 11, 11, 60, 60)])
    write_lines("p.jsonl", [proposal_line("a", boxes)])
    found = [list(suspect.corners) for suspect in audit("data").suspects]
    assert ([10, 10, 59, 59] in found) == bool(boxes and not objects)


def test_bad_arguments(truth):
    with pytest.raises(FrcnnError, match="load_roidb"):
        audit_dataset("discs")
    with pytest.raises(FrcnnError, match="only one"):
        audit_dataset(load_roidb("discs"), load_model(), "p.jsonl")


def test_the_benchmark_finds_what_it_plants():
    for number in range(10):
        label(number, scene(number)[:2])
    command = [sys.executable, "-m", "benchmarks.audit", os.path.abspath("discs"), "--faults", "4"]
    rows = [line.split(" | ") for line in subprocess.check_output(command, cwd=ROOT, text=True).splitlines()[2:]]
    assert [row[1:3] for row in rows] == [["unlabelled-object", "4"], ["loose-box", "4"]]
    assert all(int(row[3].rstrip("%")) >= 75 for row in rows)


def test_the_manual(data, documented):
    data.rename("labelled")
    documented("docs/audit.md")
    assert Path("visualizations/index.html").exists()
