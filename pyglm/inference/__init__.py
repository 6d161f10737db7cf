"""Intervals, tests, selection, diagnostics and effects: functions of a `Model`."""
