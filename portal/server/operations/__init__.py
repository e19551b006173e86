"""For the portal's operator: health checks, metrics, diagnosis, backups and log filtering."""
