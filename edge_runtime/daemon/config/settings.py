"""Every option of the daemon. docs/configuration.md explains them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from edge_runtime.inputs.cameras import CameraOptions
from firmware_bridge.panel import MAX_NUMBER

CONFIRM, UNDO = ":confirm", ":undo"

Number = Annotated[int, Meta(ge=1, le=MAX_NUMBER)]
Seconds = Annotated[float, Meta(ge=0, le=3600)]
Rate = Annotated[float, Meta(gt=0, le=1000)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class FramesMode(Struct, frozen=True, tag="frames", tag_field="mode"):
    rate: Rate = 10
    still_rate: Rate = 3


class StateMode(Struct, frozen=True, tag="state", tag_field="mode"):
    rate: Rate = 4
    steady: Seconds = 1.0
    motion: Share = 0.005


class PartsMode(Struct, frozen=True, tag="parts", tag_field="mode"):
    trigger: Literal["sensor", "motion"] = "sensor"
    look_after: Annotated[float, Meta(ge=0, le=60)] = 0.0
    label_within: Seconds = 5.0
    belt: Literal["horizontal", "vertical"] = "horizontal"
    motion: Share = 0.05


class VisitsMode(Struct, frozen=True, tag="visits", tag_field="mode"):
    rate: Rate = 4
    quiet: Seconds = 3.0
    longest: Annotated[float, Meta(gt=0, le=86400)] = 120.0
    label_within: Seconds = 30.0
    motion: Share = 0.02


class Output(Struct, frozen=True):
    classes: list[str] = []
    delay: Annotated[float, Meta(gt=0, le=600)] = 0.5
    length: Annotated[float, Meta(ge=0.001, le=60)] = 0.05


class Gpio(Struct, frozen=True):
    buttons: dict[str, Number] = {}
    lights: dict[str, Number] = {}
    outputs: dict[str, Number] = {}
    trigger: str | None = None
    inverted: list[str] = []


class Mqtt(Struct, frozen=True):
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
    automatic: bool = True
    after: Annotated[float, Meta(ge=0.1, le=86400)] = 60.0


class Settings(Struct, frozen=True):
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

    @property
    def mode(self) -> str:
        return str(self.decide.__struct_config__.tag)
