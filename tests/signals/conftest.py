import pytest

from tests.signals.rig import Rig, write_dbc


@pytest.fixture(scope="session")
def toyota(shared):
    return shared / "can/dbc/toyota_new_mc_pt_generated.dbc"


@pytest.fixture(scope="session")
def vw(shared):
    return shared / "can/dbc/vw_mqb.dbc"


@pytest.fixture
def rig(tmp_path):
    """A rig from the text of a DBC's messages and a config."""
    return lambda text, config, **options: Rig(write_dbc(tmp_path, text), config, **options)
