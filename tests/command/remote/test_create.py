from tests.service.inprocess import serving


def test_errors_lead_from_no_key_and_no_model_to_a_first_send(oplt, tmp_path):
    key = "k" * 32
    with serving(tmp_path, api_keys=f"admin:{key}") as service:
        there = f"--url {service.url} --model books"
        assert "--key or OPLT_KEY" in oplt(f"send kitchen.txt {there}", code=1).err
        there += f" --key {key}"
        assert "`oplt create --model" in oplt(f"send kitchen.txt {there}", code=1).err
        oplt(f"create --arity 4 {there}")
        assert "20 learned" in oplt(f"send kitchen.txt {there}").out
        oplt(f"create --arity 4 {there}")
        assert "HTTP 409" in oplt(f"create --arity 5 {there}", code=1).err
