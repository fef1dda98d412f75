from oplt import Recipe
from oplt_service.client import Client


def recipe_shown(oplt, service, model):
    header, *rows = (line.split() for line in oplt(f"status --url {service.url}").out.splitlines())
    assert header[-1] == "recipe"
    return next(row[-1] for row in rows if row[0] == model)


def test_it_shows_each_models_recipe(oplt, service, model):
    assert recipe_shown(oplt, service, model) == str(Recipe().version)


def test_a_0_1_0_service_has_no_recipe_to_show(oplt, service, model, monkeypatch):
    with Client(service.url) as client:
        listing = client.list_models()
    for described in listing["models"]:
        described.pop("recipe", None)
    monkeypatch.setattr(Client, "list_models", lambda client: listing)
    assert recipe_shown(oplt, service, model) == "-"


def test_it_shows_a_model_at_its_ceiling(oplt, service, model):
    def shown():
        gauge = f'oplt_at_ceiling{{model="{model}"}} 1' in service.http.get("/metrics").text
        return gauge, f"{model} is at its max_memory" in oplt(f"status --url {service.url}").out

    path = f"/v1/models/{model}"
    service.http.patch(path, json={"max_memory": "1MB"}).raise_for_status()
    assert shown() == (False, False)
    examples = [{"text": f"w{n} x{n} y{n} z{n}", "labels": [f"l{n % 50}"]} for n in range(3000)]
    service.http.post(f"{path}/feedback?wait=true", json=examples).raise_for_status()
    assert shown() == (True, True)
