from contextlib import ExitStack, closing

import pytest

from hilbench.links.links import Links
from tests.links.far_ends import KINDS, Loop


@pytest.fixture
def connect(tmp_path):
    """connect(kind) opens a link, and returns the loop's end and the ECU's."""
    with ExitStack() as stack:

        def connect(kind):
            far = stack.enter_context(closing(KINDS[kind](tmp_path)))
            loop = Loop(stack.enter_context(Links({"can": far.config})))
            far.start()
            return loop, far

        yield connect
