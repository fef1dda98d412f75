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
