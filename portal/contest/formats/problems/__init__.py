"""Problem packages: their manifests, files and statements, and the checks that they have to pass."""
