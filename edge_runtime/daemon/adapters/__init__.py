"""The ways into the daemon: the command socket, HTTP, MQTT, and panels of buttons."""
