"""What users read: a fit's tables, its verdict, and what goes into its plots and report."""
