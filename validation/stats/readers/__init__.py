"""Statistics of reader studies, in which both the readers and the cases are samples.

Reads come as arrays with a row for each reader and a column for each case. NaN is a read that was not made.
"""
