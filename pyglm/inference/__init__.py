"""Intervals, tests, selection, diagnostics and effects: functions of a `fitting.model.Model`."""
