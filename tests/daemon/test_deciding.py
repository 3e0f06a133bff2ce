"""Recorded scenes replayed through the real backbone, on a clock of the test's own."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from edge_runtime import Learner
from edge_runtime.backbones.embedding import Embedding
from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import FramesMode, Output, PartsMode, SpotSettings, StateMode, VisitsMode
from edge_runtime.daemon.sorter import Sorter
from edge_runtime.daemon.spot.current import CurrentDecision
from edge_runtime.daemon.spot.modes.decider import FrameClassifier, Showing, Subject
from edge_runtime.daemon.spot.modes.parts import PartWatcher
from edge_runtime.daemon.spot.modes.steady import EveryFrame, SteadyState
from edge_runtime.daemon.spot.modes.visits import VisitWatcher
from edge_runtime.daemon.spot.recent import RecentFrames
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.demo import belt
from edge_runtime.errors import BadInput
from edge_runtime.head import Prediction
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.cameras.decoder import FrameDecoder
from edge_runtime.inputs.originals import Original
from firmware_bridge.panel import Display, Mood, Pulse
from testbed.samples import photographs

TEMPLE, FLOWER = (image.resize((320, 240)) for image in photographs())
EMPTY = Image.new("RGB", (320, 240), (44, 62, 58))


class CountingClassifier(FrameClassifier):
    looks = 0

    def embed(self, frame):
        self.looks += 1
        return super().embed(frame)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    with Learner.open(tmp_path_factory.mktemp("state")) as learner:
        # A running belt does not hold each part at the same place, nor its own seams.
        places = np.arange(300, 345) + np.random.default_rng(0).uniform(-0.07, 0.07, 45)
        washers = [(belt.picture(place), belt.kind_of(round(place))) for place in places]
        list(learner.teach_many([*washers, (TEMPLE, "temple"), (FLOWER, "flower")]))
        yield learner


@pytest.fixture
def classifier(taught):
    return CountingClassifier(taught.model, FrameDecoder())


def frame(at, image):
    return Frame(at, lambda _: image)


def replay(decider, classifier, images, rate=4, start=0.0):
    times = (start + index / rate for index in range(len(images)))
    return [
        each
        for at, image in zip(times, images, strict=True)
        for each in decider.step([frame(at, image)], classifier, at)
    ]


def grainy(image, count):
    rng = np.random.default_rng(0)
    pixels = np.asarray(image)
    return [
        Image.fromarray((pixels + rng.normal(0, 8, pixels.shape)).clip(0, 255).astype(np.uint8)) for _ in range(count)
    ]


def test_a_state_ignores_a_blip_and_follows_a_change(classifier):
    shown = replay(SteadyState(StateMode()), classifier, [TEMPLE] * 4 + [FLOWER] * 3 + [TEMPLE] * 4 + [FLOWER] * 8)
    assert [each.prediction.label for each in shown] == ["temple"] * 9 + ["flower"]
    assert classifier.predict(shown[1].subject).label == "flower"


def test_every_frame_rests_on_a_still_scene_and_wakes_when_it_moves(classifier):
    decider = EveryFrame(FramesMode())
    replay(decider, classifier, grainy(TEMPLE, 100), rate=10)
    assert classifier.looks < 26
    assert [each.prediction.label for each in replay(decider, classifier, [FLOWER] * 12, 10, 10)][-9:] == ["flower"] * 9


def test_a_still_scene_is_hardly_looked_at(classifier):
    replay(SteadyState(StateMode()), classifier, grainy(TEMPLE, 60))
    assert classifier.looks == 3


def test_a_state_that_has_rested_follows_a_change_one_frame_later_at_most(classifier):
    for still in (40, 41):
        decider = SteadyState(StateMode())
        assert replay(decider, classifier, [TEMPLE] * still + [FLOWER] * 6)[-1].prediction.label == "flower"


def test_a_visit_has_one_label_and_one_example(classifier):
    cloud = ImageEnhance.Brightness(TEMPLE).enhance(0.7)
    scene = [TEMPLE] * 4 + [cloud] * 4 + grainy(FLOWER, 6) + [TEMPLE] * 4 + [belt.picture(0), FLOWER] + [TEMPLE] * 14
    *shown, last, visit = replay(VisitWatcher(VisitsMode()), classifier, scene)
    assert (visit.label, visit.frames, visit.seconds) == ("flower", 8, 2.75)
    assert {each.subject for each in shown} == {last.subject}
    assert classifier.model.predict(last.subject.to_label().features).label == "flower"
    assert (last.holds_outputs, last.until) == (False, 7.75 + 30)


def test_a_visitor_that_never_leaves_becomes_the_background(classifier):
    results = replay(VisitWatcher(VisitsMode(longest=2)), classifier, [TEMPLE] + [FLOWER] * 30)
    assert [each.frames for each in results if isinstance(each, events.Visit)] == [9]


class Belt:
    def __init__(self, classifier, **parts):
        outputs = {1: Output(["cracked"], 0.5), 2: Output(["rusty"], 0.8, 0.1), 3: Output([], 1.0)}
        self.pulses, self.events = [], []
        settings = SpotSettings(outputs=outputs, safe_output=3, decide=PartsMode(**parts))
        self.sorter = Sorter(self.pulses.append, self.events.append, lambda: None)
        self.inspector = self.sorter.enrol("default", settings)
        self.inspector.routing = Routing(settings, classifier.model)
        self.watcher = PartWatcher(self.inspector)


def test_parts_in_flight_get_one_decision_each_from_their_own_frame(classifier):
    line = Belt(classifier)
    for part in range(4):
        line.sorter.add(part / 10)
    shown = list(line.watcher.step([frame(step / 30, belt.picture(step / 3)) for step in range(11)], classifier, 0.35))
    kinds = [belt.kind_of(part) for part in range(4)]
    assert [each.label for each in line.events] == [each.prediction.label for each in shown] == kinds
    gates = {"cracked": (1, 0.5, 0.05), "rusty": (2, 0.8, 0.1)}
    expected = [(part, *gates[kind]) for part, kind in enumerate(kinds) if kind in gates]
    assert line.pulses == [Pulse(output, part / 10 + delay, length) for part, output, delay, length in expected]
    assert line.sorter.expire(9, lambda _: "late") is None
    assert len(line.events) == 4


def test_unknown_late_and_unseen_parts_go_to_the_safe_output(classifier):
    line = Belt(classifier)
    line.sorter.add(0)
    list(line.watcher.step([frame(0, Image.new("RGB", (99, 99)))], classifier, 0))
    line.sorter.add(1)
    assert list(line.watcher.step([frame(1.3, belt.picture(0))], classifier, 1.3)) == [Showing(None, None)]
    line.sorter.add(2)
    (part,) = line.sorter.waiting()
    assert line.sorter.expire(2.4, lambda _: "late") == pytest.approx(2.46)
    line.sorter.expire(2.47, lambda _: "late")
    line.inspector.decide(part, "cracked")
    assert [each.outcome for each in line.events] == ["unknown", "unavailable", "late"]
    assert line.pulses == [Pulse(3, at + 1.0, 0.05) for at in range(3)]


def test_motion_triggers_once_a_part_even_if_the_belt_halts(classifier):
    line = Belt(classifier, trigger="motion", look_after=0.2)
    positions = [*np.arange(0.5, 3, 1 / 25), *[3] * 300, *np.arange(3, 6.5, 1 / 25)]
    replay(line.watcher, classifier, [belt.picture(position) for position in positions], rate=30)
    assert [each.label for each in line.events] == [belt.kind_of(part) for part in range(1, 7)]


def test_a_spot_that_follows_another_judges_the_parts_of_its_motion(classifier):
    line = Belt(classifier, trigger="motion", look_after=0.2)
    outputs = {4: Output(["ok"], 0.5)}
    settings = SpotSettings(outputs=outputs, safe_output=0, decide=PartsMode(follows="default", look_after=0.2))
    follower = line.sorter.enrol("follower", settings)
    follower.routing = Routing(settings, classifier.model)
    watchers = PartWatcher(follower), line.watcher
    for step, position in enumerate(np.arange(0.5, 6.5, 1 / 25)):
        shown = frame(step / 30, belt.picture(position))
        for watcher in watchers:
            list(watcher.step([shown], classifier, shown.at))
    kinds = [belt.kind_of(part) for part in range(1, 7)]
    assert [each.spots for each in line.events] == [{"default": kind, "follower": kind} for kind in kinds]
    assert [pulse.output for pulse in line.pulses] == [{"cracked": 1, "rusty": 2, "ok": 4}[kind] for kind in kinds]


def test_motion_recovers_from_a_part_that_was_there_at_the_start(classifier):
    line = Belt(classifier, trigger="motion")
    images = [TEMPLE] + [belt.picture(step % 10 / 10 - 0.5) if step % 30 < 10 else EMPTY for step in range(600)]
    replay(line.watcher, classifier, images[:421], rate=30)
    line.events.clear()
    replay(line.watcher, classifier, images[421:], rate=30, start=421 / 30)
    assert len(line.events) == 6


def showing(label, **more):
    return Showing(Subject(Embedding(b"", np.zeros(1), Original(b""), "")), Prediction(label, label, 1, {}, 0), **more)


@pytest.fixture
def current(classifier):
    settings = SpotSettings(buttons={1: "a", 2: "b"}, outputs={1: Output(["b"]), 2: Output()}, safe_output=2)
    displays, heard = [], []
    current = CurrentDecision(Routing(settings, classifier.model), displays.append, heard.append, RecentFrames(), 0)
    current.displays, current.heard = displays, heard
    return current


def test_a_press_gets_what_was_showing_when_it_went_down(current):
    first, second = showing("a"), showing("b", until=7)
    current.present(first, 1, 1.1)
    current.present(second, 2, 2.1)
    assert (current.seen_at(2.05)[0], current.seen_at(2.1)[0]) == (first.subject, second.subject)
    for at, cause in ((1, "nothing was showing"), (7.1, "too late")):
        with pytest.raises(BadInput, match=cause):
            current.seen_at(at)
    current.present(showing("a"), 20, 20)
    with pytest.raises(BadInput, match="gone"):
        current.seen_at(2.05)


def test_a_stale_decision_is_withdrawn_until_a_fresh_frame_comes(current):
    current.present(showing("b", holds_outputs=True), 1, 1)
    current.check("frozen", 3.9)
    assert current.displays[-1] == Display(Mood.SURE, {2}, {1})
    current.check("frozen", 4.1)
    current.present(showing("b"), 4, 4.2)
    assert current.displays[-1] == Display(Mood.UNAVAILABLE, set(), {2})
    with pytest.raises(BadInput, match="unavailable"):
        current.seen_at(1.5)
    current.present(showing("b"), 5, 5)
    kinds = [type(each).__name__ for each in current.heard]
    assert kinds == ["Ready", "Decided", "Unavailable", "Available", "Decided"]
