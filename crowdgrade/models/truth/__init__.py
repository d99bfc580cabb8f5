"""The model of the true grade: from the crowd's readings of an item to its grade."""
