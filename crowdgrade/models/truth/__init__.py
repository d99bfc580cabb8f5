"""The model of the true grade: from the features of an item's labels to its grade."""
