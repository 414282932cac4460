import pytest
from hypothesis import given
from hypothesis import strategies as st

from covid_bundle.output import atomic, escape_cell, unescape_cell


@given(st.text("'=+-@1a ", max_size=5))
def test_an_escaped_cell_is_no_formula_and_reads_back(text):
    assert not escape_cell(text).startswith(("=", "+", "@"))
    assert unescape_cell(escape_cell(text)) == text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail_midway():
        with atomic(tmp_path / "a") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
