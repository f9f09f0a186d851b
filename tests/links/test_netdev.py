import pytest

from hilbench.links import netdev
from hilbench.links.config import LinkConfig


@pytest.mark.parametrize(
    "shown", [{"bittiming": {"bitrate": 250000}}, {"bittiming_bitrate": 250000}]
)
def test_a_wrong_bit_rate_is_found_in_both_forms_that_ip_prints(monkeypatch, shown):
    monkeypatch.setattr(netdev, "_is_can", lambda name: True)
    monkeypatch.setattr(netdev, "_ask", lambda *question: 1)
    monkeypatch.setattr(netdev, "_details", lambda name: {"info_kind": "can", "info_data": shown})
    assert "bit rate of 250000" in netdev.fault(netdev.inspect("can0"), LinkConfig())
