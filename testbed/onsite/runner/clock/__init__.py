"""The program that runs inside each sandbox, to time an entry and enforce its limits.

It is started dozens of times in a job, so it imports next to nothing, and nothing else of the runner.
"""
