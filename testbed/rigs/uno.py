"""The compiled sketch on a simulated Arduino Uno, in real time, with its UART on a pseudo-terminal."""

import ctypes
import os
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path

from testbed.rigs.debian import CLONE, call, install

SKETCH = CLONE / "firmware_bridge/firmware/edge_panel/edge_panel.ino"
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")


def build(folder):
    install("gcc", "gcc-avr", "avr-libc", "arduino-core-avr", "libsimavr-dev", "libelf-dev")
    core = ARDUINO / "cores/arduino"
    board = ["-mmcu=atmega328p", "-DF_CPU=16000000L", "-DARDUINO=10819", "-DDECIMAL_DIG=__DECIMAL_DIG__", "-Os"]
    board += ["-ffunction-sections", "-fdata-sections", "-I", core, "-I", ARDUINO / "variants/standard"]
    cxx = ["avr-g++", *board, "-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"]
    call("avr-gcc", *board, "-w", "-c", core / "wiring.c", core / "wiring_digital.c", core / "hooks.c", cwd=folder)
    sources = [core / f"{name}.cpp" for name in ("main", "HardwareSerial", "HardwareSerial0", "Print", "abi")]
    call(*cxx, "-w", "-c", *sources, cwd=folder)
    call(*cxx, "-Wall", "-Wextra", "-Werror", "-include", "Arduino.h", "-c", "-xc++", SKETCH, cwd=folder)
    call(*cxx, "-Wl,--gc-sections", *folder.glob("*.o"), "-o", folder / "sketch.elf")
    shim = Path(__file__).with_suffix(".c")
    call("gcc", "-O2", "-shared", "-fPIC", "-I/usr/include/simavr", shim, "-lsimavr", "-o", folder / "uno.so")


class Uno:
    """Times are the board's own milliseconds.

    `upstream` and `downstream` may change the bytes on their way to and from the host. `contacts` gives
    the pins that are grounded at a time, beside those of `ground`.
    """

    def __init__(self, folder):
        self._chip = ctypes.CDLL(str(folder / "uno.so"))
        assert self._chip.load(bytes(folder / "sketch.elf")) == 0
        self._wire, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._wire, False)
        self.port = os.ttyname(self._far)
        self.upstream = self.downstream = bytes
        self.contacts = lambda now: ()
        self.now, self.high, self.edges = 0, set(), []
        self._grounded, self._running, self._lock = set(), True, threading.Lock()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def ground(self, pin, milliseconds):
        self._grounded = self._grounded | {pin}
        self.wait(milliseconds)
        self._grounded = self._grounded - {pin}

    def wait(self, milliseconds):
        until = self.now + milliseconds
        while self.now < until:
            assert self._thread.is_alive()
            time.sleep((until - self.now) / 2000)

    def reset(self):
        with self._lock:
            self._chip.reset()

    def close(self):
        self._running = False
        self._thread.join()
        os.close(self._wire)
        os.close(self._far)

    def _run(self):
        start, waiting, out = time.monotonic(), b"", ctypes.create_string_buffer(256)
        while self._running:
            with suppress(BlockingIOError):
                waiting += self.downstream(os.read(self._wire, 256))
            with self._lock:
                waiting = waiting[self._chip.feed(waiting, min(len(waiting), 12)) :]  # 115200 baud
                count = self._chip.run(sum(1 << pin for pin in {*self._grounded, *self.contacts(self.now)}), out)
            assert count >= 0, "the firmware crashed"
            self.now += 1
            with suppress(BlockingIOError):
                os.write(self._wire, self.upstream(out[:count]))
            mask = self._chip.high_pins()
            high = {pin for pin in range(2, 14) if mask >> pin & 1}
            self.edges += [(self.now, pin, pin in high) for pin in high ^ self.high]
            self.high = high
            time.sleep(max(0, start + self.now / 1000 - time.monotonic()))
