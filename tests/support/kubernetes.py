"""A real Kubernetes control plane on loopback: etcd, API server, scheduler, garbage collector and volume binder."""

import gzip
import json
import os
import secrets
import shutil
import ssl
import subprocess
import time
from pathlib import Path

import httpx
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.ports import free_port
from tests.support.require import require_shared
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")
CRD = "data/kuberay/ray.io_rayjobs.yaml.gz"
MANIFESTS = ROOT / "deploy/kubernetes"
SERVER_NAMESPACE = "allotment"
JOBS_NAMESPACE = "allotment-jobs"
RAYJOBS = f"/apis/ray.io/v1/namespaces/{JOBS_NAMESPACE}/rayjobs"
PODS = f"/api/v1/namespaces/{JOBS_NAMESPACE}/pods"
SECRETS = f"/api/v1/namespaces/{JOBS_NAMESPACE}/secrets"


def find_program(name):
    return shutil.which(name, path=f"{ROOT / '.tools/kubernetes/bin'}{os.pathsep}{os.environ['PATH']}")


class ControlPlane:
    """With the real RayJob CRD and the shipped manifests. `kubeconfig` has only the rights that those give."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self._token = secrets.token_hex(16)
        self._processes = {}
        self._certificate = folder / "certs/apiserver.crt"

    def start(self):
        crd = yaml.load(gzip.decompress(require_shared(CRD).read_bytes()), yaml.CSafeLoader)
        self._start_api_server()
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        for name in yaml.safe_load((MANIFESTS / "kustomization.yaml").read_text())["resources"]:
            for manifest in yaml.safe_load_all((MANIFESTS / name).read_text()):
                self.create(_collection(manifest), manifest)
        # The garbage collector reads this list as it starts, and then only every 30 seconds.
        discovery = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
        until("RayJobs are served", lambda: '"rayjobs"' in self.http.get("/apis", headers=discovery).text)

        admin = self._write_kubeconfig("admin", self._token, self.port)
        common = (f"--kubeconfig={admin}", "--leader-elect=false", "--secure-port=0", "--bind-address=127.0.0.1")
        controllers = "--controllers=garbagecollector,persistentvolume-binder"
        plugins = f"--flex-volume-plugin-dir={self.folder / 'plugins'}"
        self._spawn("kube-controller-manager", *common, controllers, plugins, "--kube-api-qps=200")
        claim = f"/api/v1/namespaces/{JOBS_NAMESPACE}/persistentvolumeclaims/allotment-runs"
        until("the run root's claim is bound", lambda: self.get(claim)["status"]["phase"] == "Bound")
        self._spawn("kube-scheduler", *common)
        self.kubeconfig = self.kubeconfig_for("allotment")

    def stop(self):
        for process in reversed(self._processes.values()):
            process.kill()
            process.wait()

    def kubeconfig_for(self, account, port=None):
        path = f"/api/v1/namespaces/{SERVER_NAMESPACE}/serviceaccounts/{account}/token"
        token = self.create(path, {"spec": {"expirationSeconds": 7200}})["status"]["token"]
        return self._write_kubeconfig(f"{account}-{port}", token, port or self.port)

    def get(self, path):
        response = self.http.get(path)
        return None if response.status_code == 404 else _checked(response)

    def items(self, path, **query):
        return _checked(self.http.get(path, params=query))["items"]

    def create(self, path, body):
        return _checked(self.http.post(path, json=body, params={"fieldValidation": "Strict"}))

    def patch(self, path, body):
        headers = {"Content-Type": "application/merge-patch+json"}
        response = self.http.patch(path, json=body, headers=headers, params={"fieldValidation": "Strict"})
        return None if response.status_code == 404 else _checked(response)

    def set_finalizers(self, path, seen, finalizers):
        """Whether it worked. As for any controller, it does not if the object has changed since it was `seen`."""
        body = {"metadata": {"resourceVersion": seen["metadata"]["resourceVersion"], "finalizers": finalizers}}
        response = self.http.patch(path, json=body, headers={"Content-Type": "application/merge-patch+json"})
        return response.status_code not in (404, 409) and bool(_checked(response))

    def delete(self, path, **query):
        response = self.http.delete(path, params=query)
        return None if response.status_code == 404 else _checked(response)

    def add_node(self, name, gpus, labels):
        """A Node object with no machine behind it. `gpus` maps resource names to counts."""
        labels = labels | {"kubernetes.io/hostname": name}
        self.create("/api/v1/nodes", {"metadata": {"name": name, "labels": labels}})
        room = {"cpu": "64", "memory": "512Gi", "pods": "110"} | {key: str(count) for key, count in gpus.items()}
        self.patch(f"/api/v1/nodes/{name}/status", {"status": {"capacity": room, "allocatable": room}})
        self.set_ready(name, True)
        self.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": None}})

    def set_ready(self, name, ready):
        since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        condition = {"type": "Ready", "status": "True" if ready else "Unknown", "lastTransitionTime": since}
        self.patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [condition]}})

    def add_pod(self, name, node, gpus, namespace="default", labels=None):
        """Somebody else's pod, already on its node."""
        limits = {key: str(count) for key, count in gpus.items()}
        spec = {"nodeName": node, "containers": [{"name": "main", "image": "theirs", "resources": {"limits": limits}}]}
        metadata = {"name": name, "labels": labels or {}}
        self.create(f"/api/v1/namespaces/{namespace}/pods", {"metadata": metadata, "spec": spec})
        return f"/api/v1/namespaces/{namespace}/pods/{name}"

    def _start_api_server(self):
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        key, tokens = self.folder / "accounts.key", self.folder / "tokens.csv"
        key.write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--cert-dir={self._certificate.parent}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--disable-admission-plugins=ServiceAccount",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--token-auth-file={tokens}",
        )
        until("the API server has its certificate", self._certificate.with_suffix(".key").exists)
        self.http = httpx.Client(
            base_url=f"https://127.0.0.1:{self.port}",
            headers={"Authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=self._certificate),
            timeout=60,
        )
        until("the API server is ready", self._ready, 180)

    def _ready(self):
        for name, process in self._processes.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-2000:]
        try:
            return self.http.get("/readyz").is_success and self.http.get("/api/v1/namespaces/default").is_success
        except httpx.TransportError:
            return False

    def _spawn(self, name, *arguments):
        with (self.folder / f"{name}.log").open("ab") as log:
            command = [find_program(name), *arguments]
            env = os.environ | {"GOGC": "400"}  # Less collecting of garbage, for more memory.
            self._processes[name] = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, env=env)

    def _write_kubeconfig(self, name, token, port):
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self._certificate)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(kubeconfig))
        return path


def _checked(response):
    assert response.is_success, response.text
    return response.json()


def _collection(manifest):
    version, kind = manifest["apiVersion"], manifest["kind"].lower()
    namespace = manifest["metadata"].get("namespace")
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    return f"/{'apis' if '/' in version else 'api'}/{version}{f'/namespaces/{namespace}' if namespace else ''}/{plural}"
