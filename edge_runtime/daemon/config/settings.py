"""Every option of the daemon. docs/configuration.md explains them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from edge_runtime.inputs.cameras import CameraOptions
from edge_runtime.results.spots import DEFAULT_SPOT
from firmware_bridge.panel import MAX_NUMBER

CONFIRM, UNDO, JOB = ":confirm", ":undo", ":job"

Number = Annotated[int, Meta(ge=1, le=MAX_NUMBER)]
Seconds = Annotated[float, Meta(ge=0, le=3600)]
Rate = Annotated[float, Meta(gt=0, le=1000)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class FramesMode(Struct, frozen=True, tag="frames", tag_field="mode"):
    """The `[decide]` table for mode `frames`: a decision for each frame, up to `rate` a second."""

    rate: Rate = 10
    still_rate: Rate = 3


class StateMode(Struct, frozen=True, tag="state", tag_field="mode"):
    """The `[decide]` table for mode `state`: a decision that changes once another has held for `steady` seconds."""

    rate: Rate = 4
    steady: Seconds = 1.0
    motion: Share = 0.005


class PartsMode(Struct, frozen=True, tag="parts", tag_field="mode"):
    """The `[decide]` table for mode `parts`: one decision for each part that passes a trigger."""

    trigger: Literal["sensor", "motion"] = "sensor"
    follows: str | None = None
    """Judge the parts that this other spot's motion triggers."""
    look_after: Annotated[float, Meta(ge=0, le=60)] = 0.0
    label_within: Seconds = 5.0
    belt: Literal["horizontal", "vertical"] = "horizontal"
    motion: Share = 0.05
    look: Literal["auto", "object", "centred", "region"] = "auto"
    """What the motion trigger judges. `auto` follows the examples."""


class VisitsMode(Struct, frozen=True, tag="visits", tag_field="mode"):
    """The `[decide]` table for mode `visits`: one decision for each stay of something in the picture."""

    rate: Rate = 4
    look: Literal["auto", "object", "region"] = "auto"
    """What a visit is judged by. `auto` follows the examples. The defaults of `quiet` and `motion` depend on it."""
    quiet: Seconds | None = None
    still: Annotated[float, Meta(gt=0, le=86400)] = 30.0
    longest: Annotated[float, Meta(gt=0, le=86400)] = 120.0
    label_within: Seconds = 30.0
    motion: Share | None = None


class Output(Struct, frozen=True):
    """A table under `[outputs]`: the classes that switch an output, and its pulse's delay and length in seconds."""

    classes: list[str] = []
    delay: Annotated[float, Meta(gt=0, le=600)] = 0.5
    length: Annotated[float, Meta(ge=0.001, le=60)] = 0.05


class Gpio(Struct, frozen=True):
    """The `[gpio]` table: which lines are buttons, lights, outputs and the trigger."""

    buttons: dict[str, Number] = {}
    lights: dict[str, Number] = {}
    outputs: dict[str, Number] = {}
    trigger: str | None = None
    inverted: list[str] = []


class Mqtt(Struct, frozen=True):
    """The `[mqtt]` table: the broker, what is published to it, and the fleet."""

    url: str | None = None
    user: str | None = None
    password: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    decisions: bool = True
    pictures: bool = False
    fleet: Annotated[str, Meta(min_length=1, max_length=100)] | None = None
    share_every: Annotated[float, Meta(ge=0, le=604800)] = 10.0
    discovery_prefix: Annotated[str, Meta(pattern=r"^[^+#$/\x00][^+#\x00]*$")] = "homeassistant"


class RefitSettings(Struct, frozen=True):
    """The `[refit]` table: whether refits start by themselves, and after how many seconds with no change."""

    automatic: bool = True
    after: Annotated[float, Meta(ge=0.1, le=86400)] = 60.0


class CameraSettings(CameraOptions, frozen=True):
    """A table under `[cameras]`."""

    source: str = ""


class SpotSettings(Struct, frozen=True):
    """A table under `[spots]`, or for the default spot the same keys at the top level."""

    camera: str | None = None
    job: str | list[str] = []
    backbone: str | None = None
    safe_output: Annotated[int, Meta(ge=0, le=MAX_NUMBER)] | None = None
    buttons: dict[Number, str] = {}
    outputs: dict[Number, Output] = {}
    decide: FramesMode | StateMode | PartsMode | VisitsMode = field(default_factory=FramesMode)

    @property
    def mode(self) -> str:
        """The name of its way to decide."""
        return str(self.decide.__struct_config__.tag)

    @property
    def jobs(self) -> list[str]:
        """The jobs that it runs in, or none if it always runs."""
        return [self.job] if isinstance(self.job, str) else self.job

    @property
    def class_buttons(self) -> dict[int, str]:
        """The buttons that teach a class."""
        return {number: name for number, name in self.buttons.items() if not name.startswith(":")}

    @property
    def safe_outputs(self) -> frozenset[int]:
        """The safe output, or none."""
        return frozenset([self.safe_output] if self.safe_output else [])

    @property
    def triggers_by_motion(self) -> bool:
        """Whether it finds parts in its own picture."""
        return isinstance(self.decide, PartsMode) and self.decide.trigger == "motion" and not self.decide.follows

    def runs_in(self, job: str | None) -> bool:
        """Whether it runs while this job is chosen."""
        return not self.jobs or job in self.jobs


class Settings(Struct, frozen=True):
    """The whole configuration."""

    source: str | None = None
    serial: str | None = None
    http: str | None = None
    name: Annotated[str, Meta(min_length=1, max_length=100)] | None = None
    state: str | None = None
    models: str | None = None
    backbone: str | None = None
    provider: Literal["auto", "cpu", "cuda", "tensorrt"] = "auto"
    threads: Annotated[int, Meta(ge=1, le=256)] | None = None
    safe_output: Annotated[int, Meta(ge=0, le=MAX_NUMBER)] | None = None
    buttons: dict[Number, str] = {}
    outputs: dict[Number, Output] = {}
    gpio: Gpio = field(default_factory=Gpio)
    mqtt: Mqtt = field(default_factory=Mqtt)
    refit: RefitSettings = field(default_factory=RefitSettings)
    camera: CameraOptions = field(default_factory=CameraOptions)
    decide: FramesMode | StateMode | PartsMode | VisitsMode = field(default_factory=FramesMode)
    cameras: dict[str, CameraSettings] = {}
    spots: dict[str, SpotSettings] = {}

    @property
    def all_cameras(self) -> dict[str, CameraSettings]:
        """The named cameras, after the default one if there is a `source`."""
        default = {DEFAULT_SPOT: CameraSettings(**asdict(self.camera), source=self.source)} if self.source else {}
        return default | self.cameras

    def all_spots(self, *, has_source: bool = False) -> dict[str, SpotSettings]:
        """The default spot and the named ones. Where there is one camera, a named spot with none is on that."""
        default = SpotSettings(
            camera=DEFAULT_SPOT if self.source or has_source else None,
            safe_output=self.safe_output,
            buttons=self.buttons,
            outputs=self.outputs,
            decide=self.decide,
        )
        only = next(iter(self.cameras), default.camera) if len(self.all_cameras) <= 1 else None
        return {DEFAULT_SPOT: default} | {
            name: replace(each, camera=each.camera or only) for name, each in self.spots.items()
        }

    @property
    def all_buttons(self) -> dict[int, str]:
        """Every spot's buttons. One that spots share has its last meaning."""
        return {number: name for spot in self.all_spots().values() for number, name in spot.buttons.items()}

    @property
    def all_outputs(self) -> dict[int, Output]:
        """Every spot's outputs."""
        return {number: output for spot in self.all_spots().values() for number, output in spot.outputs.items()}

    @property
    def job_buttons(self) -> dict[int, str]:
        """The buttons that choose a job. They work in every job, wherever they are listed."""
        meanings = (each for spot in self.all_spots().values() for each in spot.buttons.items())
        return {number: name.removeprefix(JOB).strip() for number, name in meanings if name.startswith(f"{JOB} ")}
