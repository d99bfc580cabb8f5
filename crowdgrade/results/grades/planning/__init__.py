"""What to label next: forecasts from one fit, without refitting."""
