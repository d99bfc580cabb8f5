"""Plots and the report. They draw the tables that they are given, and compute no statistics."""
