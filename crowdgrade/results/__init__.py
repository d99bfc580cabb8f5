"""What users read: each kind of fit, with its tables, findings, decisions and report."""
