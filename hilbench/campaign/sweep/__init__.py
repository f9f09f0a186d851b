"""`hilbench sweep`. `run.py` hands tasks to threads or to Dask, and keeps their rows in `store.py`.

A task is `worker.py`'s `run_task`, which has a process of `child.py` play it. So a crash or a hang
costs one case, on this machine as on a cluster.
"""
