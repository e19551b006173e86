"""Practice runs and bookings."""
