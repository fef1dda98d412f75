def test_the_model_is_the_one_that_the_environment_names(oplt, service, model, monkeypatch):
    monkeypatch.setenv("OPLT_URL", service.url)
    monkeypatch.setenv("OPLT_MODEL", model)
    oplt("send kitchen.txt")
    flags = "--tree parabel --tree-option cluster_size=2 --arity 4"
    assert f"{model} was rebuilt from 20 examples" in oplt(f"rebuild {flags}").out
    [described] = [one for one in oplt("status --json").json["models"] if one["name"] == model]
    assert described["settings"]["arity"] == 4
    oplt("export m.oplt")
    assert oplt("inspect m.oplt --json").json["depth"] == 2
    for command in ("recover", "skip 1-0", "rebuild --cancel"):
        assert "HTTP 409" in oplt(command, code=1).err


def test_a_rebuild_that_fails_exits_with_1_and_shows_in_status(oplt, service, model):
    there = f"--url {service.url} --model {model}"
    oplt(f"send kitchen.txt {there}")
    failed = oplt(f"rebuild --tree flat --tree-option limit=2 {there}", code=1)
    assert "was not rebuilt" in failed.out
    assert f"{model}: its last rebuild failed" in oplt(f"status --url {service.url}").out
