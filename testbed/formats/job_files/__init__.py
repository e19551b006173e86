"""Reads job descriptions: Slurm and PBS scripts, Condor submit files, Globus RSL and WS-GRAM XML."""

from testbed.formats.job_files.reader import MAX_BYTES, read_job
from testbed.formats.job_files.records import JobFile, JobFileError

__all__ = ["MAX_BYTES", "JobFile", "JobFileError", "read_job"]
