"""Which devices a confined job may open. A folder stands in for the driver's own, under /proc."""

import pytest

from backends.local import units


@pytest.fixture(autouse=True)
def _two_cards(tmp_path, monkeypatch):
    for place, uuid, minor in ("0000:17:00.0", "GPU-aa11", 3), ("0000:65:00.0", "GPU-bb22", 0):
        (tmp_path / place).mkdir()
        facts = f"Model: \t\t Stand-in\nGPU UUID: \t {uuid}\nBus Location: \t {place}\nDevice Minor: \t {minor}\n"
        (tmp_path / place / "information").write_text(facts)
    monkeypatch.setattr(units, "_GPUS", tmp_path)


@pytest.mark.parametrize(
    ("gpus", "minors"), [("", []), ("0", [3]), ("1,0", [0, 3]), ("1,7", [0]), ("GPU-bb22,GPU-aa11", [0, 3])]
)
def test_gpus_are_found_by_index_or_by_uuid(gpus, minors):
    assert units.own_gpu_files(gpus) == [f"/dev/nvidia{minor}" for minor in minors]


def test_an_id_that_names_no_card_is_refused_by_name():
    with pytest.raises(OSError, match="MIG-cc33 is neither the index nor the whole UUID"):
        units.own_gpu_files("0,MIG-cc33")


def test_a_node_with_no_driver_confines_no_device(tmp_path, monkeypatch):
    monkeypatch.setattr(units, "_GPUS", tmp_path / "absent")
    assert units.own_gpu_files("GPU-aa11") is None
