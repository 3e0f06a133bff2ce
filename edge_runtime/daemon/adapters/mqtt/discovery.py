"""The topics of one device, and the Home Assistant entities that use them."""

import hashlib
import json
import re
from collections.abc import Mapping
from importlib.metadata import version
from urllib.parse import quote


class Topics:
    def __init__(self, name: str, discovery_prefix: str) -> None:
        self._name, self._prefix, self.node = name, discovery_prefix, f"edge_runtime_{_identifier(name)}"
        # Encoded, a name can neither add a level nor be a wildcard.
        base = f"edge-runtime/{quote(name, safe='')}"
        self.state, self.availability, self.picture = f"{base}/state", f"{base}/availability", f"{base}/picture"
        self.teach, self.undo, self.command = f"{base}/teach", f"{base}/undo", f"{base}/command"
        self.result, self.drift = f"{base}/result", f"{base}/drift"
        self.birth = f"{discovery_prefix}/status"
        self.own_entities = f"{discovery_prefix}/+/{self.node}/+/config"

    def entities(self, classes: Mapping[str, str], *, pictures: bool) -> dict[str, str]:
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
        if pictures:
            entities["camera", "picture"] = {"name": "Picture", "topic": self.picture}
        shared = {
            "availability_topic": self.availability,
            "device": {"identifiers": [self.node], "name": self._name, "model": "edge-runtime"},
            "origin": {"name": "edge-runtime", "sw_version": version("edge-runtime")},
        }
        return {
            f"{self._prefix}/{kind}/{self.node}/{key}/config": json.dumps(
                own | shared | {"unique_id": f"{self.node}_{key}"}
            )
            for (kind, key), own in entities.items()
        }


def _identifier(text: str) -> str:
    """Letters, digits, - and _, and different for different texts."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", text)
    return plain if plain == text else f"{plain[:40]}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"
