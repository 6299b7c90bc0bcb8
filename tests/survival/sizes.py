"""These tests are quick by default. KEEL_TEST_LONG=1 runs them at full size."""

import os

SEED = int(os.environ.get("KEEL_TEST_SEED", "1"))


def size(quick, long):
    return long if os.environ.get("KEEL_TEST_LONG") else quick
