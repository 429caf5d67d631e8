"""Crashes, full disks, races and damage. SEEDFSM_LONG_TESTS=1 runs the long forms."""

import pytest

pytest.register_assert_rewrite("tests.coding.faults.bench", "tests.coding.faults.scenes")
