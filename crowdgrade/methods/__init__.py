"""Everything that ``model=`` can name, behind one interface and one registry."""
