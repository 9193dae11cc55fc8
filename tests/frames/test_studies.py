"""Training on frames, and segmenting, scoring and comparing with the same commands as for CT."""

import shutil
from types import SimpleNamespace
from unittest import mock

import av
import numpy as np
import pytest
from monai.bundle import ConfigWorkflow
from PIL import Image

from levelseg import Segmenter
from levelseg.csv_files import read_csv
from levelseg.errors import InputError
from levelseg.evaluation.frames import detection_scores
from levelseg.evaluation.scores import read_scores
from levelseg.files import read_json
from levelseg.frames import FrameInputs, FrameSegmenter
from levelseg.frames.events import Timeline, find_events
from levelseg.frames.threshold import SkipThreshold
from levelseg.phantoms.frames import make_frame, save_frames
from levelseg.training import Step
from levelseg.training.run_folder import RunFolder
from tests.frames.helpers import RECIPES, train
from tests.helpers import assert_same_training, levelseg, only_error, signal_at


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    save_frames(root := tmp_path_factory.mktemp("frames") / "data", range(180), size=64)
    return root


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    save_frames(root := tmp_path_factory.mktemp("few") / "data", range(20), size=64)
    return root


@pytest.fixture(scope="module")
def joint(frames):
    root = frames.with_name("joint")
    assert train(frames, root, "--max_epochs", 4, "--steps_per_epoch", 100, "--colour#prob", 0) == 0
    return root


def study_frames():
    """Lesions in frames 9 to 11, and 28."""
    return [make_frame(500 + number, number in (9, 10, 11, 28), 96)[0][:, :80] for number in range(1, 31)]


def test_it_learns_and_chooses_nothing_on_the_frames_that_it_scores(joint):
    summary, split = read_json(joint / "validation" / "summary.json"), read_json(joint / "split.json")
    assert summary["frames"]["auc"] > 0.9 and summary["mean"]["dice_lesion"] > 0.5
    assert (summary["training_cases"], summary["weights_chosen_on_these_cases"]) == (0, False)
    assert len({case["name"] for part in split.values() for case in part}) == sum(map(len, split.values())) == 180
    for name, kind in (("train", "train"), ("inference", "infer")):
        (workflow := ConfigWorkflow(str(joint / "configs" / f"{name}.yaml"), workflow_type=kind)).initialize()
        assert workflow.check_properties() == []


def test_segment_and_evaluate_give_the_runs_own_scores(joint, frames, tmp_path):
    assert levelseg("segment", joint, frames, tmp_path / "out") == 0
    assert levelseg("evaluate", tmp_path / "out", frames, tmp_path / "scores") == 0
    scored = {row["case"]: row for row in read_csv(tmp_path / "scores" / "cases.csv")}
    assert len(scored) == 180 and sum(row["training_case"] == "True" for row in scored.values()) == 144
    for row in read_csv(joint / "validation" / "cases.csv"):
        for column in ("dice_lesion", "probability", "correct_lesion"):
            assert float(scored[row["case"]][column]) == pytest.approx(float(row[column]), abs=0.03)


def test_the_skip_saves_decoding_and_loses_no_lesion_frame(joint):
    skipping, full, gated = (Segmenter.load(joint, **keys) for keys in ({}, {"skip": False}, {"gated": True}))
    modes = []
    for seed in range(1000, 1040):
        frame, truth = make_frame(seed, seed % 2 == 0, 64)
        ours, whole, emptied = (each(Image.fromarray(frame)) for each in (skipping, full, gated))
        modes.append(ours.mode)
        assert whole.mode == "decoded" and ours.frame_probability == whole.frame_probability
        assert (ours.array & truth).any() == (whole.array & truth).any()
        np.testing.assert_array_equal(emptied.array, whole.array * (whole.frame_probability >= 0.5))
    assert "skipped" in modes


def test_a_folder_and_a_video_give_the_same_frames_in_order_and_the_same_events(joint, tmp_path):
    (folder := tmp_path / "in" / "<b>x").mkdir(parents=True)
    with av.open(tmp_path / "in" / "study.avi", "w") as video:
        stream = video.add_stream("png", 2, width=80, height=96, pix_fmt="rgb24")
        for number, frame in enumerate(study_frames(), start=1):
            Image.fromarray(frame).save(folder / f"frame {number}.png")
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        video.mux(stream.encode())
    out = tmp_path / "out"
    assert levelseg("segment", joint, tmp_path / "in", out, "--event_gap_frames", 2) == 0
    rows = read_csv(out / "results.csv")
    assert [row["input"] for row in rows] == [f"study.avi/{n:06}" for n in range(1, 31)] + [
        f"<b>x/frame {n}.png" for n in range(1, 31)
    ]
    assert [(row["probability"], row["lesion_px"]) for row in rows[:30]] == [
        (row["probability"], row["lesion_px"]) for row in rows[30:]
    ]
    assert rows[9]["time_s"] == "4.5" and rows[9]["output"] == "study.avi_seg/000010_seg.png"
    expected = Segmenter.load(joint)(folder / "frame 10.png").array
    assert expected.shape == (96, 80) and expected.any()
    assert (np.asarray(Image.open(out / "<b>x" / "frame 10_seg.png")) != expected * 255).sum() < 10
    assert {out / row["output"] for row in rows if row["output"]} == set(out.rglob("*_seg.png"))
    events = read_csv(out / "events.csv")
    assert sum(int(each["first_frame"]) <= 10 <= int(each["last_frame"]) for each in events) == 2
    page = (out / "report.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;x" in page and page.count("<img") == len(events)

    (tmp_path / "in" / "study.avi").write_bytes((tmp_path / "in" / "study.avi").read_bytes()[:100_000])
    assert levelseg("segment", joint, tmp_path / "in", out, "--event_gap_frames", 2) == 1
    assert [row["input"] for row in read_csv(out / "results.csv") if row["status"] == "failed"] == ["study.avi"]


def write_video(path, first_time=0, has_sound=False, step=1):
    with av.open(path, "w") as video:
        sound = video.add_stream("aac", 8000, layout="mono") if has_sound else None
        stream = video.add_stream("libx264" if has_sound else "mpeg4", 25, width=64, height=64)
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), "f"), "fltp", "mono")
            silence.sample_rate = 8000
            video.mux([*sound.encode(silence), *sound.encode()])
        for number in range(60):
            frame = av.VideoFrame.from_ndarray(make_frame(number, False, 64)[0])
            frame.pts = first_time + number * step
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def test_a_trimmed_video_is_whole_and_a_cut_one_is_not(joint, tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_video(folder / "trimmed.mp4", first_time=-10)
    write_video(whole := folder / "whole.mkv")
    write_video(folder / "sound.mp4", has_sound=True)
    write_video(gaps := folder / "gaps.avi", step=2)
    (folder / "cut.avi").write_bytes(gaps.read_bytes()[: gaps.stat().st_size * 3 // 4])
    write_video(folder / "late.mts", first_time=50)
    (folder / "cut.mkv").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    assert levelseg("segment", joint, folder, tmp_path / "out") == 1
    rows = read_csv(tmp_path / "out" / "results.csv")
    assert [row["input"] for row in rows if row["status"] == "failed"] == ["cut.avi", "cut.mkv"]
    assert [row["time_s"] for row in rows if row["study"] == "late.mts"][:2] == ["0", "0.04"]
    lengths = [
        sum(row["study"] == name for row in rows) for name in ("trimmed.mp4", "whole.mkv", "sound.mp4", "gaps.avi")
    ]
    assert lengths == [50, 60, 60, 60]
    assert levelseg("segment", joint, whole, tmp_path / "other", "--size", 100) == 2


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="this PyAV cannot write it")
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("flips", [{}, {"hflip": True}, {"vflip": True}])
def test_a_video_is_read_as_it_is_shown(tmp_path, degrees, flips):
    frame = study_frames()[9]
    with av.open(tmp_path / "a.mov", "w") as video:
        stream = video.add_stream("png", 2, width=80, height=96, pix_fmt="rgb24")
        stream.set_display_rotation(degrees, **flips)
        video.mux([*stream.encode(av.VideoFrame.from_ndarray(frame)), *stream.encode()])
    ((only,),) = (list(study.inputs) for study in FrameInputs(tmp_path).studies())
    expected = np.flip(np.rot90(frame, degrees // 90), [{"hflip": 1, "vflip": 0}[name] for name in flips])
    np.testing.assert_array_equal(only.open().read(), expected)


def test_a_pillow_images_own_file_is_not_overwritten_by_its_mask(joint, tmp_path):
    Image.fromarray(study_frames()[9]).save(file := tmp_path / "a.png")
    with Image.open(file) as image, pytest.raises(InputError, match="is the scan itself"):
        Segmenter.load(joint)(image).save(file)


def test_a_part_of_the_results_is_scored_but_not_after_a_stop_or_with_other_separators(joint, few, tmp_path, capsys):
    out = tmp_path / "out"
    assert levelseg("segment", joint, few, out) == 0
    for name, words in {"all": (out, few), "part": (out / "lesion", few / "lesion")}.items():
        assert levelseg("evaluate", *words, tmp_path / name) == 0
    shutil.rmtree(out / "normal", ignore_errors=True)
    with mock.patch("levelseg.evaluation.folders._score", return_value=read_scores(tmp_path / "all")[-1]) as scored:
        assert levelseg("evaluate", out / "normal", few / "normal", tmp_path / "normal") == 0
    assert scored.call_count == 10
    whole, part = (read_csv(tmp_path / name / "cases.csv") for name in ("all", "part"))
    assert [row | {"case": f"lesion/{row['case']}"} for row in part] == whole[:10]
    with mock.patch.object(FrameSegmenter, "segment", side_effect=KeyboardInterrupt):
        assert levelseg("segment", joint, few, out, "--gated", "true") == 130
    capsys.readouterr()
    assert levelseg("evaluate", out, few, tmp_path / "all") == 1 and "unfinished" in only_error(capsys)
    (out / "results.csv").write_text((out / "results.csv").read_text().replace(",", ";"))
    assert levelseg("evaluate", out, few, tmp_path / "all") == 1 and "not as levelseg wrote" in only_error(capsys)


@pytest.mark.parametrize(("logits", "expected"), [([3] * 10, -4), ([3] * 9 + [-5], -7), ([3] * 9, None)])
def test_the_skip_lies_two_logits_below_every_found_inner_frame(logits, expected, joint, tmp_path):
    def case(logit, is_found):
        scores = np.array([np.full((2, 2), is_found - 0.5), np.full((2, 2), logit)], np.float32)
        return SimpleNamespace(has_foreground=True, load=lambda: {"image": scores, "label": np.ones((1, 2, 2))})

    (run := RunFolder(shutil.copytree(joint, tmp_path / "run"))).update_record(skip_below_logit=None)
    cases = [case(-20, False), *(case(logit, True) for logit in logits)]
    SkipThreshold(lambda scores, _: scores, wanted=True).approve(run, Segmenter.load(joint).network, cases, True)
    assert run.record()["skip_below_logit"] == expected


def test_a_second_call_does_only_what_is_missing_and_keeps_an_edited_mask(joint, tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "in").mkdir()
    for number, frame in enumerate(study_frames(), start=1):
        Image.fromarray(frame).save(folder / f"{number}.png")
    with monkeypatch.context() as patch:
        calls, segment = iter([True, True, False]), FrameSegmenter.segment

        def interrupted(*arguments):
            if not next(calls):
                raise KeyboardInterrupt
            return segment(*arguments)

        patch.setattr(FrameSegmenter, "segment", interrupted)
        out = tmp_path / "out"
        assert levelseg("segment", joint, folder, out, "--frames_at_a_time", 8) == 130
    assert not (out / "results.csv").exists()
    (out / "10_seg.png").write_bytes(b"edited")
    shutil.copyfile(folder / "1.png", folder / "11.png")
    (folder / "30.png").write_bytes(b"broken")
    assert levelseg("segment", joint, folder, out) == 1
    statuses = [row["status"] for row in read_csv(out / "results.csv")]
    assert statuses == ["skipped"] * 9 + ["kept", "done"] + ["skipped"] * 5 + ["done"] * 13 + ["failed"]
    assert (out / "10_seg.png").read_bytes() == b"edited" and not (out / "11_seg.png").exists()
    capsys.readouterr()
    assert levelseg("segment", joint, folder / "1.png", out) == 2
    assert "results of another input" in only_error(capsys)


def test_events_and_the_timeline_by_hand():
    found = [0.6, 0, 0, 0.9, 0, 0, 0, 0.95, 0.5]
    rows = [
        {"input": number, "study": "a" if number < 8 else "b", "probability": each} for number, each in enumerate(found)
    ]
    events, _ = find_events(rows, gap_frames=2)
    assert [(each.study, each.first, each.last, each.positives) for each in events] == [
        ("a", 8, 8, 1),
        ("a", 1, 4, 2),
        ("b", 1, 1, 1),
    ]
    timeline = Timeline()
    for number in range(5000):
        timeline.add(float(number == 1234))
    assert len(timeline.bars) <= 600 and np.flatnonzero(timeline.bars).tolist() == [1234 // timeline.frames_a_bar]


def test_the_scores_by_frame_by_hand():
    called = [(1, 0.9), (1, 0.6), (1, 0.3), (0, 0.6), (0, 0.2), (0, 0.1), (0, 0.0)]
    rows = [{"true_px_a": true, "correct_a": (p >= 0.5) == true, "probability": p} for true, p in called]
    expected = {"accuracy": 5 / 7, "precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3, "specificity": 3 / 4}
    assert detection_scores(rows, "a") == pytest.approx(expected | {"auc": 10.5 / 12, "false_alarms_in_1000": 250})
    assert detection_scores(rows[:3], "a")["auc"] is None


def test_the_models_are_compared_and_a_stopped_run_resumes_exactly(few, tmp_path, monkeypatch):
    for model in ("albunet", "cascade"):
        assert train(few, tmp_path / model, "--model", model, "--clahe", "true", "--steps_per_epoch", 4) == 0
    with monkeypatch.context() as patch:
        signal_at(patch, Step, "__call__", 2)
        assert train(few, tmp_path / "again", "--model", "cascade", "--clahe", "true", "--steps_per_epoch", 4) == 143
    assert train(few, tmp_path / "again", "--model", "cascade", "--clahe", "true", "--steps_per_epoch", 4) == 0
    assert_same_training(tmp_path / "cascade", tmp_path / "again")
    out = tmp_path / "out"
    assert levelseg("compare", tmp_path / "albunet", tmp_path / "cascade", "--output", out) == 0
    assert [row["score"] for row in read_csv(out / "differences.csv")] == ["dice_lesion", "correct_lesion"]
    assert (out / "panel.png").exists() and "false alarms in 1000" in (out / "report.html").read_text()
    assert levelseg("train", "capsule_endoscopy", few, tmp_path / "x", *RECIPES, "--model", "unet") == 2


def test_a_batch_too_small_for_batch_norm_is_a_wrong_call(few, tmp_path, capsys):
    assert train(few, tmp_path / "run", "--batch_size", 1) == 2
    assert "raise --batch_size" in only_error(capsys)
