"""A fit whose truth is one exact grade for each item, which gold may show."""
