"""The topics of one device, and the Home Assistant entities that use them."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from urllib.parse import quote

from edge_runtime.results.spots import DEFAULT_SPOT


class Topics:
    """The topics of one spot of one device, and those of the device's job."""

    def __init__(self, name: str, discovery_prefix: str, spot: str = DEFAULT_SPOT) -> None:
        # Encoded, a name can neither add a level nor be a wildcard.
        device = base = f"edge-runtime/{quote(name, safe='')}"
        self._name, self._prefix, self.node = name, discovery_prefix, f"edge_runtime_{_identifier(name)}"
        self.job, self.set_job, self.job_availability = (
            f"{device}/job",
            f"{device}/job/set",
            f"{device}/job/availability",
        )
        self.job_node = f"edge_runtime_{_identifier(f'{name}/ job')}"
        if spot != DEFAULT_SPOT:
            base, self._name = f"{device}/spots/{quote(spot, safe='')}", f"{name} {spot}"
            self.node = f"edge_runtime_{_identifier(f'{name}/{spot}')}"
        self.state, self.availability, self.picture = f"{base}/state", f"{base}/availability", f"{base}/picture"
        self.teach, self.undo, self.command = f"{base}/teach", f"{base}/undo", f"{base}/command"
        self.result, self.drift, self.heat = f"{base}/result", f"{base}/drift", f"{base}/heat"
        self.visit, self.visitors = f"{base}/visit", f"{base}/visitors"
        self.birth = f"{discovery_prefix}/status"
        self.own_entities = f"{discovery_prefix}/+/{self.node}/+/config"

    def entities(self, classes: Mapping[str, str], *, pictures: bool, visits: bool = False) -> dict[str, str]:
        """Each entity's configuration, by its topic. A class's name is never part of a topic or a template.

        `classes` gives each name a key that stays through renames, so that automations keep their entity.
        """
        entities: dict[tuple[str, str], dict[str, object]] = {
            # An unknown label renders as None, which is how Home Assistant spells unknown.
            ("sensor", "class"): {
                "name": "Class",
                "state_topic": self.state,
                "value_template": "{{ value_json.label }}",
                "json_attributes_topic": self.state,
                "icon": "mdi:classifier",
            },
            ("sensor", "confidence"): {
                "name": "Confidence",
                "state_topic": self.state,
                "value_template": "{{ (100 * value_json.confidence) | round }}",
                "unit_of_measurement": "%",
                "state_class": "measurement",
            },
            ("binary_sensor", "drift"): {
                "name": "Drift",
                "state_topic": self.drift,
                "value_template": "{{ 'ON' if value_json.input or value_json.corrections else 'OFF' }}",
                "json_attributes_topic": self.drift,
                "device_class": "problem",
            },
            ("button", "undo"): {"name": "Undo", "command_topic": self.undo, "icon": "mdi:undo"},
        }
        for name, key in classes.items():
            button = {"name": f"Teach {name}", "command_topic": self.teach, "payload_press": name, "icon": "mdi:school"}
            entities["button", f"teach_{_identifier(key)}"] = dict(button)
        if visits:
            entities["sensor", "visitors"] = {
                "name": "Visitors",
                "state_topic": self.visitors,
                "state_class": "measurement",
            }
        if pictures:
            entities["camera", "picture"] = {"name": "Picture", "topic": self.picture}
            entities["camera", "heat"] = {"name": "Heat map", "topic": self.heat}
        return dict(self._entity(kind, self.node, key, own, self.availability) for (kind, key), own in entities.items())

    def job_entity(self, jobs: Sequence[str]) -> tuple[str, str]:
        """The topic and the configuration of the entity that selects the job."""
        own = {"name": "Job", "state_topic": self.job, "command_topic": self.set_job, "options": jobs}
        return self._entity("select", self.job_node, "job", own, self.job_availability)

    def _entity(self, kind: str, node: str, key: str, own: Mapping[str, object], availability: str) -> tuple[str, str]:
        shared = {
            "availability_topic": availability,
            "device": {"identifiers": [self.node], "name": self._name, "model": "edge-runtime"},
            "origin": {"name": "edge-runtime", "sw_version": version("edge-runtime")},
            "unique_id": f"{node}_{key}",
        }
        return f"{self._prefix}/{kind}/{node}/{key}/config", json.dumps({**own, **shared})


def _identifier(text: str) -> str:
    """Letters, digits, - and _, and different for different texts."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", text)
    return plain if plain == text else f"{plain[:40]}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"
