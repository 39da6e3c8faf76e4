import pytest

from frcnn_tools import FrcnnError, load_config
from frcnn_tools.config import parse_assignments
from frcnn_tools.errors import SettingError
from helpers import write_text


def test_settings_beat_the_file_and_solver_keys_are_passed_over():
    file = write_text(
        "a.yml", "\ufeffEXP_DIR: x\r\nTRAIN:\r\n  GAMMA: 0.1\r\n  BATCH_SIZE: 64\r\n  FG_THRESH: 6e-1\r\nTEST:\r\n"
    )
    config = load_config(file, {"TRAIN.BATCH_SIZE": 32})
    assert (config.batch_size, config.fg_thresh, config.sets_targets) == (32, 0.6, False)


@pytest.mark.parametrize("text", ["[400, 600]", "400,600", "(400, 600)", "!!python/tuple [400, 600]"])
def test_lists_as_people_type_them(text):
    assert load_config(None, parse_assignments([f"TRAIN.SCALES={text}"])).scales == (400, 600)


def test_the_originals_nested_means_and_a_lone_scale():
    config = load_config(None, {"PIXEL_MEANS": [[[1, 2, 3]]], "TRAIN": {"SCALES": 500}})
    assert (config.pixel_means, config.scales) == ((1, 2, 3), (500,))


def test_rpn_mode_defaults_to_one_image():
    assert (load_config().images_per_batch, load_config(None, {"TRAIN.HAS_RPN": False}).images_per_batch) == (1, 2)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("TRAIN.BATCHSIZE=1", "did you mean TRAIN.BATCH_SIZE"),
        ("TRAIN.BATCH_SIZE", "KEY=VALUE"),
        ("TRAIN.BATCH_SIZE=", "no value"),
        ("TRAIN.FG_FRACTION=1.5", "TRAIN.FG_FRACTION cannot be 1.5"),
        ("TRAIN.FG_FRACTION=.nan", "TRAIN.FG_FRACTION cannot be"),
        ("TRAIN.SCALES=[]", "TRAIN.SCALES cannot be"),
        ("TRAIN.BBOX_NORMALIZE_STDS=[0,1,1,1]", "STDS cannot be"),
        ("PIXEL_MEANS=[1,2,.inf]", "must be finite"),
        ("PIXEL_MEANS=&a [[*a]]", "PIXEL_MEANS cannot be"),
        ("TRAIN.IMS_PER_BATCH=2", "RPN mode takes one image"),
        ("TRAIN.BG_THRESH_LO=0.6", "is above"),
    ],
)
def test_impossible_settings(assignment, message):
    with pytest.raises(SettingError, match=message):
        load_config(None, parse_assignments([assignment]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 5000, "over the limit"),
        ("a: &a [1]\nb: [" + "*a," * 2000 + "]", "over the limit"),
        ("#" * 2_000_000, "over the limit"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("- 1", "keys and values"),
    ],
    ids=range(5),
)
def test_bad_yaml(text, message):
    with pytest.raises(FrcnnError, match=message):
        load_config(write_text("a.yml", text))


def test_the_later_of_the_two_keys_for_anchor_sizes_holds():
    config = load_config(write_text("a.yml", "ANCHOR_SIZES: [32]"), {"ANCHOR_SCALES": [4]})
    assert (config.anchor_sizes, config.anchor_scales) == (None, (4,))
