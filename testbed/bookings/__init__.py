"""Teams' bookings of nodes."""
