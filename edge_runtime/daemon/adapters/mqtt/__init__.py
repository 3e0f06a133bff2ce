"""MQTT: decisions and commands, jobs, discovery for Home Assistant, and fleets."""

from edge_runtime.daemon.adapters.mqtt.adapters import MqttAdapters
from edge_runtime.daemon.adapters.mqtt.fleet import FleetClient

__all__ = ["FleetClient", "MqttAdapters"]
