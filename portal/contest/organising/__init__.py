"""What an organiser sets up: problems, their sites, and announcements."""
