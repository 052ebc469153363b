"""What the end-to-end tests stand on. docs/contributing.md describes the fixtures."""

import pytest

pytest.register_assert_rewrite("harness.cluster", "harness.fleet")
