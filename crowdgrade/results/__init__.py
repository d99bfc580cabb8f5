"""What users read: tables, diagnosis, calibration, comparison, plots, the report and storage."""
