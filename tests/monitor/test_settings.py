from pathlib import Path

import pytest
import typer

from rigstate.cli import build_app
from rigstate.core.errors import RigstateError
from rigstate.monitor.settings import Settings, load_settings


def load_from_text(tmp_path, text, **flags):
    (tmp_path / "rigstate.toml").write_text(text)
    return load_settings(tmp_path / "rigstate.toml", flags)


def test_every_setting_has_flag_of_same_name():
    flags = {option.opts[0] for option in typer.main.get_command(build_app(("serve",))).commands["serve"].params}
    assert flags == {"--config", *(f"--{name.replace('_', '-')}" for name in Settings.__struct_fields__)}


def test_flag_overrides_file_and_paths_are_relative_to_file(tmp_path):
    text = '\ufeffsubscribe = "tcp://a:1"\nmodel = "m.json"\ndata = "d"\nmax_rigs = 5\nkeep-days = 7\nstale-after = 9'
    assert load_from_text(tmp_path, text, data=Path("mine"), stale_after=30.0, model=None) == Settings(
        subscribe=("tcp://a:1",), model=tmp_path / "m.json", data=Path("mine"), max_rigs=5, keep_days=7, stale_after=30
    )


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("keep-day = 7", "did you mean keep-days"),
        ("keep-days = 0", "keep-days"),
        ("keep-days = nan", "keep-days"),
        ("method = 'guess'", "method"),
        ("data = 5", "data"),
        ("listen = tcp://x", "not valid TOML"),
    ],
)
def test_error_names_file_and_setting(tmp_path, text, expected_message):
    with pytest.raises(RigstateError, match=f"rigstate.toml: .*{expected_message}"):
        load_from_text(tmp_path, text)
