"""Files in and out: bytes to tables to labels, staged output, and saved fits."""
