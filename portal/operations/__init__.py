"""What the person who runs the portal needs: its pulse, metrics, a diagnosis, backups and clean logs."""
