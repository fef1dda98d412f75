from tests.service.monitoring.test_quality import stream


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


def test_it_shows_the_quality_and_what_that_rests_on(oplt, service, model):
    path = f"/v1/models/{model}"
    assert f"{model}: Its quality is not known yet" in oplt(f"status --url {service.url}").out
    examples = [one.to_dict() for one in stream(200)]
    service.http.post(f"{path}/feedback?wait=true", json=examples).raise_for_status()
    quality = service.http.get(f"{path}/quality").json()
    shown = oplt(f"status --url {service.url}").out
    assert f"{quality['p@1']:.0%} ({quality['intervals']['p@1'][0]:.0%} to" in shown
    assert f"{model}: Quality is estimated from its scores" in shown
