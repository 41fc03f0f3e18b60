"""Outputs that must be refused before any work is done."""

import pytest

from truthgap import InputError
from truthgap.io.output import keep_inputs


@pytest.mark.parametrize(
    ("output", "cause"), [("link", "an input"), ("log/a/b.png", "not a folder")]
)
def test_an_output_is_refused(tmp_path, output, cause):
    (log := tmp_path / "log").touch()
    (tmp_path / "link").symlink_to(log)
    with pytest.raises(InputError, match=cause):
        keep_inputs([tmp_path / output], [log])
