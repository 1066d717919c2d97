"""Measure the run directories, for the storage limit of each quota."""

from scheduler.tasks.runner import Chore
from services.storage.run_dirs import measure_everyone

STORAGE = Chore("storage", 300, lambda office: measure_everyone(office.cluster, office.term))
