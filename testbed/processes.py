"""Runs the product as users do, in processes of its own."""

import json
import os
import queue
import select
import subprocess
import sys
import threading
import time
import tty

COMMAND = [sys.executable, "-m", "edge_runtime"]
PATIENCE = 60


def eventually(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def ask(*arguments):
    """The JSON lines of a command that must succeed."""
    done = subprocess.run([*COMMAND, *map(str, arguments), "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


class Running:
    """`edge-runtime run --json`"""

    def __init__(self, *arguments, **options):
        command = [*COMMAND, "run", "--json", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
        self.events, self.log, self._unread = [], [], queue.SimpleQueue()
        self._readers = [
            threading.Thread(target=self._read_events),
            threading.Thread(target=self.log.extend, args=[self.process.stderr]),
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def expect(self, name, patience=PATIENCE, **fields):
        """The next such event. Those before it are passed over."""
        deadline = time.monotonic() + patience
        while True:
            try:
                event = self._unread.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                event = None
            assert event, f"no {name} {fields} after {self.events[-5:]}: {''.join(self.log)}"
            if event["event"] == name and fields.items() <= event.items():
                return event

    def stop(self):
        self.process.terminate()
        return self.finish()

    def kill(self):
        self.process.kill()
        self.finish()

    def finish(self):
        status = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join()
        self.process.stdout.close()
        self.process.stderr.close()
        return status

    def _read_events(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            self._unread.put(self.events[-1])
        self._unread.put(None)


class Monitor:
    """A person at a serial monitor. `link` names the port, as udev would, for as long as it is plugged in."""

    def __init__(self, link):
        self.link = link
        self.plug()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        self.wire, self._far = os.openpty()
        tty.setraw(self._far)
        self.link.symlink_to(os.ttyname(self._far))

    def unplug(self):
        self.link.unlink()
        os.close(self.wire)
        os.close(self._far)

    def send(self, data):
        os.write(self.wire, data)

    def answer(self):
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.wire], [], [], PATIENCE)[0], "no answer"
            line += os.read(self.wire, 1)
        return line.decode("ascii").strip()

    def press(self, button):
        self.send(b"PRESS %d\n" % button)
        return self.answer()


def replace_picture(path, image):
    """Change what a still camera sees."""
    image.save(draft := path.with_name(f"draft{path.suffix}"))
    draft.replace(path)
