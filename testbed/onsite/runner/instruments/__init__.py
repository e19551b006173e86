"""What a practice run can be watched with: sanitizers and a profiler."""
