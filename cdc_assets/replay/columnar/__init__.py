"""Many records at once, as Arrow columns. Nothing here knows a rule.

PyArrow imports pandas, which takes each worker 0.4 s, whenever it is handed a Python or NumPy value. So values cross
over only through `buffers` and `vectors`.
"""
