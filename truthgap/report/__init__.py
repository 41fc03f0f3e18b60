"""Results for people to read: text, plots and pages.

================  ====================================================
`terminal`        tables as text for a terminal
`markdown`        tables as Markdown
`canvas`          the style of every plot, and how a plot is saved
`position_plots`  the plots of an evaluation
`decision_plots`  the plots of a comparison, a calibration and a plan
`sensor_plots`    the plots of a sensor's events, ROC and values
`page`            an evaluation as one HTML page
`paper`           the paper's figures and tables
`study`           a study's tables and plots
`ranges`          those of its sensitivity and its worst cases
================  ====================================================

Import the module that you need. None is imported here, as Rich and matplotlib are slow to load.
"""
