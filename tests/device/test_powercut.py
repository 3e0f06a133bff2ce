import sys

import pytest

from testbed.rigs.debian import CLONE, call, install

pytestmark = pytest.mark.device


def test_two_hundred_power_cuts_lose_no_acknowledged_label():
    install("e2fsprogs")
    call(sys.executable, "-m", "tools.powercut", "--cuts", 200, cwd=CLONE)
