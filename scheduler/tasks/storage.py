"""Measure the run directories, for the storage limit of each quota."""

from scheduler.tasks.runner import BackgroundTask
from services.storage.run_dirs import measure_everyone

STORAGE = BackgroundTask("storage", 300, lambda context: measure_everyone(context.cluster, context.term))
