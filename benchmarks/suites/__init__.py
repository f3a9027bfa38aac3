"""The benchmark suites. Each says which programs are timed on which work.

A suite is a module with a function `measure(session)`, which adds rows to the session's record.
The module in `reporting/` whose name starts like the suite's turns those rows into tables.
"""
