"""What a person does on the page, through Playwright: by touch, with a mouse, or with the keyboard alone."""

import math
import shutil
import time

SIZES = {"phone": (360, 640), "landscape": (640, 360), "laptop": (1280, 720)}

# The page takes a second press in about the same place within half a second for part of a double tap.
_BETWEEN_PRESSES, _NEAR = 0.56, 100

_PLACE = """(node) => {
  node.scrollIntoViewIfNeeded();
  const { x, y, width, height } = node.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}"""

_MOST_TABS = 600

# What sticks out of the screen sideways, or out of its card, and any tab that is not wholly on the screen.
MISFITS = """() => {
  const sticksOut = (inner, outer) => inner.width > 0 && (inner.left < outer.left - 1 || inner.right > outer.right + 1);
  const screen = { left: 0, right: innerWidth }, box = (node) => node.getBoundingClientRect();
  const parts = [...document.querySelectorAll("button, a, input, select, p, h1, h2, b, img, dd")];
  const wide = parts.filter((node) => {
    const card = node.closest(".card, dialog");
    return !node.closest(".scroll, .strip, .name, .box, .line b") && sticksOut(box(node), card ? box(card) : screen);
  });
  const lost = [...document.querySelectorAll("nav a, #undo")].filter((node) => box(node).bottom > innerHeight + 1);
  return [...wide, ...lost].map((node) => node.outerHTML.slice(0, 100));
}"""


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


def launch(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic"])


class Person:
    """Someone with a browser of their own. `faults` collects the errors that the page itself raises."""

    def __init__(self, browser, size="phone", theme="light", hand="touch", **options):
        width, height = SIZES[size]
        self.hand, self.faults, self._pressed_at, self._place = hand, [], 0, None
        self.context = browser.new_context(
            viewport={"width": width, "height": height}, color_scheme=theme, has_touch=hand != "mouse", **options
        )
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.faults.append(error.stack or error.message))
        self.page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        self._screen = self.context.new_cdp_session(self.page)

    def __call__(self, selector, **filters):
        return self.page.locator(selector, **filters)

    def sign_in(self, url, token):
        headers = {"X-Requested-With": "page"}
        assert self.context.request.post(f"{url}/signin", data={"key": token}, headers=headers).ok

    def button(self, name, within=None):
        """The one in the dialog, if that is open."""
        scope = within or self("dialog[open], body:not(:has(dialog[open])) #app")
        return scope.get_by_role("button", name=name, exact=True)

    def press(self, target, within=None):
        """Press a control, or the button with this name."""
        target = self.button(target, within) if isinstance(target, str) else target
        if self.hand == "keyboard":
            self.pause()
            self._tab_to(target)
            self.page.keyboard.press("Space" if target.get_attribute("type") == "checkbox" else "Enter")
        else:
            before, self._place = self._place, target.evaluate(_PLACE)
            if not before or math.dist(before, self._place) < _NEAR:
                self.pause()
            target.tap() if self.hand == "touch" else target.click()
        self._pressed_at = time.monotonic()

    def pause(self):
        """Wait as long as lies between two presses that are both meant."""
        time.sleep(max(self._pressed_at + _BETWEEN_PRESSES - time.monotonic(), 0))

    def go(self, view):
        self.press(self("nav").get_by_role("link", name=view))

    def type(self, field, text):
        """Type into a field, and press Enter."""
        self._tab_to(field) if self.hand == "keyboard" else field.focus()
        self.page.keyboard.type(f"{text}\n")

    def add_class(self, name):
        self.type(self("#new-class input"), name)
        return self.class_button(name)

    def class_button(self, name):
        return self.button(f"Teach {name}")

    def point(self, target, across=0.5, down=0.5):
        """A place on an element, once that is in view, steady and enabled."""
        self.pause()
        target.and_(self(":not([aria-disabled])")).scroll_into_view_if_needed()
        box = target.bounding_box()
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}

    def fingers(self, kind, *points, at=None):
        """Send one touch event, such as "Start", with every finger that is down. `at` is its time."""
        points = [point | {"id": number} for number, point in enumerate(points)]
        when = {"timestamp": at} if at else {}
        self._screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points, **when})
        self._pressed_at, self._place = time.monotonic(), None

    def double_tap(self, target, between=lambda: None):
        """Two taps on one place. They are stamped 0.3 s apart, however long `between` waits for the page to move."""
        point, start = self.point(target), time.time()
        for at, then in ((start, between), (start + 0.3, lambda: None)):
            self.fingers("Start", point, at=at)
            self.fingers("End", at=at + 0.04)
            then()

    def drag(self, target, start, end):
        first, last = self.point(target, *start), self.point(target, *end)
        self.fingers("Start", first)
        for share in (0.5, 1):
            self.fingers("Move", {axis: first[axis] + share * (last[axis] - first[axis]) for axis in first})
        self.fingers("End")

    def enlarge_text(self, factor):
        self.page.evaluate("size => document.documentElement.style.setProperty('font-size', size)", f"{factor:.0%}")

    def misfits(self):
        return self.page.evaluate(MISFITS)

    def _tab_to(self, target):
        target.and_(self(":not([aria-disabled])")).wait_for()
        for _ in range(_MOST_TABS):
            if target.evaluate("node => node === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"the Tab key never reaches {target}")
