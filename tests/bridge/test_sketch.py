"""The sketch on this machine, with a stand-in for the cores that differ from the Uno's."""

import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="it needs g++")

SKETCH = (Path(__file__).parents[2] / "firmware_bridge/firmware/edge_panel/edge_panel.ino").read_text()

# As on the Uno R4, a pin that becomes an output starts low, whatever was written before. It prints each call.
CORE = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { LOW, HIGH, OUTPUT, INPUT_PULLUP };
uint32_t ticks;
uint32_t millis() { return ticks; }
void delayMicroseconds(int) { puts("wait"); }
int digitalRead(int) { return HIGH; }
void digitalWrite(int pin, int level) { if (!ticks) printf("pin %d level %d\n", pin, level); }
void pinMode(int pin, int mode) { printf(mode == OUTPUT ? "pin %d starts low\n" : "pin %d input\n", pin); }
struct {
  void begin(long) { puts("wait"); }
  int available() { return 0; }
  int read() { return -1; }
  int availableForWrite() { return ROOM; }
  void write(const uint8_t *bytes, int count) { fwrite(bytes, 1, count, stdout); }
} Serial;
void setup(), loop();
int main() { for (setup(); ++ticks < 450;) loop(); }
"""


def trace(folder, *defines, room="63", sketch=SKETCH):
    command = ["g++", "-xc++", "-", f"-DROOM=({room})", *(f"-D{each}" for each in defines), "-o", folder / "sketch"]
    subprocess.run(command, input=CORE + sketch, text=True, check=True, capture_output=True)
    return subprocess.check_output(folder / "sketch", text=True).splitlines()


@pytest.mark.parametrize(("room", "lines"), [("63", 4), ("0", 4), ("ticks < 150 ? 63 : 0", 1)])
def test_it_sends_unless_the_core_is_known_to_be_full(tmp_path, room, lines):
    assert trace(tmp_path, room=room).count("$HELLO 0*2C5A") == lines


def test_an_active_low_relay_is_switched_off_at_once(tmp_path):
    calls = trace(tmp_path, sketch=SKETCH.replace("{11, HIGH", "{11, LOW"))
    at = calls.index("pin 11 starts low")
    assert calls[at - 1] == calls[at + 1] == "pin 11 level 1"


def test_an_esp32_keeps_its_flash_and_boot_pins(tmp_path):
    pins = {int(each.split()[1]) for each in trace(tmp_path, "ESP32", "CONFIG_IDF_TARGET_ESP32") if "pin" in each}
    assert len(pins) == 11
    assert pins.isdisjoint({0, 1, 2, 3, 5, *range(6, 13), 15, 16, 17})


@pytest.mark.parametrize("defines", [["ESP8266"], ["ESP32", "CONFIG_IDF_TARGET_ESP32C3"]])
def test_a_chip_with_flash_on_the_default_pins_is_told_to_choose(tmp_path, defines):
    with pytest.raises(subprocess.CalledProcessError) as caught:
        trace(tmp_path, *defines)
    assert "Choose free ones" in caught.value.stderr
