"""Reads job descriptions written for other systems: Globus RSL, WS-GRAM XML and Condor submit files."""

from testbed.job_files.reader import MAX_BYTES, read_job
from testbed.job_files.records import JobFile, JobFileError

__all__ = ["MAX_BYTES", "JobFile", "JobFileError", "read_job"]
