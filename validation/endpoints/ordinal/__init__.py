"""`type: ordinal`: one of several levels that have an order, such as a grade. Most of its code is `nominal`'s."""
