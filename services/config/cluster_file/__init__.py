"""The cluster file: one format for `apply`, `export` and `simulate`."""

from services.config.cluster_file.export import export_cluster_file
from services.config.cluster_file.lines import with_lines_of
from services.config.cluster_file.merge import merge_cluster_file
from services.config.cluster_file.syntax import MAX_FILE_BYTES

__all__ = ["MAX_FILE_BYTES", "export_cluster_file", "merge_cluster_file", "with_lines_of"]
