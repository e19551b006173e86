"""Runs on each node of a block, and does the runs that the portal offers. Python 3.9, standard library only.

`runs/BLOCK/job.json` describes the block, and `runs/BLOCK/offers.json` lists runs in the order of their
turns. A run belongs to whoever renames `runs/RUN/ticket`, which is atomic on shared file systems too.
"""
