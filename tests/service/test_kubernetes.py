"""The manifests fit Kubernetes' schema, each other and the service's settings."""

import kubernetes_validate
import pytest
import yaml

from oplt_service.config import Config
from tests.service.processes import ROOT

DOCKER = ROOT / "docker"
FILES = yaml.safe_load((DOCKER / "kustomization.yaml").read_text())["resources"]
OBJECTS = [one for file in FILES for one in yaml.safe_load_all((DOCKER / file).read_text())]
PODS = [one["spec"]["template"] for one in OBJECTS if one["kind"] == "Deployment"]


@pytest.mark.parametrize("one", OBJECTS, ids=lambda one: one["kind"])
def test_an_object_fits_the_schema_and_selects_a_pod(one):
    kubernetes_validate.validate(one, "1.33", strict=True)
    selector = one["spec"]["selector"]
    assert selector.get("matchLabels", selector) in [pod["metadata"]["labels"] for pod in PODS]


def test_the_variables_are_valid_settings():
    variables = PODS[0]["spec"]["containers"][0]["env"]
    settings = {one["name"].removeprefix("OPLT_").lower(): one["value"] for one in variables}
    assert Config.load(**settings).model_fields_set >= settings.keys()
