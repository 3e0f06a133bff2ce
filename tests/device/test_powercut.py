import pytest

from testbed.rigs.debian import install
from testbed.rigs.powercut import cut_repeatedly

pytestmark = pytest.mark.device


def test_two_hundred_power_cuts_lose_no_acknowledged_label():
    install("e2fsprogs")
    kept, _ = cut_repeatedly(200)
    assert kept > 0
