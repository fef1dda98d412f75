"""Uses an install in the hardest place: read-only, by a user who is not root and has no home."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib

from tests.service.processes import ROOT, Service

_NOBODY = 65534
_USER = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
_CONSOLE = ROOT / "service/oplt_service/console"


def find_python(wanted):
    """Root's own Python may lie where no other user can run it. Then the system's will do."""
    candidates = [wanted] if wanted else [sys.executable, shutil.which("python3", path=os.defpath)]
    for candidate in filter(None, candidates):
        path = os.path.realpath(shutil.which(candidate) or candidate)
        probe = [path, "-c", "import sys; sys.exit(sys.version_info < (3, 11))"]
        try:
            subprocess.run(probe, check=True, cwd="/", env={}, **_USER)
        except (OSError, subprocess.CalledProcessError):
            continue
        return path
    sys.exit("Name with --python a Python 3.11 or newer that an ordinary user can run.")


class Installed(Service):
    def __init__(self, venv, folder):
        super().__init__(folder)
        self._oplt, self._home = venv / "bin/oplt", venv / "no-home"
        if _USER:
            os.chown(folder, _NOBODY, _NOBODY)

    def launch(self):
        with self._output.open("ab") as output:
            self.process = subprocess.Popen(
                [self._oplt, "serve", "--demo"], stdout=output, stderr=output, **self._place()
            )
        return self

    def oplt(self, *arguments):
        command = [self._oplt, *arguments]
        return subprocess.check_output(command, text=True, timeout=240, **self._place())

    def _place(self):
        variables = {"HOME": str(self._home), "OPLT_PORT": str(self.port), "OPLT_URL": self.url}
        return {"cwd": self.directory, "env": variables, "stdin": subprocess.DEVNULL, **_USER}


def try_out(venv, folder):
    subprocess.run(["chmod", "-R", "a-w", venv], check=True)
    with Installed(venv, folder / "work") as service:
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert service.oplt("--version").split() == ["oplt", project["version"]]
        _learns_and_predicts(service)
        _shows_its_pages(service.http)
        service.oplt("export", "model.oplt")
        assert (service.directory / "model.oplt").stat().st_size
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(60) == 0, service.output
        lines = [json.loads(line) for line in service.output.splitlines()]
        assert not [line for line in lines if line["level"] == "error"], service.output


def _learns_and_predicts(service):
    def best(text):
        reply = service.http.post("/v1/models/default/predict", json={"text": text})
        return reply.raise_for_status().json()["labels"][0]["label"]

    assert best("I forgot my password") == "password"
    example = {"text": "Sourdough at altitude", "labels": ["high altitude"]}
    service.http.post("/v1/models/default/feedback?wait=true", json=example).raise_for_status()
    assert best("Sourdough at altitude") == "high altitude"
    shutil.copy(ROOT / "examples/train.txt", service.directory)
    service.oplt("send", "train.txt")
    assert best("Why do my cookies spread so flat?") == "cookies"
    reply = service.http.post("/annif/v1/projects/default/suggest", data={"text": "cookies"})
    assert reply.raise_for_status().json()["results"][0]["uri"] == "cookies"


def _shows_its_pages(http):
    assert "<title>oplt</title>" in http.get("/").text
    for file in _CONSOLE.iterdir():
        if file.suffix in (".js", ".css", ".svg"):
            assert http.get(f"/console/{file.name}").raise_for_status().content, file.name
    page = http.get("/docs").raise_for_status()
    scripts = [page.url.join(source) for source in re.findall(r'src="([^"]+)"', page.text)]
    assert scripts
    for script in scripts:
        assert script.netloc == page.url.netloc, f"/docs needs {script}"
        http.get(script).raise_for_status()
    assert http.get("/openapi.json").raise_for_status().json()["paths"]
