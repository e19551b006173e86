"""The campus: a Slurm cluster with the directory, modules, MPI and file server of a university's."""
