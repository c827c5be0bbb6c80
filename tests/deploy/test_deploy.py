"""Grafana and Docker are not run: their files are checked against the daemon, Prometheus and one another."""

import json
import math
import re
import subprocess
import sys
import time
import tomllib
import urllib.parse
import urllib.request
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from rigstate.monitor.settings import load_settings
from rigstate.replay.simulator import SHOWCASE_FAULTS, simulate
from tests.support.daemon_clients import reserve_endpoint, run_command, wait_until, write_logs
from tests.support.daemon_process import DaemonProcess

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DASHBOARDS = [json.loads(path.read_text()) for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))]


@pytest.fixture
def run_tool(find_program):
    """Runs a program, which must succeed, and returns its output."""

    def run_checked(name, *arguments, **options):
        result = subprocess.run([find_program(name), *arguments], capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run_checked


def read_yaml(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def query_prometheus(address, expression):
    """The finite values that an expression has now; none if Prometheus is not up yet."""
    url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            values = [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]
    except OSError:
        return []
    return list(filter(math.isfinite, values))


@pytest.mark.slow
def test_every_dashboard_query_has_data_from_a_scraped_daemon(tmp_path, find_program, run_tool):
    address, settings = reserve_endpoint().removeprefix("tcp://"), read_yaml("prometheus/prometheus.yml")
    tour = replace(simulate(0, 4, showcase=True, faults=SHOWCASE_FAULTS).log, rig="A")
    log = write_logs(tmp_path, *(replace(tour, time=tour.time + 4 * 3600 * again) for again in range(3)))
    with DaemonProcess(tmp_path) as daemon:
        settings["global"]["scrape_interval"] = "200ms"
        settings["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in settings["rule_files"]]
        settings["scrape_configs"][0]["static_configs"] = [{"targets": [daemon.http.removeprefix("http://")]}]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
        command = [find_program("prometheus"), "--config.file=prometheus.yml", f"--web.listen-address={address}"]
        with subprocess.Popen([*command, "--storage.tsdb.path=tsdb"], cwd=tmp_path) as prometheus:
            try:
                wait_until(lambda: query_prometheus(address, "up == 1"))
                assert run_command("feed", log, "--connect", daemon.frames, "--speed", 12_000).returncode == 0
                time.sleep(0.5)
                for panel in (panel for dashboard in DASHBOARDS for panel in dashboard["panels"]):
                    for target in panel["targets"]:
                        expression = re.sub(r"\$__(range|rate_interval)", "1m", target["expr"]).replace("$rig", "A")
                        if "rigstate_warning_active" in expression:  # none is active at the end of the log
                            expression = expression.removesuffix(" > 0")
                        assert query_prometheus(address, expression), f"{panel['title']}: {expression}"
                for name in set(re.findall(r"rigstate_\w+", (DEPLOY / "prometheus/alerts.yml").read_text())):
                    assert query_prometheus(address, name), name
            finally:
                prometheus.kill()
        metrics = daemon.get("/metrics").decode()
    run_tool("promtool", "check", "metrics", input=metrics)
    manual = (ROOT / "docs/metrics.md").read_text()
    assert [name for name in re.findall(r"# TYPE rigstate_(\w+)", metrics) if f"`{name}" not in manual] == []


def test_promtool_passes_the_settings_and_the_tests_of_every_alert(run_tool):
    run_tool("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run_tool("promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml")
    alerts = {rule["alert"] for group in read_yaml("prometheus/alerts.yml")["groups"] for rule in group["rules"]}
    cases = (case for test in read_yaml("prometheus/alerts_test.yml")["tests"] for case in test["alert_rule_test"])
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == alerts


@pytest.mark.parametrize("name", ["rigstate.service", "rigstate-feed@.service"])
def test_systemd_passes_the_unit_and_finds_it_hardened(tmp_path, name, run_tool):
    unit = tmp_path / name
    unit.write_text((DEPLOY / "systemd" / name).read_text().replace("/opt/rigstate", sys.prefix))
    assert name not in run_tool("systemd-analyze", "verify", unit)
    run_tool("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


def test_the_image_compose_prometheus_and_grafana_agree():
    settings, services = load_settings(DEPLOY / "rigstate.toml", {}), read_yaml("compose.yaml")["services"]
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    frames, publish, metrics = (
        address.rpartition(":")[2] for address in (settings.listen, settings.publish, settings.metrics)
    )
    assert settings.keys and f"EXPOSE {frames} {publish} {metrics}" in dockerfile
    assert services["rigstate"]["ports"] == [f"{frames}:{frames}", f"{publish}:{publish}"]
    assert f"data:{settings.data}" in services["rigstate"]["volumes"]
    assert read_yaml("prometheus/prometheus.yml")["scrape_configs"][0]["static_configs"][0]["targets"] == [
        f"rigstate:{metrics}"
    ]

    mounts = dict(volume.split(":")[:2] for service in services.values() for volume in service["volumes"])
    assert all((DEPLOY / source).exists() for source in mounts if source.startswith("./") and source != "./keys")
    provider = read_yaml("grafana/provisioning/dashboards/rigstate.yml")["providers"][0]
    assert provider["options"]["path"] == mounts["./grafana/dashboards"]
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"].values()
    assert {f"!{name}" for name in (*packages, "LICENSE", "README.md")} <= set(
        (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    )


@pytest.mark.parametrize("dashboard", DASHBOARDS, ids=lambda dashboard: dashboard["uid"])
def test_a_dashboard_has_a_timeline_declares_its_variables_and_no_panels_overlap(dashboard):
    panels = dashboard["panels"]
    assert "state-timeline" in {panel["type"] for panel in panels}
    declared = {variable["name"] for variable in dashboard["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]\w*)", json.dumps(panels))) == declared
    positions = [panel["gridPos"] for panel in panels]
    cells = [(at["x"] + x, at["y"] + y) for at in positions for x in range(at["w"]) for y in range(at["h"])]
    assert len(cells) == len(set(cells)) and max(cells)[0] < 24
