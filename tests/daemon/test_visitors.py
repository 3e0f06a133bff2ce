"""A drawn feeder, replayed through the real backbone with default settings."""

import gc
import io

import numpy as np
import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.backbones.embedding import Embedding
from edge_runtime.daemon.config.settings import Output, SpotSettings, VisitsMode
from edge_runtime.daemon.spot.current import CurrentDecision
from edge_runtime.daemon.spot.modes.decider import Aside, FrameClassifier, Showing
from edge_runtime.daemon.spot.modes.sample import PICTURES
from edge_runtime.daemon.spot.modes.visitors import VisitorWatcher
from edge_runtime.daemon.spot.modes.visits import VisitWatcher
from edge_runtime.daemon.spot.recent import RecentFrames
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.inputs.tracking import MOST
from edge_runtime.region import Region
from testbed.moving import (
    LEFT,
    MIDDLE,
    RIGHT,
    SIZE,
    SPECIES,
    Replay,
    bird,
    bird_photo,
    feeder,
    filmed,
    garden,
    holds,
    pecking,
)
from testbed.samples import press

ROBIN, TIT, BLACKBIRD = map(bird, SPECIES)
MUG = Image.new("RGB", (110, 120), (200, 40, 160))


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """From photographs of birds, and from pictures of the empty feeder."""
    with Learner.open(tmp_path_factory.mktemp("state")) as learner:
        lessons = [(bird_photo(name, seed), name) for name in SPECIES for seed in range(12)]
        list(learner.teach_many([*lessons, *((feeder(light=0.8 + step / 10), "no bird") for step in range(4))]))
        yield learner


def watch(learner, *scenes, **settings):
    replay = Replay(VisitorWatcher(VisitsMode(**settings)), learner, 4)
    return replay.play(picture for scene in scenes for picture in scene)


def empty(seconds, *things):
    return [feeder(*things)] * round(4 * seconds)


def stay(seconds, *birds, beside=()):
    return [feeder(*beside, *(pecking(*each, step) for each in birds)) for step in range(round(4 * seconds))]


def named(replay):
    return [each.label for each in replay.visits]


@pytest.mark.parametrize("species", SPECIES)
def test_a_small_bird_is_named_from_its_crop(taught, species):
    scene = [*empty(1), *stay(2, (bird(species), LEFT)), *empty(4)]
    (visit,) = watch(taught, scene).visits
    assert (visit.label, visit.visitors, visit.seconds, visit.frames) == (species, 1, 1.75, 8)
    assert visit.box == pytest.approx((90 / 640, 255 / 480, 120 / 640, 90 / 480), abs=0.05)
    assert taught.predict(scene[5]).best == "no bird"


def test_two_birds_at_once_are_two_visits_and_are_counted(taught):
    replay = watch(taught, empty(1), stay(3, (ROBIN, LEFT), (TIT, RIGHT)), stay(2, (TIT, RIGHT)), empty(2))
    assert [(each.label, each.visitors, each.seconds) for each in replay.visits] == [
        ("robin", 2, 2.75),
        ("tit", 2, 4.75),
    ]


@pytest.mark.parametrize(("second", "gap"), [("tit", 2), ("robin", 2), ("tit", 0)])
def test_one_bird_after_another_at_the_same_place_is_another_visit(taught, second, gap):
    replay = watch(taught, empty(1), stay(2, (ROBIN, LEFT)), empty(gap), stay(2, (bird(second, 1), LEFT)), empty(2))
    assert [(each.label, each.visitors) for each in replay.visits] == [("robin", 1), (second, 1)]


def test_a_bird_that_hops_about_or_is_hidden_for_a_moment_is_one_visit(taught):
    hops = stay(1, (ROBIN, LEFT)), stay(1, (ROBIN, RIGHT)), empty(0.5), stay(1, (ROBIN, (300, 100)))
    assert [(each.label, each.frames) for each in watch(taught, empty(1), *hops, empty(2)).visits] == [("robin", 12)]


def test_a_bird_that_lingers_at_the_edge_is_judged_by_the_frames_that_show_all_of_it(taught):
    peeping = stay(2, (TIT, (-10, 300)))
    (visit,) = watch(taught, empty(1), peeping, stay(0.5, (TIT, (90, 300))), peeping, empty(2)).visits
    assert (visit.label, visit.box[2]) == ("tit", pytest.approx(120 / 640, abs=0.03))


def test_birds_that_cross_stay_two_and_keep_their_names(taught):
    crossing = [feeder((ROBIN, (120 + x, 280)), (TIT, (520 - x, 330))) for x in range(0, 400, 16)]
    visits = watch(taught, empty(1), crossing, empty(2)).visits
    assert sorted((each.label, each.frames) for each in visits) == [("robin", 25), ("tit", 25)]


def test_an_object_left_there_swallows_no_visit_and_leaves_no_ghost(taught):
    mug = MUG, MIDDLE
    touching = MIDDLE[0] + 95, MIDDLE[1]
    early = empty(3, mug), stay(2, (ROBIN, LEFT), beside=[mug]), empty(2, mug), stay(2, (TIT, touching), beside=[mug])
    late = empty(24, mug), stay(2, (BLACKBIRD, touching), beside=[mug]), empty(2, mug), empty(3)
    replay = watch(taught, empty(1), *early, *late)
    # The mug's own visit ends third. It shows in the crops of the birds that touch it, which may make them unknown.
    assert [each.seconds for each in replay.visits] == [1.75, 1.75, 30, 1.75]
    assert [taught.model.predict(each.features).best for each in replay.subjects[1:]] == ["robin", "tit", "blackbird"]
    assert [each.box[2] for each in replay.visits] == pytest.approx([120 / 640] * 4, abs=0.03)
    assert [each.visitors for each in replay.visits] == [2, 2, 2, 1]


def test_what_was_there_at_the_start_leaves_no_ghost(taught):
    replay = watch(taught, empty(1, (MUG, LEFT)), empty(3), stay(1, (TIT, LEFT)), empty(2))
    assert named(replay) == ["tit"]


def test_a_bird_that_sits_still_for_a_while_is_one_visit_and_costs_few_looks(taught, monkeypatch):
    looks, embed = [], FrameClassifier.embed_object
    monkeypatch.setattr(FrameClassifier, "embed_object", lambda *given: looks.append(1) or embed(*given))
    replay = watch(taught, empty(1), empty(20, (ROBIN, LEFT)), stay(1, (ROBIN, LEFT)), empty(2))
    assert [(each.label, each.seconds) for each in replay.visits] == [("robin", 20.75)]
    assert len(looks) <= 5


def test_a_bird_that_has_joined_the_background_is_seen_whole_when_it_stirs(taught):
    stirring = stay(2, (ROBIN, (LEFT[0] + 25, LEFT[1])))
    replay = watch(taught, empty(1), empty(5, (ROBIN, LEFT)), stirring, empty(2), still=3)
    assert named(replay) == ["robin", "robin"]
    assert replay.visits[1].box[2] == pytest.approx(120 / 640, abs=0.04)


def test_a_visitor_that_never_keeps_still_ends_at_the_longest(taught):
    assert watch(taught, empty(1), stay(4, (TIT, LEFT)), longest=3).visits[0].seconds == 3


def shadow(edge):
    """Half the light to the left of an edge."""
    return np.broadcast_to(np.interp(np.arange(640), [edge - 40, edge + 40], [0.5, 1]), (480, 640))


def swaying(step):
    scene = garden().copy()
    scene.paste(garden(1).crop((0, 0, 220, 200)).point(lambda level: 2 * level - 140), (400 + 5 * (step % 3), step % 7))
    return scene


LIGHTS = {
    "a cloud": lambda step: {"light": 1 - 0.45 * (8 <= step < 20)},
    "dusk": lambda step: {"light": 0.97**step},
    "a lamp": lambda step: {"light": np.array([[[1.5, 1.3, 0.9]]]) if step >= 8 else 1},
    "the edge of a shadow": lambda step: {"light": shadow(30 * step - 100)},
    "leaves": lambda step: {"scene": swaying(step)},
}


@pytest.mark.parametrize("change", LIGHTS)
def test_light_and_leaves_are_no_visit_and_do_not_break_one(taught, change):
    assert watch(taught, (feeder(**LIGHTS[change](step)) for step in range(36))).results == []
    things = [[pecking(TIT, LEFT, step)] if 4 <= step < 28 else [] for step in range(36)]
    visits = watch(taught, (feeder(*things[step], **LIGHTS[change](step)) for step in range(36))).visits
    assert [(each.label, each.seconds) for each in visits] == [("tit", 5.75)]


def test_a_soft_shadow_on_a_bare_wall_is_no_visit_and_a_grey_bird_is_one(taught):
    wall, (rows, columns) = Image.new("RGB", (640, 480), (200, 200, 200)), np.mgrid[:480, :640]
    light = 1 - 0.3 * np.exp(-((rows - 200) ** 2 + (columns - 300) ** 2) / 100**2)
    assert watch(taught, [wall], [feeder(scene=wall, light=light)] * 8).results == []
    grey = Image.new("RGB", (100, 70), (160, 160, 160))
    assert len(watch(taught, [wall], [feeder((grey, LEFT), scene=wall)] * 8).subjects) == 1


def test_what_flies_past_in_one_frame_is_no_visit(taught):
    assert watch(taught, empty(1), stay(0.25, (TIT, LEFT)), empty(2)).results == []


def test_a_still_scene_is_only_glanced_at(taught, monkeypatch):
    replay = watch(taught, empty(1))
    monkeypatch.delattr(FrameClassifier, "thumbnail")
    assert replay.play(empty(10)).results == []


def test_a_flock_is_followed_up_to_the_limit(taught):
    flock = [(bird("tit", width=70), (80 + 160 * (n % 4), 80 + 150 * (n // 4))) for n in range(12)]
    visits = watch(taught, empty(1), stay(1, *flock), empty(2)).visits
    assert [each.visitors for each in visits] == [MOST] * MOST


def test_a_long_visit_keeps_few_embeddings(taught):
    def alive():
        gc.collect()
        return sum(type(each) is Embedding for each in gc.get_objects())

    before = alive()
    replay = watch(taught, empty(1), stay(8, (TIT, LEFT)))
    assert replay.decider.showing.holds_outputs
    assert 1 < alive() - before <= PICTURES + 1


def test_a_press_labels_the_latest_arrival_and_every_visitor_holds_its_output(taught):
    settings = SpotSettings(buttons={1: "robin", 2: "tit"}, outputs={1: Output(["robin"]), 2: Output(["tit"])})
    displays, recent, replay = [], RecentFrames(), watch(taught, empty(1))
    current = CurrentDecision(Routing(settings, taught.model), displays.append, lambda _: None, recent, 0)

    def after(scene):
        replay.results.clear()
        for result in replay.play(scene).results:
            if isinstance(result, Showing):
                current.present(result, replay.steps / 4, replay.steps / 4)
            elif isinstance(result, Aside):
                current.revise(result)
        return current.seen_at(replay.steps / 4)[1].label, displays[-1].lights, displays[-1].outputs, current.visitors

    assert after(stay(1, (ROBIN, LEFT))) == ("robin", {1}, {1}, 1)
    assert after(stay(1, (ROBIN, LEFT), (TIT, RIGHT))) == ("tit", {2}, {1, 2}, 2)
    assert after(stay(2, (ROBIN, LEFT))) == ("robin", {1}, {1}, 1)
    assert after(empty(3, (ROBIN, LEFT)) + stay(1, (TIT, RIGHT), beside=[(ROBIN, LEFT)]))[0] == "tit"
    assert after(empty(2, (ROBIN, LEFT))) == ("tit", {2}, {1}, 1)  # What only sits there takes no press away.
    assert after(empty(2)) == ("tit", {2}, set(), 0)
    assert [each.prediction.label for each in recent.decisions()] == ["tit", "tit", "robin"]


def test_a_state_that_knows_whole_frames_finds_a_small_bird_odd_and_says_where(learner):
    for step in range(12):
        press(learner, filmed(feeder(light=0.8 + step / 30), step).jpeg(), "no bird")
    replay = Replay(VisitWatcher(VisitsMode()), learner, 4).play([*empty(1), *stay(2, (ROBIN, LEFT)), *empty(4)])
    assert named(replay) == [None]
    assert holds(replay.decider.showing.where[0], np.divide(LEFT, SIZE))


def test_a_press_settles_a_visit_whatever_its_other_frames_show(learner):
    list(learner.teach_many((bird_photo("tit", seed), "tit") for seed in range(12)))
    replay = watch(learner, empty(1), stay(1, (TIT, LEFT)))
    (subject,) = replay.subjects
    learner.teach_embeddings([labelled := subject.to_label()], "young tit")
    replay.play([*stay(4, (bird("tit", 3).transpose(Image.Transpose.FLIP_LEFT_RIGHT), LEFT)), *empty(2)])
    assert named(replay) == ["young tit"]
    assert subject.embedding is labelled


def test_a_crop_is_stored_as_a_picture_that_outlives_a_change_of_region(learner):
    learner.set_region(Region(0.5, 0.25, 0.5, 0.75))
    replay = watch(learner, empty(1), stay(1, (ROBIN, LEFT), (TIT, RIGHT)), empty(2))
    (subject,), (visit,) = replay.subjects, replay.visits
    assert visit.box == pytest.approx((430 / 640, 255 / 480, 120 / 640, 90 / 480), abs=0.04)
    learner.teach_embeddings([subject.to_label()], "tit")
    stored = subject.to_label().original
    assert Image.open(io.BytesIO(stored.preview)).size == pytest.approx((144, 144), abs=12)
    assert Image.open(io.BytesIO(stored.picture().jpeg)).size == Image.open(io.BytesIO(stored.preview)).size
    learner.set_region(Region(0, 0, 0.1, 0.1))
    assert (learner.model.own_counts, learner.verify().ok) == ({"tit": 1}, True)
