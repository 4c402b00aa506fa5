"""A published ceiling, as a developer on an enrolled machine meets it."""

RULE = '.{ .rules = .{\n.{ .action = "exec.path.id", .decision = .deny },\n}, %s }'


def test_explain_exec_and_denials_agree(fleet):
    device = fleet.device_under(RULE % '.deny_read = .{"README"}')
    machine = device.machine
    explained = machine.json("chock", "policy", "explain", "exec.path.id", "--json",
                             "--policy-rule", "exec.path.id=allow")
    assert [explained[key] for key in ("decision", "layer", "file", "line")] == [
        "deny", "org", "org.zon", 2]
    assert "org.zon:2" in device.exec("id", status=126).stderr
    shown = device.exec("sh", "-c", "id; cat README; git show HEAD:README").stdout
    assert shown.rstrip("\n\0") == "This file is hidden from the session."
    assert machine.json("chock", "denials", "--json")[0]["capped"]


def test_a_kernel_below_the_ceilings_landlock_runs_nothing(fleet):
    abi = fleet.admin.json("chock", "doctor", "--json")["landlock_abi"]
    fleet.publish(RULE % f".min_landlock_abi = {abi + 1}")
    result = fleet.device().exec("echo", "ran", status=125)
    assert result.stdout == "" and f"the policy needs {abi + 1}" in result.stderr
    assert ".min_landlock_abi (org.zon:3). Only the organisation" in result.stderr
