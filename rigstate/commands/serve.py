"""`rigstate serve`: the daemon."""

import gc
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from rigstate.commands.options import SECURITY, InsecureOption, KeysOption, Method, ModelOption
from rigstate.monitor.settings import FRAMES_ENDPOINT, METRICS_ADDRESS, PUBLISH_ENDPOINT, Settings, load_settings

_DEFAULT = Settings()


def _make_option(panel: str, metavar: str, description: str, default: object = None) -> Any:
    """The flag itself has no default, so that it overrides the settings file only when it is given."""
    return Option(metavar=metavar, help=description, show_default=bool(default) and str(default), rich_help_panel=panel)


def _make_socket_option(metavar: str, description: str, default: object = None) -> Any:
    return _make_option("Sockets", metavar, description, default)


def _make_storage_option(metavar: str, description: str, default: object = None) -> Any:
    return _make_option("Archive and checkpoints", metavar, description, default)


def _make_limit_option(metavar: str, description: str, default: object) -> Any:
    return _make_option("Limits", metavar, description, default)


def serve(
    config: Annotated[Path | None, Option(metavar="F.toml", help="Settings, under the flags' names.")] = None,
    model: ModelOption = None,
    method: Annotated[Method | None, Option(help="How the filter limits its number of hypotheses.")] = None,
    particles: Annotated[int | None, Option(help="How many particles, with --method particle.")] = None,
    warn: Annotated[
        list[str] | None, Option(metavar="[KIND=]X|off", help="Sensitivity of warnings; 1 is normal. May be repeated.")
    ] = None,
    subscribe: Annotated[
        list[str] | None, _make_socket_option("EP", "Connect to a publisher of frames. May be repeated.")
    ] = None,
    listen: Annotated[str | None, _make_socket_option("EP", "Bind, for feeds that connect.", FRAMES_ENDPOINT)] = None,
    publish: Annotated[str | None, _make_socket_option("EP", "Bind, for subscribers.", PUBLISH_ENDPOINT)] = None,
    metrics: Annotated[
        str | None, _make_socket_option("HOST:PORT", "Metrics and health, over HTTP.", METRICS_ADDRESS)
    ] = None,
    console: Annotated[bool | None, _make_socket_option("", "Serve the web console there too.", "on loopback")] = None,
    console_host: Annotated[
        list[str] | None, _make_socket_option("NAME", "A host name that the console is reached by. May be repeated.")
    ] = None,
    keys: KeysOption = None,
    owner: Annotated[
        list[str] | None, _make_option(SECURITY, "RIG=CLIENT", "Who may send a rig; either may be *. May be repeated.")
    ] = None,
    insecure: InsecureOption = None,
    data: Annotated[Path | None, _make_storage_option("DIR", "Where they are kept.", _DEFAULT.data)] = None,
    archive: Annotated[
        bool | None, _make_storage_option("", "Keep frames and predictions as Parquet.", "archive")
    ] = None,
    keep_days: Annotated[
        float | None, _make_storage_option("DAYS", "Delete archive files that are older.", "never")
    ] = None,
    checkpoint_every: Annotated[
        float | None, _make_storage_option("SECONDS", "How often both are written.", _DEFAULT.checkpoint_every)
    ] = None,
    stale_after: Annotated[
        float | None,
        _make_limit_option("SECONDS", "A rig that is silent for so long is unknown.", _DEFAULT.stale_after),
    ] = None,
    relink_after: Annotated[
        float | None,
        _make_limit_option(
            "SECONDS", "A --subscribe link that is silent for so long is rebuilt.", _DEFAULT.relink_after
        ),
    ] = None,
    max_rigs: Annotated[
        int | None, _make_limit_option("N", "Frames of further rigs are rejected.", _DEFAULT.max_rigs)
    ] = None,
) -> None:
    """Classify live frames, and publish the predictions. SIGHUP loads the model again; SIGTERM stops."""
    flags = {name: value for name, value in locals().items() if name in Settings.__struct_fields__}
    flags |= {
        "subscribe": subscribe or None,
        "warn": warn or None,
        "owner": owner or None,
        "console_host": console_host or None,
        "method": method and method.value,
    }
    early_sighups: list[int] = []
    signal.signal(signal.SIGHUP, lambda number, _: early_sighups.append(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})  # the entry point blocks it during the imports
    settings = load_settings(config, flags)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    from rigstate.api.model_files import load_model
    from rigstate.filters.classifier import Classifier
    from rigstate.filters.drilling.warnings import parse_warning_settings
    from rigstate.filters.pipeline import Pipeline
    from rigstate.monitor.daemon import Daemon
    from rigstate.monitor.logging_config import log_to_stderr
    from rigstate.workflows.console_report import render_console_report

    def load_pipeline() -> Pipeline:
        current = load_settings(config, flags)
        return Pipeline(
            Classifier(load_model(current.model), current.method, current.particles),
            parse_warning_settings(current.warn),
        )

    log_to_stderr()
    _raise_open_file_limit()
    daemon = Daemon(settings, load_pipeline, render_console_report)
    signal.signal(signal.SIGHUP, lambda *_: daemon.reload())
    if early_sighups:
        daemon.reload()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: daemon.stop())
    with daemon:
        gc.freeze()  # a full collection over the compiler's objects would delay frames for tens of milliseconds
        daemon.run()
    if not daemon.has_saved_everything:
        raise Exit(1)


def _raise_open_file_limit() -> None:
    """Each feed is an open file, and the default soft limit is 1,024."""
    import resource

    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard_limit != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
