"""`type: nominal`: one of several levels, such as a tumour type. `ordinal` adds an order, and shares this code."""
