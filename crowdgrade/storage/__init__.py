"""A fit as a tree and as a file: the layout, and the migration of older formats."""
