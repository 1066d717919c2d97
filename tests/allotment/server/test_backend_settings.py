import subprocess
import sys

import pytest

from allotment.server.settings.backend import BACKENDS, backend_class, check_backend, make_backend
from allotment.server.settings.environment import read_environment
from allotment.server.settings.sso import single_sign_on
from allotment.server.settings.webhook import configured_webhook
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
    if problem:
        with pytest.raises(Invalid, match=problem):
            check_backend(read_environment(), host)
    else:
        assert "Set ALLOT_RUN_AS=submitter" in check_backend(read_environment(), host)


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


@pytest.mark.parametrize("name", BACKENDS)
def test_each_registered_backend_is_made_from_its_defaults(monkeypatch, tmp_path, name):
    monkeypatch.setenv("ALLOT_RUN_ROOT", str(tmp_path))
    assert make_backend(name, tmp_path, "test").name == name


@pytest.mark.parametrize(
    ("text", "place"), [("[]\n- a", "expected"), ("- a", "spec in"), ("tolerations: [gpu]", r"spec\.tolerations\.0 in")]
)
def test_a_bad_pod_spec_is_refused_by_place(monkeypatch, tmp_path, text, place):
    (tmp_path / "pod.yaml").write_text(text)
    monkeypatch.setenv("ALLOT_RUN_ROOT", str(tmp_path))
    monkeypatch.setenv("ALLOT_KUBERAY_POD_SPEC", str(tmp_path / "pod.yaml"))
    with pytest.raises(Invalid, match=f"^ALLOT_KUBERAY_POD_SPEC: .*{place}"):
        make_backend("kuberay", tmp_path, "test")


def test_a_missing_extra_is_named(monkeypatch):
    for module in [name for name in sys.modules if name.startswith(("backends.kuberay", "kubernetes"))]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    with pytest.raises(Invalid, match=r"pip install 'allotment\[kuberay\]'"):
        backend_class("kuberay")


def test_choosing_a_backend_imports_neither_ray_nor_kubernetes():
    program = """
import sys
from allotment.server.settings.backend import backend_class
print(backend_class("ray").runs_ray, backend_class("local").runs_ray, {"ray", "kubernetes"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False set()\n"


def test_variables_in_lower_case_count_too(monkeypatch):
    monkeypatch.setenv("allot_webhook_url", "http://127.0.0.1/hook")
    monkeypatch.setenv("allot_webhook_secret", "whsec_" + "A" * 32)
    monkeypatch.setenv("allot_oidc_client_id", "allotment")
    assert configured_webhook().url == "http://127.0.0.1/hook"
    with pytest.raises(Invalid, match="ALLOT_OIDC_ISSUER"):
        single_sign_on()
