import subprocess
import sys

import pytest

from allotment.server.settings.backend import local_trust_problem, local_trust_warning, make_backend
from policy.model.errors import Invalid


@pytest.mark.parametrize(
    ("host", "variables", "problem"),
    [
        ("127.0.0.1", {}, None),
        ("::1", {}, None),
        ("localhost", {}, None),
        ("0.0.0.0", {}, "will not listen on 0.0.0.0"),
        ("gpu.example", {"ALLOT_LOCAL_USER": ""}, "will not listen on gpu.example"),
        ("0.0.0.0", {"ALLOT_LOCAL_TRUST_USERS": "true"}, None),
        ("0.0.0.0", {"ALLOT_LOCAL_USER": "root"}, "can read the server's files"),
        ("127.0.0.1", {"ALLOT_LOCAL_USER": "no-such-account"}, "has no account 'no-such-account'"),
    ],
)
def test_jobs_share_the_servers_account_only_on_loopback_or_by_choice(monkeypatch, host, variables, problem):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = local_trust_problem(host)
    assert problem in found if problem else found is None
    assert bool(local_trust_warning()) != bool(variables.get("ALLOT_LOCAL_USER"))


@pytest.mark.parametrize(
    ("backend", "name", "value"),
    [
        ("slurm", "ALLOT_BACKEND", "slurm"),
        ("local", "ALLOT_LOCAL_TRUST_USERS", "perhaps"),
        ("ray", "ALLOT_RAY_ADDRESS", "ray://head:10001"),
        ("ray", "ALLOT_RAY_START_TIMEOUT", "soon"),
        ("ray", "ALLOT_RAY_TOKEN", "two words"),
        ("kuberay", "ALLOT_RUN_ROOT", ""),
        ("kuberay", "ALLOT_KUBERAY_NAMESPACE", "My Jobs"),
        ("kuberay", "ALLOT_KUBERAY_NODE_TIMEOUT", "120"),
        ("kuberay", "ALLOT_KUBERAY_KUBECONFIG", "/no/such/file"),
        ("kuberay", "ALLOT_KUBERAY_POD_SPEC", __file__),
    ],
)
def test_a_bad_setting_is_refused_by_name(monkeypatch, tmp_path, backend, name, value):
    monkeypatch.setenv("ALLOT_RUN_ROOT", str(tmp_path))
    monkeypatch.setenv(name, value)
    with pytest.raises(Invalid, match=f"^{name}: "):
        make_backend(backend, tmp_path, "test")


def test_choosing_a_backend_imports_neither_ray_nor_kubernetes():
    program = """
import sys
from allotment.server.settings.backend import backend_class
print(backend_class("ray").runs_ray, backend_class("local").runs_ray, {"ray", "kubernetes"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False set()\n"
