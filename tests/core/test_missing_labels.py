import pytest

from rigstate.core.labels import is_missing_label


@pytest.mark.parametrize("text", ["", "  ", "NaN", "#N/A", "<NA>", "None", "--", "unknown", " Unknown "])
def test_blanks_and_missing_value_markers_are_missing_labels(text):
    assert is_missing_label(text)


@pytest.mark.parametrize("text", ["drilling", "0", "-1", "none", "Na", "unknown fault"])
def test_other_text_is_a_class_name(text):
    assert not is_missing_label(text)
