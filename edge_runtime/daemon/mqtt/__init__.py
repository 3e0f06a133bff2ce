"""MQTT, and discovery for Home Assistant."""

from edge_runtime.daemon.mqtt.bridge import MqttBridge

__all__ = ["MqttBridge"]
