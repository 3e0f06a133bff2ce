"""MQTT: decisions and commands, discovery for Home Assistant, and fleets."""

from edge_runtime.daemon.adapters.mqtt.bridge import MqttBridge
from edge_runtime.daemon.adapters.mqtt.fleet import FleetClient

__all__ = ["FleetClient", "MqttBridge"]
