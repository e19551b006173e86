"""What people mark by a rubric: the free routine, and reports on problems."""
