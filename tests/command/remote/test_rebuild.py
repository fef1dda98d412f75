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


def test_an_undo_says_first_what_it_leaves_out_and_an_erasure_what_it_found(oplt, service, model):
    there = f"--url {service.url} --model {model}"
    oplt(f"send kitchen.txt --source bot {there}")
    assert "'bott' matches no" in oplt(f"rebuild --without-source bott {there}", code=1).err
    assert "leaves out 20 examples" in oplt(f"rebuild --without-source bot --dry-run {there}").out
    assert "Nothing has been erased" in oplt(f"erase --status {there}").out
    assert "leaves out 20 examples" in oplt(f"rebuild --without-source bot {there}").err
    assert f"Erased 20 examples from {model}." in oplt(f"erase --source bot {there}").out
